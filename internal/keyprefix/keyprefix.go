// Package keyprefix groups keys for reports, by the part that usually names
// their purpose.
package keyprefix

import "strings"

// None is the group of the keys that have no separator.
const None = "(no prefix)"

// Of returns key up to and including its first separator. One in first place
// does not count, so that Django's ":1:name" is in ":1:".
func Of(key string) string {
	if end := strings.IndexAny(key[min(1, len(key)):], ":|/._-"); end >= 0 {
		return key[:end+2]
	}
	return None
}
