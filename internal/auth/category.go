package auth

import (
	"slices"
	"strings"
)

// Category is a set of Redis's ACL command categories.
type Category uint32

// The categories, in the order of ACL CAT. Those for data types that Tandem
// lacks hold no commands, and exist so that Redis's ACL files load.
const (
	Keyspace Category = 1 << iota
	Read
	Write
	Set
	SortedSet
	List
	Hash
	String
	Array
	Bitmap
	HyperLogLog
	Geo
	Stream
	PubSub
	Admin
	Fast
	Slow
	Blocking
	Dangerous
	Connection
	Transaction
	Scripting

	// All is every category.
	All = Scripting<<1 - 1
)

var categoryNames = [...]string{
	"keyspace", "read", "write", "set", "sortedset", "list", "hash", "string", "array", "bitmap",
	"hyperloglog", "geo", "stream", "pubsub", "admin", "fast", "slow", "blocking", "dangerous",
	"connection", "transaction", "scripting",
}

// ParseCategory finds one category by its name, in any case and without the @.
func ParseCategory(name string) (Category, bool) {
	i := slices.Index(categoryNames[:], strings.ToLower(name))
	if i < 0 {
		return 0, false
	}
	return 1 << i, true
}

// Names lists the categories in c.
func (c Category) Names() []string {
	var names []string
	for i, name := range categoryNames {
		if c&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}
