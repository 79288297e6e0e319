package resp

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/store/collection"
	"github.com/tandemcache/tandem/store/engine"
)

func sortCommands() []command {
	const (
		syntax     = "key [BY pattern] [LIMIT offset count] [GET pattern ...] [ASC|DESC] [ALPHA]"
		categories = auth.List | auth.Set | auth.SortedSet | auth.Dangerous
	)
	return []command{
		{
			name: "sort", arity: -2, flags: writes | grows | ownLocks | needsAll, categories: categories,
			keys: oneKey(readKey), findKeys: sortDestination, run: (*conn).sort,
			syntax: syntax + " [STORE destination]", summary: "Sorts a list, set or sorted set, and returns or stores the result.",
		},
		{
			name: "sort_ro", arity: -2, flags: reads | ownLocks | needsAll, categories: categories, keys: oneKey(readKey), run: (*conn).sort,
			syntax: syntax, summary: "Is SORT without STORE.",
		},
	}
}

// sortDestination finds the key of the last STORE.
func sortDestination(args [][]byte) (found []keyRange) {
	for i := 2; i+1 < len(args); i++ {
		switch {
		case is(args[i], "limit"):
			i += 2
		case is(args[i], "by"), is(args[i], "get"):
			i++
		case is(args[i], "store"):
			i++
			found = []keyRange{keyAt(i, writeKey)}
		}
	}
	return found
}

// sortQuery is the options of SORT.
type sortQuery struct {
	by            []byte // nil unless it names keys
	gets          [][]byte
	offset, count int64
	unsorted      bool
	descending    bool
	alpha         bool
	stores        bool
	kept          map[lookupID][]byte // results of lookUp; nil for a missing field
}

type lookupID struct {
	item  engine.Item
	field string
}

func (c *conn) parseSort(r *request) (q sortQuery, err error) {
	q.count, q.kept = -1, make(map[lookupID][]byte)
	for args := r.args[2:]; len(args) > 0 && err == nil; args = args[1:] {
		switch option := args[0]; {
		case is(option, "asc"), is(option, "desc"):
			q.descending = is(option, "desc")
		case is(option, "alpha"):
			q.alpha = true
		case len(args) > 2 && is(option, "limit"):
			q.offset, q.count, err = intPair(args[1:])
			args = args[2:]
		case len(args) > 1 && is(option, "store") && r.command.flags&writes != 0:
			q.stores, args = true, args[1:]
		case len(args) > 1 && is(option, "by"):
			if args = args[1:]; bytes.IndexByte(args[0], '*') < 0 {
				q.unsorted = true
			} else {
				q.by, err = args[0], c.checkSortPattern(r, "BY", args[0])
			}
		case len(args) > 1 && is(option, "get"):
			args = args[1:]
			q.gets, err = append(q.gets, args[0]), c.checkSortPattern(r, "GET", args[0])
		default:
			err = errSyntax
		}
	}
	return q, err
}

// checkSortPattern refuses a pattern that could name keys that the request may not read.
func (c *conn) checkSortPattern(r *request, option string, pattern []byte) error {
	if !c.user.MayReadAllKeys(r.command.identity()) {
		return replyError("ERR " + option + " option of SORT denied due to insufficient ACL permissions.")
	}
	return c.checkPatternSlot(r, option, pattern)
}

// lookUp returns what a pattern names for an element: the element for "#", or
// else the string at the key that has it in place of the first "*", or after
// "->" a field of the hash there.
func (c *conn) lookUp(q *sortQuery, pattern, element []byte) ([]byte, bool) {
	if string(pattern) == "#" {
		return element, true
	}
	before, after, ok := bytes.Cut(pattern, []byte("*"))
	if !ok {
		return nil, false
	}
	kind := engine.KindString
	suffix, field, _ := bytes.Cut(after, []byte("->"))
	if len(field) > 0 {
		kind, after = engine.KindHash, suffix
	}
	if len(before)+len(element)+len(after) > engine.MaxKeySize {
		return nil, false
	}
	c.loop.scratch = append(append(append(c.loop.scratch[:0], before...), element...), after...)
	it, exists, _ := c.readKind(c.server.engine.Key(c.loop.scratch), kind)
	if !exists {
		return nil, false
	}
	// Reading an item that spans pages copies it, and many elements may name one.
	const worthKeeping = 256
	value, found := q.kept[lookupID{it, string(field)}]
	if found {
		return value, value != nil
	}
	if kind == engine.KindString {
		value, found = it.Value(), true
	} else {
		hash := collection.Of(it)
		var e collection.Entry
		e, found = hash.Get(field)
		value = e.Value
	}
	if it.Len() >= worthKeeping {
		q.kept[lookupID{it, string(field)}] = value
	}
	return value, found
}

