package auth

import (
	"bytes"
	"slices"
	"strings"
)

// A selector is one set of permissions. A request is allowed when a single
// selector of its user allows all of it.
type selector struct {
	// allCommands decides for commands that no rule covers.
	allCommands bool
	commands    []commandRule
	allKeys     bool
	keys        []keyRule
	allChannels bool
	channels    [][]byte
}

// A commandRule covers either a category or a named command.
type commandRule struct {
	allow    bool
	category Category
	name     string
	firstArg []byte
}

type keyRule struct {
	pattern []byte
	access  Access
}

func (s selector) clone() selector {
	s.commands = slices.Clone(s.commands)
	s.keys = slices.Clone(s.keys)
	s.channels = slices.Clone(s.channels)
	return s
}

func (s *selector) size() int { return 1 + len(s.commands) + len(s.keys) + len(s.channels) }

func (s *selector) unrestricted() bool {
	return s.allKeys && s.allChannels && s.allCommands &&
		!slices.ContainsFunc(s.commands, func(r commandRule) bool { return !r.allow })
}

// apply takes one rule, which is not empty.
func (s *selector) apply(rule string, commands Catalog) error {
	switch strings.ToLower(rule) {
	case "allkeys", "~*":
		s.allKeys, s.keys = true, []keyRule{{[]byte("*"), ReadKey | WriteKey}}
	case "resetkeys":
		s.allKeys, s.keys = false, nil
	case "allchannels", "&*":
		s.allChannels, s.channels = true, [][]byte{[]byte("*")}
	case "resetchannels":
		s.allChannels, s.channels = false, nil
	case "allcommands", "+@all":
		s.allCommands, s.commands = true, nil
	case "nocommands", "-@all":
		s.allCommands, s.commands = false, nil
	default:
		switch rule[0] {
		case '~', '%':
			return s.addKeys(rule)
		case '&':
			return s.addChannels(rule[1:])
		case '+', '-':
			return s.addCommands(rule[0] == '+', strings.ToLower(rule[1:]), commands)
		}
		return errSyntax
	}
	return nil
}

func (s *selector) addKeys(rule string) error {
	if s.allKeys {
		return errAfterAllKeys
	}
	prefix, pattern, _ := strings.Cut(rule, "~")
	var access Access
	for _, letter := range strings.ToUpper(strings.TrimPrefix(prefix, "%")) {
		switch letter {
		case 'R':
			access |= ReadKey
		case 'W':
			access |= WriteKey
		default:
			return errSyntax
		}
	}
	if prefix == "" {
		access = ReadKey | WriteKey
	}
	if access == 0 || hasSpace(pattern) {
		return errSyntax
	}
	if i := slices.IndexFunc(s.keys, func(k keyRule) bool { return string(k.pattern) == pattern }); i >= 0 {
		s.keys[i].access |= access
	} else {
		s.keys = append(s.keys, keyRule{[]byte(pattern), access})
	}
	return nil
}

func (s *selector) addChannels(pattern string) error {
	if s.allChannels {
		return errAfterAllChannels
	}
	if hasSpace(pattern) {
		return errSyntax
	}
	if !slices.ContainsFunc(s.channels, func(c []byte) bool { return string(c) == pattern }) {
		s.channels = append(s.channels, []byte(pattern))
	}
	return nil
}

func (s *selector) addCommands(allow bool, target string, commands Catalog) error {
	rule, err := parseCommandRule(allow, target, commands)
	if err != nil {
		return err
	}
	// Earlier rules that this one overrides are dropped, so that repeating a
	// SETUSER does not grow the user.
	s.commands = slices.DeleteFunc(s.commands, func(old commandRule) bool {
		if rule.firstArg != nil {
			return old.name == rule.name && bytes.Equal(old.firstArg, rule.firstArg)
		}
		return old.category == rule.category && (old.name == rule.name || strings.HasPrefix(old.name, rule.name+"|"))
	})
	s.commands = append(s.commands, rule)
	return nil
}

func parseCommandRule(allow bool, target string, commands Catalog) (commandRule, error) {
	if name, ok := strings.CutPrefix(target, "@"); ok {
		category, ok := ParseCategory(name)
		if !ok {
			return commandRule{}, errUnknownCommand
		}
		return commandRule{allow: allow, category: category}, nil
	}
	if known, _ := commands(target); known {
		return commandRule{allow: allow, name: target}, nil
	}
	name, firstArg, hasArg := strings.CutLast(target, "|")
	if !allow || !hasArg {
		return commandRule{}, errUnknownCommand
	}
	known, hasSubcommands := commands(name)
	switch {
	case known && strings.Contains(name, "|"):
		return commandRule{}, errSubcommandArg
	case known && (firstArg == "" || hasSpace(firstArg)):
		return commandRule{}, errSyntax
	case !known || hasSubcommands:
		return commandRule{}, errUnknownCommand
	}
	return commandRule{allow: true, name: name, firstArg: []byte(firstArg)}, nil
}

func hasSpace(s string) bool { return strings.ContainsAny(s, " \t\r\n\v\f\x00") }

// Permissions is a selector written as rules.
type Permissions struct {
	Commands, Keys, Channels string
}

func (s *selector) describe() Permissions {
	commands := []string{sign(s.allCommands) + "@all"}
	for _, rule := range s.commands {
		target := rule.name
		if rule.category != 0 {
			target = "@" + rule.category.Names()[0]
		} else if rule.firstArg != nil {
			target += "|" + string(rule.firstArg)
		}
		commands = append(commands, sign(rule.allow)+target)
	}
	var keys, channels []string
	for _, rule := range s.keys {
		prefix := [...]string{ReadKey: "%R~", WriteKey: "%W~", ReadKey | WriteKey: "~"}[rule.access]
		keys = append(keys, prefix+string(rule.pattern))
	}
	for _, pattern := range s.channels {
		channels = append(channels, "&"+string(pattern))
	}
	return Permissions{strings.Join(commands, " "), strings.Join(keys, " "), strings.Join(channels, " ")}
}

func sign(allow bool) string {
	if allow {
		return "+"
	}
	return "-"
}

// String gives the rules that rebuild the selector.
func (p Permissions) String() string {
	channels := p.Channels
	if channels != "&*" {
		channels = "resetchannels " + channels
	}
	return strings.Trim(p.Keys+" "+strings.TrimSuffix(channels, " ")+" "+p.Commands, " ")
}
