package auth

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
)

// Limits on what ACL SETUSER and an ACL file can grow.
const (
	maxUsers = 10_000
	// maxRules counts one user's passwords, selectors, patterns and command rules.
	maxRules = 4096
	// maxWordLength bounds a user name, a rule and a password.
	maxWordLength = 16 << 10
)

// A ruleError has Redis's wording, which clients and its tests match.
type ruleError string

func (e ruleError) Error() string { return string(e) }

const (
	errSyntax           ruleError = "Syntax error"
	errUnknownCommand   ruleError = "Unknown command or category name in ACL"
	errSubcommandArg    ruleError = "Allowing first-arg of a subcommand is not supported"
	errNoSuchPassword   ruleError = "The password you are trying to remove from the user does not exist"
	errBadHash          ruleError = "The password hash must be exactly 64 characters and contain only lowercase hexadecimal characters"
	errAfterAllKeys     ruleError = "Adding a pattern after the * pattern (or the 'allkeys' flag) is not valid and does not have any effect. Try 'resetkeys' to start with an empty list of patterns"
	errAfterAllChannels ruleError = "Adding a pattern after the * pattern (or the 'allchannels' flag) is not valid and does not have any effect. Try 'resetchannels' to start with an empty list of channels"
	errBadName          ruleError = "Usernames can't contain spaces or null characters"
	errDefaultRemoved   ruleError = "The 'default' user cannot be removed"
	errWordTooLong      ruleError = "User names, passwords and rules are limited to 16 KiB each"
	errTooManyRules     ruleError = "A user is limited to 4096 passwords, patterns and command rules"
	errTooManyUsers     ruleError = "The number of users is limited to 10000"
)

// User is an identity that connections hold. Changes to its rules reach them
// at their next command. A nil *User is a connection that has not logged in.
type User struct {
	name         string
	unrestricted atomic.Bool
	removed      atomic.Bool
	rules        atomic.Pointer[rules]
}

// Name is the name that the user logs in with.
func (u *User) Name() string { return u.name }

// Unrestricted reports whether u is logged in and may do anything, so that
// there is no need to call Check.
func (u *User) Unrestricted() bool { return u != nil && u.unrestricted.Load() }

// Removed reports whether the user was deleted. It may then do nothing, and
// its connections should be closed.
func (u *User) Removed() bool { return u.removed.Load() }

func (u *User) publish(r *rules) {
	u.rules.Store(r)
	u.unrestricted.Store(r.selectors[0].unrestricted())
}

func (u *User) remove() {
	u.removed.Store(true)
	u.publish(dialect{}.newRules())
}

type digest = [sha256.Size]byte

// rules is immutable once a User publishes it.
type rules struct {
	enabled    bool
	noPassword bool
	// skipSanitize is only read back: it concerns Redis's own dump format.
	skipSanitize bool
	passwords    []digest
	// The first selector holds the rules given outside parentheses.
	selectors []selector
}

// A dialect is what the meaning of rules depends on.
type dialect struct {
	commands     Catalog
	openChannels bool
}

func (d dialect) newSelector() (s selector) {
	if d.openChannels {
		s.allChannels, s.channels = true, [][]byte{[]byte("*")}
	}
	return s
}

func (d dialect) newRules() *rules { return &rules{selectors: []selector{d.newSelector()}} }

func defaultRules() *rules {
	return &rules{enabled: true, noPassword: true, selectors: []selector{{
		allCommands: true,
		allKeys:     true, keys: []keyRule{{[]byte("*"), ReadKey | WriteKey}},
		allChannels: true, channels: [][]byte{[]byte("*")},
	}}}
}

// accepts compares in constant time, and with every password.
func (r *rules) accepts(password digest) bool {
	match := 0
	for _, known := range r.passwords {
		match |= subtle.ConstantTimeCompare(known[:], password[:])
	}
	return r.enabled && (r.noPassword || match == 1)
}

// A modifierError is a rule that could not be applied.
type modifierError struct {
	rule  string
	cause error
}

func (e *modifierError) Error() string {
	shown := clip(e.rule)
	// Inside parentheses or not, what follows these marks is a secret.
	if i := strings.IndexAny(shown, "><"); i >= 0 {
		shown = shown[:i+1] + "(redacted)"
	}
	return fmt.Sprintf("Error in ACL SETUSER modifier '%s': %v", shown, e.cause)
}

