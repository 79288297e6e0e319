package auth

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/tandemcache/tandem/internal/glob"
)

// Command is what the rules know of a command. Other protocols describe each
// of their operations by the RESP command that does the same.
type Command struct {
	// Name is in lower case; a subcommand's is like "config|set".
	Name       string
	Categories Category
}

// Access is what a command does with a key. Zero means that it only looks at
// metadata, as EXISTS does, which any pattern that matches the key allows.
type Access uint8

const (
	// ReadKey is for commands that return or copy the value.
	ReadKey Access = 1 << iota
	// WriteKey is for commands that create, change or delete the key.
	WriteKey
)

// Key is one key of a request.
type Key struct {
	Name   []byte
	Access Access
}

// Request is everything about a command that a rule can allow or deny.
type Request struct {
	Command Command
	// FirstArg serves rules such as +select|1.
	FirstArg []byte
	Keys     []Key
	Channels [][]byte
	// ChannelPatterns says that Channels are PSUBSCRIBE's patterns, each of
	// which must be one of the user's own, letter for letter.
	ChannelPatterns bool
}

// Reason is why something was denied, from least to most specific.
type Reason uint8

// The reasons that ACL LOG reports.
const (
	DeniedLogin Reason = iota
	DeniedCommand
	DeniedKey
	DeniedChannel
	reasonCount
)

func (r Reason) String() string {
	return [...]string{"auth", "command", "key", "channel"}[r]
}

// Denial says what a user may not do.
type Denial struct {
	Reason Reason
	User   string
	// Object is the command, key or channel.
	Object string
}

// Message is Redis's wording after NOPERM. It names no key or channel, which
// may have come from a script.
func (d *Denial) Message() string {
	if d.Reason == DeniedCommand {
		return d.Detail()
	}
	return "No permissions to access a " + d.Reason.String()
}

// Detail is the wording of ACL DRYRUN.
func (d *Denial) Detail() string {
	verb := "access"
	if d.Reason == DeniedCommand {
		verb = "run"
	}
	return fmt.Sprintf("User %s has no permissions to %s the '%s' %s", d.User, verb, d.Object, d.Reason)
}

// Check returns nil if u may make the request. It allocates only to deny.
func (u *User) Check(r *Request) *Denial {
	reason, index := DeniedCommand, 0
	selectors := u.rules.Load().selectors
	for i := range selectors {
		why, at, ok := selectors[i].check(r)
		if ok {
			return nil
		}
		// Report the selector that came closest.
		if why > reason || why == reason && at > index {
			reason, index = why, at
		}
	}
	denial := &Denial{Reason: reason, User: u.name}
	switch reason {
	case DeniedKey:
		denial.Object = string(r.Keys[index].Name)
	case DeniedChannel:
		denial.Object = string(r.Channels[index])
	default:
		denial.Object = strings.Clone(r.Command.Name)
	}
	return denial
}

// CheckKey is Check for a command with one key.
func (u *User) CheckKey(command Command, key []byte, access Access) *Denial {
	return u.Check(&Request{Command: command, Keys: []Key{{key, access}}})
}

// MayUseChannel reports whether u may stay subscribed to a channel or pattern,
// whatever commands it may run.
func (u *User) MayUseChannel(channel []byte, isPattern bool) bool {
	return slices.ContainsFunc(u.rules.Load().selectors, func(s selector) bool {
		return s.allowsChannel(channel, isPattern)
	})
}

// MayReadAllKeys reports whether u may run command on any key, as it must for
// commands that reach keys which they do not name, such as SORT with GET.
func (u *User) MayReadAllKeys(command Command) bool {
	return slices.ContainsFunc(u.rules.Load().selectors, func(s selector) bool {
		return s.allowsCommand(command, nil) && slices.ContainsFunc(s.keys, func(k keyRule) bool {
			return string(k.pattern) == "*" && k.access&ReadKey != 0
		})
	})
}

func (s *selector) check(r *Request) (why Reason, index int, ok bool) {
	if !s.allowsCommand(r.Command, r.FirstArg) {
		return DeniedCommand, 0, false
	}
	for i, key := range r.Keys {
		if !s.allowsKey(key) {
			return DeniedKey, i, false
		}
	}
	for i, channel := range r.Channels {
		if !s.allowsChannel(channel, r.ChannelPatterns) {
			return DeniedChannel, i, false
		}
	}
	return 0, 0, true
}

// allowsCommand lets the last rule that covers the command decide.
func (s *selector) allowsCommand(command Command, firstArg []byte) bool {
	parent, _, _ := strings.Cut(command.Name, "|")
	for _, rule := range slices.Backward(s.commands) {
		covers := rule.category&command.Categories != 0 || rule.name == command.Name || rule.name == parent
		if covers && (rule.firstArg == nil || bytes.EqualFold(rule.firstArg, firstArg)) {
			return rule.allow
		}
	}
	return s.allCommands
}

func (s *selector) allowsKey(key Key) bool {
	for _, rule := range s.keys {
		if rule.access&key.Access == key.Access && glob.Match(rule.pattern, key.Name) {
			return true
		}
	}
	return false
}

func (s *selector) allowsChannel(channel []byte, isPattern bool) bool {
	if s.allChannels {
		return true
	}
	for _, pattern := range s.channels {
		if bytes.Equal(pattern, channel) && isPattern || !isPattern && glob.Match(pattern, channel) {
			return true
		}
	}
	return false
}
