package placement_test

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/bradfitz/gomemcache/memcache"

	"github.com/tandemcache/tandem/internal/placement"
)

func lines(t *testing.T, name string) []string {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(text)), "\n")
}

func locator(t *testing.T, scheme, fleet string) placement.Locator {
	t.Helper()
	locate, err := placement.New(scheme, strings.Split(fleet, ","))
	if err != nil {
		t.Fatal(err)
	}
	return locate
}

// Each line of owners.txt is a real client's answer: the scheme, a line number
// in fleets.txt, and a base-36 node index for each line of keys.txt.
func TestAgreesWithRecordedClients(t *testing.T) {
	keys, fleets := lines(t, "keys.txt"), lines(t, "fleets.txt")
	unchecked := slices.DeleteFunc(placement.Names(), func(name string) bool { return name == "gomemcache" })
	for _, line := range lines(t, "owners.txt") {
		fields := strings.Fields(line)
		fleet, err := strconv.Atoi(fields[1])
		if err != nil {
			t.Fatal(err)
		}
		locate := locator(t, fields[0], fleets[fleet])
		var got []byte
		for _, key := range keys {
			got = strconv.AppendInt(got, int64(locate([]byte(key))), 36)
		}
		if string(got) != fields[2] {
			t.Errorf("%s, fleet %d:\n got %s\nwant %s", fields[0], fleet, got, fields[2])
		}
		unchecked = slices.DeleteFunc(unchecked, func(name string) bool { return name == fields[0] })
	}
	if len(unchecked) > 0 {
		t.Errorf("no recorded answers for %v", unchecked)
	}
}

func TestAgreesWithGomemcache(t *testing.T) {
	for _, fleet := range lines(t, "fleets.txt") {
		addrs := strings.Split(fleet, ",")
		var client memcache.ServerList
		if err := client.SetServers(addrs...); err != nil {
			t.Fatal(err)
		}
		locate := locator(t, "gomemcache", fleet)
		for _, key := range lines(t, "keys.txt") {
			want, err := client.PickServer(key)
			if got := addrs[locate([]byte(key))]; err != nil || got != want.String() {
				t.Fatalf("%q: got %s, want %v (%v)", key, got, want, err)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct{ scheme, fleet, want string }{
		{"", "a:1,b:1", "several nodes need the hash"},
		{"crc", "a:1", `unknown hash "crc"`},
		{"ketama", "a", `"a" is not HOST:PORT`},
		{"ketama", "a:1,b:70000", `"b:70000" is not HOST:PORT`},
	} {
		if _, err := placement.New(c.scheme, strings.Split(c.fleet, ",")); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q over %s: got %v, want %q", c.scheme, c.fleet, err, c.want)
		}
	}
}