// with returns a copy of r that has the given rules applied.
func (r *rules) with(words []string, d dialect) (*rules, error) {
	words, err := joinSelectors(words)
	if err != nil {
		return nil, err
	}
	next := *r
	next.passwords = slices.Clone(r.passwords)
	next.selectors = slices.Clone(r.selectors)
	next.selectors[0] = r.selectors[0].clone()
	for _, word := range words {
		if err := next.apply(word, d); err != nil {
			return nil, &modifierError{word, err}
		}
		size := len(next.passwords)
		for i := range next.selectors {
			size += next.selectors[i].size()
		}
		if size > maxRules {
			return nil, errTooManyRules
		}
	}
	return &next, nil
}

// joinSelectors makes one word of each parenthesised run of words.
func joinSelectors(words []string) ([]string, error) {
	var joined []string
	for i := 0; i < len(words); i++ {
		first := i
		for strings.HasPrefix(words[first], "(") && !strings.HasSuffix(words[i], ")") {
			if i++; i == len(words) {
				return nil, ruleError("Unmatched parenthesis in acl selector starting at '" + clip(words[first]) + "'.")
			}
		}
		joined = append(joined, strings.Join(words[first:i+1], " "))
	}
	return joined, nil
}

func (r *rules) apply(rule string, d dialect) error {
	if len(rule) > maxWordLength {
		return errWordTooLong
	}
	switch strings.ToLower(rule) {
	case "":
	case "on":
		r.enabled = true
	case "off":
		r.enabled = false
	case "nopass":
		r.noPassword, r.passwords = true, nil
	case "resetpass":
		r.noPassword, r.passwords = false, nil
	case "sanitize-payload":
		r.skipSanitize = false
	case "skip-sanitize-payload":
		r.skipSanitize = true
	case "clearselectors":
		r.selectors = r.selectors[:1]
	case "reset":
		*r = *d.newRules()
	default:
		switch rule[0] {
		case '>', '<', '#', '!':
			return r.changePassword(rule[0], rule[1:])
		case '(':
			return r.addSelector(rule[1:len(rule)-1], d)
		}
		return r.selectors[0].apply(rule, d.commands)
	}
	return nil
}

func (r *rules) changePassword(mark byte, text string) error {
	sum := sha256.Sum256([]byte(text))
	if mark == '#' || mark == '!' {
		decoded, err := hex.DecodeString(text)
		if err != nil || len(decoded) != len(sum) || text != strings.ToLower(text) {
			return errBadHash
		}
		sum = digest(decoded)
	}
	i := slices.Index(r.passwords, sum)
	switch adding := mark == '>' || mark == '#'; {
	case adding && i < 0:
		r.noPassword, r.passwords = false, append(r.passwords, sum)
	case !adding && i < 0:
		return errNoSuchPassword
	case !adding:
		r.passwords = slices.Delete(r.passwords, i, i+1)
	}
	return nil
}

func (r *rules) addSelector(text string, d dialect) error {
	s := d.newSelector()
	for _, rule := range splitWords(text) {
		// Written to a file, such a rule would end its selector early.
		if strings.HasSuffix(rule, ")") {
			return errSyntax
		}
		if s.size() > maxRules {
			return errTooManyRules
		}
		if err := s.apply(rule, d.commands); err != nil {
			return err
		}
	}
	r.selectors = append(r.selectors, s)
	return nil
}

// splitWords splits at ASCII blanks alone, since passwords and patterns are bytes.
func splitWords(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || r == '\t' })
}

// Description is a user as ACL GETUSER shows it.
type Description struct {
	Flags []string
	// Passwords are SHA-256 digests in hexadecimal.
	Passwords []string
	Permissions
	Selectors []Permissions
}

// Describe returns the user's present rules.
func (u *User) Describe() Description {
	r := u.rules.Load()
	d := Description{Flags: []string{"off"}, Permissions: r.selectors[0].describe()}
	if r.enabled {
		d.Flags[0] = "on"
	}
	if r.noPassword {
		d.Flags = append(d.Flags, "nopass")
	}
	if r.skipSanitize {
		d.Flags = append(d.Flags, "skip-sanitize-payload")
	} else {
		d.Flags = append(d.Flags, "sanitize-payload")
	}
	for _, sum := range r.passwords {
		d.Passwords = append(d.Passwords, hex.EncodeToString(sum[:]))
	}
	for _, s := range r.selectors[1:] {
		d.Selectors = append(d.Selectors, s.describe())
	}
	return d
}

// String returns the user's line in ACL LIST and in an ACL file.
func (u *User) String() string {
	d := u.Describe()
	words := append([]string{"user", u.name}, d.Flags...)
	for _, sum := range d.Passwords {
		words = append(words, "#"+sum)
	}
	words = append(words, d.String())
	for _, s := range d.Selectors {
		words = append(words, "("+s.String()+")")
	}
	return strings.Join(words, " ")
}
