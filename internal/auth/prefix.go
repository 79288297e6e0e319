package auth

import (
	"bytes"
	"slices"
)

// MayWritePrefix reports whether u may run command on every key that begins
// with prefix. That takes a pattern of plain text and a star, such as "app:*".
func (u *User) MayWritePrefix(command Command, prefix []byte) bool {
	return slices.ContainsFunc(u.rules.Load().selectors, func(s selector) bool {
		return s.allowsCommand(command, nil) && slices.ContainsFunc(s.keys, func(k keyRule) bool {
			stem, open := bytes.CutSuffix(k.pattern, []byte("*"))
			return open && k.access&WriteKey != 0 && !bytes.ContainsAny(stem, `*?[\`) && bytes.HasPrefix(prefix, stem)
		})
	})
}
