package auth

import (
	"errors"
	"net/netip"
	"strconv"
	"strings"
	"testing"
	"time"
)

var (
	get       = Command{"get", Read | String | Fast}
	set       = Command{"set", Write | String | Slow}
	exists    = Command{"exists", Read | Keyspace | Fast}
	selectDB  = Command{"select", Connection | Fast}
	publish   = Command{"publish", PubSub | Fast}
	configGet = Command{"config|get", Admin | Slow | Dangerous}
	configSet = Command{"config|set", Admin | Slow | Dangerous}
)

func catalog(name string) (known, hasSubcommands bool) {
	for _, c := range []Command{get, set, exists, selectDB, publish, configGet, configSet} {
		known = known || c.Name == name
	}
	return known || name == "config", name == "config"
}

func open(t testing.TB, config Config) *Authority {
	t.Helper()
	config.Commands = catalog
	a, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func setUser(t testing.TB, a *Authority, name, rules string) *User {
	t.Helper()
	if err := a.SetUser(name, strings.Fields(rules)...); err != nil {
		t.Fatal(err)
	}
	return a.User(name)
}

func from(addr string) Peer { return Peer{Addr: netip.MustParseAddr(addr)} }

func TestWhoMayConnect(t *testing.T) {
	lan := []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}
	oldClient := Peer{Addr: netip.MustParseAddr("10.1.2.3"), Memcache: true}
	for name, c := range map[string]struct {
		config Config
		peer   Peer
		want   bool
	}{
		"loopback":                    {Config{}, from("127.0.0.1"), true},
		"IPv6 loopback":               {Config{}, from("::1"), true},
		"Unix socket":                 {Config{}, Peer{}, true},
		"remote":                      {Config{}, from("10.1.2.3"), false},
		"loopback with a password":    {Config{Password: "p"}, from("127.0.0.1"), false},
		"Unix socket with a password": {Config{Password: "p"}, Peer{}, false},
		"trusted":                     {Config{Password: "p", Trust: lan}, from("10.1.2.3"), true},
		"trusted on a dual stack":     {Config{Trust: lan}, from("::ffff:10.1.2.3"), true},
		"outside the trusted network": {Config{Trust: lan}, from("11.1.2.3"), false},
		"memcached trust":             {Config{Password: "p", MemcacheTrust: lan}, oldClient, true},
		"memcached trust, RESP port":  {Config{MemcacheTrust: lan}, from("10.1.2.3"), false},
	} {
		a := open(t, c.config)
		if got := a.Admit(c.peer).Unrestricted(); got != c.want {
			t.Errorf("%s: admitted = %v", name, got)
		}
		guessed := a.Login(c.peer, []byte("default"), []byte("guess")) != nil
		if want := c.want && c.config.Password == ""; guessed != want {
			t.Errorf("%s: logged in with any password = %v", name, guessed)
		}
	}
}

func TestLogin(t *testing.T) {
	a := open(t, Config{Password: "secret"})
	setUser(t, a, "app", "on >one >two >three <three")
	setUser(t, a, "locked", "off >one")
	for _, c := range []struct{ name, password, want string }{
		{"", "secret", "default"}, {"default", "secret", "default"}, {"", "", ""},
		{"app", "one", "app"}, {"app", "two", "app"}, {"app", "three", ""}, {"app", "secret", ""},
		{"locked", "one", ""}, {"nobody", "secret", ""},
	} {
		got := ""
		if user := a.Login(from("10.0.0.1"), []byte(c.name), []byte(c.password)); user != nil {
			got = user.Name()
		}
		if got != c.want {
			t.Errorf("Login(%q, %q) = %q", c.name, c.password, got)
		}
	}
}

func TestCheck(t *testing.T) {
	key := func(command Command, name string, access Access) Request {
		return Request{Command: command, Keys: []Key{{[]byte(name), access}}}
	}
	channel := func(name string, pattern bool) Request {
		return Request{Command: publish, Channels: [][]byte{[]byte(name)}, ChannelPatterns: pattern}
	}
	both := Request{Command: get, Keys: []Key{{[]byte("a"), ReadKey}, {[]byte("b"), ReadKey}}}
	for _, c := range []struct {
		rules   string
		request Request
		denied  string
	}{
		{"", key(get, "k", ReadKey), "command get"},
		{"+@read ~k*", key(get, "k1", ReadKey), ""},
		{"+@read ~k*", key(get, "x", ReadKey), "key x"},
		{"+@all -@write ~*", key(set, "k", WriteKey), "command set"},
		{"+@all -@write +SET ~*", key(set, "k", WriteKey), ""},
		{"+set -@write ~*", key(set, "k", WriteKey), "command set"},
		{"+@all %R~k", key(set, "k", WriteKey), "key k"},
		{"+@all %W~k", key(set, "k", ReadKey|WriteKey), "key k"},
		{"+@all %W~k %R~k", key(set, "k", ReadKey|WriteKey), ""},
		{"+@all %W~k", key(exists, "k", 0), ""},
		{"+config -config|set", Request{Command: configGet}, ""},
		{"+config -config|set", Request{Command: configSet}, "command config|set"},
		{"+config|get -config", Request{Command: configGet}, "command config|get"},
		{"+select|1", Request{Command: selectDB, FirstArg: []byte("1")}, ""},
		{"+select|1", Request{Command: selectDB, FirstArg: []byte("2")}, "command select"},
		{"+@all &news.*", channel("news.a", false), ""},
		{"+@all &news.*", channel("news.*", true), ""},
		{"+@all &news.*", channel("news.a*", true), "channel news.a*"},
		{"+set (+get ~k)", key(get, "k", ReadKey), ""},
		{"+get ~a (+get ~b)", both, "key b"},
	} {
		user := setUser(t, open(t, Config{}), "u", c.rules)
		got := ""
		if denial := user.Check(&c.request); denial != nil {
			got = denial.Reason.String() + " " + denial.Object
		}
		if got != c.denied || user.Unrestricted() {
			t.Errorf("%q: denied %q, want %q; unrestricted = %v", c.rules, got, c.denied, user.Unrestricted())
		}
	}
}

