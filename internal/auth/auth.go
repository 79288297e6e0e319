// Package auth decides who may connect and what each user may do, in the same
// way for every port.
//
// A frontend asks [Authority.Admit] for the user of a new connection, and
// [Authority.Login] when the client sends credentials. Before each command it
// tests [User.Unrestricted], and only if that fails calls [User.Check].
package auth

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"
)

// DefaultUser is the user of trusted connections and of logins without a name.
const DefaultUser = "default"

// A Catalog looks up a lower-case command name, such as "get" or "config|set".
type Catalog func(name string) (known, hasSubcommands bool)

// Config describes an Authority. The zero value trusts loopback alone.
type Config struct {
	// Password is the default user's password.
	Password string
	// File is the path of an ACL file.
	File string
	// Trust lists networks that need no login on any port, and MemcacheTrust
	// those that need none on the memcached port.
	Trust, MemcacheTrust []netip.Prefix
	// OpenChannels gives new users and selectors every channel, as Redis 6 did.
	OpenChannels bool
	// Commands lets rules with a misspelt command be refused. If it is nil,
	// every name is taken.
	Commands Catalog
	// Now dates the entries of the log. The default is time.Now.
	Now func() time.Time
}

// Peer is where a connection comes from.
type Peer struct {
	// Addr is the zero Addr for a Unix socket, which counts as loopback.
	Addr netip.Addr
	// Memcache is true on the memcached port.
	Memcache bool
}

// Authority holds one server's users. It is safe for concurrent use.
type Authority struct {
	// Log holds recent denials and failed logins. Frontends add to it.
	Log *Log

	config      Config
	defaultUser *User

	mu    sync.RWMutex // guards users, config.Password and config.OpenChannels, and orders changes to rules
	users map[string]*User
}

// New builds an Authority, reading the ACL file if there is one.
func New(config Config) (*Authority, error) {
	if config.Commands == nil {
		config.Commands = func(string) (bool, bool) { return true, false }
	}
	if config.Now == nil {
		config.Now = time.Now
	}
	a := &Authority{Log: newLog(config.Now), config: config, defaultUser: &User{name: DefaultUser}}
	a.users = map[string]*User{DefaultUser: a.defaultUser}
	a.defaultUser.publish(defaultRules())
	if err := a.SetPassword(config.Password); err != nil {
		return nil, err
	}
	if config.File != "" {
		if err := a.Load(); err != nil {
			return nil, fmt.Errorf("ACL file: %w", err)
		}
	}
	return a, nil
}

// Admit returns the user that a connection has before any login: the default
// user if the peer is trusted, and otherwise nil.
func (a *Authority) Admit(peer Peer) *User {
	r := a.defaultUser.rules.Load()
	if r.enabled && a.trusts(peer, r) {
		return a.defaultUser
	}
	return nil
}

func (a *Authority) trusts(peer Peer, defaults *rules) bool {
	addr := peer.Addr.Unmap().WithZone("")
	holds := func(network netip.Prefix) bool { return network.Contains(addr) }
	return defaults.noPassword && (!addr.IsValid() || addr.IsLoopback()) ||
		slices.ContainsFunc(a.config.Trust, holds) ||
		peer.Memcache && slices.ContainsFunc(a.config.MemcacheTrust, holds)
}

// Login returns the user with these credentials, or nil. An empty name means
// the default user. It costs one hash whether or not the user exists.
func (a *Authority) Login(peer Peer, name, password []byte) *User {
	if len(name) > maxWordLength || len(password) > maxWordLength {
		return nil
	}
	sum := sha256.Sum256(password)
	user := a.defaultUser
	if len(name) > 0 {
		user = a.User(string(name))
	}
	if user == nil {
		return nil
	}
	r := user.rules.Load()
	// A default user without a password accepts any, which must not let in
	// those whom the trust lists keep out.
	if !r.accepts(sum) || user == a.defaultUser && r.noPassword && !a.trusts(peer, r) {
		return nil
	}
	return user
}

// HasPassword reports whether the default user needs a password.
func (a *Authority) HasPassword() bool { return !a.defaultUser.rules.Load().noPassword }

// HasNamedUsers reports whether there is any user but the default one.
func (a *Authority) HasNamedUsers() bool {
	a.mu.RLock()
	defer a.mu.RUnlock()
	return len(a.users) > 1
}

// AdmitsRemote reports whether there is any way in from another machine: a
// user with a password, or a trust list.
func (a *Authority) AdmitsRemote() bool {
	return len(a.config.Trust)+len(a.config.MemcacheTrust) > 0 ||
		slices.ContainsFunc(a.Users(), func(u *User) bool {
			r := u.rules.Load()
			return r.enabled && len(r.passwords) > 0
		})
}

// Password returns what SetPassword last set.
func (a *Authority) Password() string {
	a.mu.RLock()
	defer a.mu.RUnlock()
	return a.config.Password
}

// SetPassword replaces the default user's passwords. An empty one removes them.
func (a *Authority) SetPassword(password string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	r, err := a.defaultUser.rules.Load().with(passwordRules(password), a.dialect())
	if err != nil {
		return errors.New("the password is longer than 16 KiB")
	}
	a.config.Password = password
	a.defaultUser.publish(r)
	return nil
}

func passwordRules(password string) []string {
	if password == "" {
		return []string{"nopass"}
	}
	return []string{"resetpass", ">" + password}
}

// OpenChannels reports whether new users and selectors start with every channel.
func (a *Authority) OpenChannels() bool {
	a.mu.RLock()
	defer a.mu.RUnlock()
	return a.config.OpenChannels
}

// SetOpenChannels changes that, for the rules that are given from now on.
func (a *Authority) SetOpenChannels(open bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.config.OpenChannels = open
}

// dialect needs a.mu.
func (a *Authority) dialect() dialect { return dialect{a.config.Commands, a.config.OpenChannels} }

// User returns the named user, or nil.
func (a *Authority) User(name string) *User {
	a.mu.RLock()
	defer a.mu.RUnlock()
	return a.users[name]
}

// Users returns every user, sorted by name.
func (a *Authority) Users() []*User {
	a.mu.RLock()
	defer a.mu.RUnlock()
	return slices.SortedFunc(maps.Values(a.users), func(x, y *User) int { return strings.Compare(x.name, y.name) })
}

// SetUser applies ACL rules to a user, creating it if need be. After an error,
// which has Redis's wording, nothing has changed.
func (a *Authority) SetUser(name string, words ...string) error {
	if err := checkName(name); err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	old := a.dialect().newRules()
	if user := a.users[name]; user != nil {
		old = user.rules.Load()
	} else if len(a.users) >= maxUsers {
		return errTooManyUsers
	}
	r, err := old.with(words, a.dialect())
	if err != nil {
		return err
	}
	a.install(name, r)
	return nil
}

func checkName(name string) error {
	if len(name) > maxWordLength {
		return errWordTooLong
	}
	if name == "" || hasSpace(name) {
		return errBadName
	}
	return nil
}

// install keeps an existing User, so that its connections see the new rules.
func (a *Authority) install(name string, r *rules) {
	if a.users[name] == nil {
		a.users[name] = &User{name: name}
	}
	a.users[name].publish(r)
}

// DeleteUsers removes the named users and returns how many existed.
func (a *Authority) DeleteUsers(names ...string) (int, error) {
	if slices.Contains(names, DefaultUser) {
		return 0, errDefaultRemoved
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	before := len(a.users)
	for _, name := range names {
		if user := a.users[name]; user != nil {
			user.remove()
			delete(a.users, name)
		}
	}
	return before - len(a.users), nil
}