// sortItem is an element and what it is sorted by.
type sortItem struct {
	element []byte
	text    []byte
	number  float64 // with ALPHA, 1 if there is a text, so that elements without come first
}

// sorted returns the elements that q selects, in order.
func (c *conn) sorted(all *collection.Collection, kind engine.Kind, q *sortQuery) ([]sortItem, error) {
	if q.unsorted && kind == engine.KindSet {
		q.descending = q.descending && (q.stores || c.nested)
		if q.stores || c.nested { // what is stored or computed must not depend on a set's order
			q.unsorted, q.alpha, q.by = false, true, nil
		}
	}
	s := span{0, all.Len(), q.unsorted && q.descending}.limit(max(q.offset, 0), q.count)
	if q.unsorted && kind != engine.KindSet {
		items := make([]sortItem, 0, s.len())
		for e := range all.Range(s.from, s.to, s.reverse) {
			items = append(items, sortItem{element: e.Key})
		}
		return items, nil
	}
	items := make([]sortItem, 0, all.Len())
	for e := range all.All() {
		items = append(items, sortItem{element: e.Key})
	}
	if q.unsorted {
		return items[s.from:s.to], nil
	}
	for i := range items {
		if err := c.weigh(&items[i], q); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(items, func(a, b sortItem) int {
		if q.descending {
			a, b = b, a
		}
		if a.number != b.number {
			return cmp.Compare(a.number, b.number)
		}
		return cmp.Or(bytes.Compare(a.text, b.text), bytes.Compare(a.element, b.element))
	})
	return items[s.from:s.to], nil
}

func (c *conn) weigh(item *sortItem, q *sortQuery) error {
	weight, found := item.element, true
	if q.by != nil {
		weight, found = c.lookUp(q, q.by, item.element)
	}
	if found && q.alpha {
		item.text, item.number = weight, 1
	} else if found {
		var inRange bool
		if item.number, inRange, _ = strtod(weight); !inRange {
			return replyError("ERR One or more scores can't be converted into double")
		}
	}
	return nil
}

func (c *conn) sort(r *request) error {
	q, err := c.parseSort(r)
	if err != nil {
		return err
	}
	if !c.nested {
		shards := c.server.shards(r)
		if q.by != nil || q.gets != nil {
			shards = c.server.engine.AllShards()
		}
		c.tx.LockShards(shards)
	}
	var all collection.Collection
	kind := engine.KindList
	if it, exists := c.read(r.keys[0]); exists {
		if kind = it.Kind(); kind == engine.KindString || kind == engine.KindHash {
			return errWrongType
		}
		all = collection.Of(it)
	}
	items, err := c.sorted(&all, kind, &q)
	if err != nil {
		return err
	}
	if q.gets == nil {
		q.gets = [][]byte{[]byte("#")}
	}
	results := func(yield func([]byte, bool) bool) {
		for _, item := range items {
			for _, pattern := range q.gets {
				if !yield(c.lookUp(&q, pattern, item.element)) {
					return
				}
			}
		}
	}
	if q.stores {
		return c.storeResult(r.keys[1], engine.KindList, "sortstore", func(ed *collection.Editor) error {
			for value := range results {
				if ed.Insert(ed.Len(), value); ed.Size() > c.server.engine.MaxGrowth() {
					return errOutOfMemory
				}
			}
			return nil
		})
	}
	mark := len(c.w.Out)
	c.array(len(items) * len(q.gets))
	for value, found := range results {
		if answerValue(c, collection.Entry{Value: value}, found); c.tooLarge() {
			break
		}
	}
	return c.endReply(mark)
}