func TestAllowedRequestsDoNotAllocate(t *testing.T) {
	user := setUser(t, open(t, Config{}), "u", "+@read ~k*")
	key := []byte("key")
	if n := testing.AllocsPerRun(100, func() { user.CheckKey(get, key, ReadKey) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestChangesReachHeldUsers(t *testing.T) {
	a := open(t, Config{})
	user := setUser(t, a, "u", "on ~* &* +@all")
	if a.SetUser("u", "-get", "nonsense") == nil || !user.Unrestricted() {
		t.Error("a failed change was applied")
	}
	setUser(t, a, "u", "-get")
	if user.Unrestricted() || user.CheckKey(get, nil, ReadKey) == nil {
		t.Error("GET is still allowed")
	}
	if n, err := a.DeleteUsers("u", "nobody"); n != 1 || err != nil {
		t.Errorf("deleted %d, %v", n, err)
	}
	setUser(t, a, "u", "on ~* &* +@all")
	if !user.Removed() || user.CheckKey(set, nil, WriteKey) == nil {
		t.Error("a deleted user may still write")
	}
}

func TestListing(t *testing.T) {
	a := open(t, Config{})
	got := setUser(t, a, "a", "on >x ~a* %R~b* %W~c %W~b* &ch* +@all -@write -set +set -config|set +select|1 (+get ~z)").String()
	want := "user a on sanitize-payload #2d711642b726b04401627ca9fbac32f5c8530fb1903cc4db02258717921a4881 " +
		"~a* ~b* %W~c resetchannels &ch* +@all -@write +set -config|set +select|1 (~z resetchannels -@all +get)"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestBadRules(t *testing.T) {
	for rules, want := range map[string]ruleError{
		"allkeys ~x": errAfterAllKeys, "allchannels &x": errAfterAllChannels,
		"%~x": errSyntax, "%X~x": errSyntax, "(on)": errSyntax, "+get|": errSyntax, "(>hunter2)": errSyntax,
		"<hunter2": errNoSuchPassword, "#12": errBadHash,
		"+nope": errUnknownCommand, "+@nope": errUnknownCommand, "+config|nope": errUnknownCommand,
		"-select|1": errUnknownCommand, "+config|get|x": errSubcommandArg,
		">hunter2" + strings.Repeat("x", maxWordLength): errWordTooLong,
		strings.Repeat("() ", maxRules):                 errTooManyRules,
	} {
		err := open(t, Config{}).SetUser("u", strings.Fields(rules)...)
		if err == nil || !strings.HasSuffix(err.Error(), string(want)) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.30q: %v", rules, err)
		}
	}
}

func TestUserLimit(t *testing.T) {
	a := open(t, Config{})
	for i := 1; i < maxUsers; i++ {
		setUser(t, a, strconv.Itoa(i), "")
	}
	if err := a.SetUser("more"); !errors.Is(err, errTooManyUsers) {
		t.Errorf("got %v", err)
	}
}

func TestLogGroupsAndStaysBounded(t *testing.T) {
	now := time.Unix(1, 0)
	log := newLog(func() time.Time { return now })
	log.AddFailedLogin(nil, "first")
	log.AddFailedLogin(nil, "second")
	if e := log.Entries(10); len(e) != 1 || e[0].Count != 2 || e[0].Client != "second" || e[0].User != "default" {
		t.Errorf("grouped as %+v", e)
	}
	now = now.Add(groupWindow)
	log.AddFailedLogin(nil, "later")
	if e := log.Entries(10); len(e) != 2 || e[0].ID != 1 {
		t.Errorf("a minute later: %+v", e)
	}
	for i := range 1000 {
		log.AddFailedLogin([]byte(strconv.Itoa(i)+strings.Repeat("x", 5000)), "")
	}
	e := log.Entries(1000)
	if len(e) != defaultLogLength || len(e[0].User) != maxLoggedText || log.Total(DeniedLogin) != 1003 {
		t.Errorf("%d entries, name of %d bytes, total %d", len(e), len(e[0].User), log.Total(DeniedLogin))
	}
}
