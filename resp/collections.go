package resp

import (
	"errors"
	"math"
	"slices"

	"github.com/tandemcache/tandem/store/collection"
	"github.com/tandemcache/tandem/store/engine"
)

const (
	errNotPositive   = replyError("ERR value is out of range, must be positive")
	errReplyTooLarge = replyError("ERR reply would exceed the memory allowed for clients")
)

// view returns the collection at k for reading. A missing key is an empty one.
func (c *conn) view(k engine.Key, kind engine.Kind) (collection.Collection, error) {
	return viewOf(c.readKind(k, kind))
}

// peekView is view for a command that may go on to write.
func (c *conn) peekView(k engine.Key, kind engine.Kind) (collection.Collection, error) {
	return viewOf(c.peekKind(k, kind))
}

func viewOf(it engine.Item, exists bool, err error) (collection.Collection, error) {
	if !exists {
		return collection.Collection{}, err
	}
	return collection.Of(it), nil
}

func eventClassOf(kind engine.Kind) eventClass {
	return [...]eventClass{
		engine.KindHash: eventHash, engine.KindList: eventList, engine.KindSet: eventSet, engine.KindSortedSet: eventSortedSet,
	}[kind]
}

// update has change write to the collection at k and append the reply, and
// announces the events if anything changed. change may fail only before it writes.
func (c *conn) update(k engine.Key, kind engine.Kind, change func(*collection.Editor) error, events ...string) error {
	ed, mark := &c.loop.editor, len(c.w.Out)
	if ed.Open(c.tx, k, kind) != nil {
		return errWrongType
	}
	absent := ed.Len() == 0
	err := change(ed)
	changed, emptied := ed.Changed(), ed.Len() == 0
	if refused := ed.Commit(); err != nil || refused != nil {
		c.w.Rewind(mark)
		return errors.Join(err, refused)
	}
	if changed {
		if absent && emptied {
			c.notify(eventNew, "new", k) // the engine never saw it
		}
		for _, event := range events {
			c.notify(eventClassOf(kind), event, k)
		}
		if emptied {
			c.notify(eventGeneric, "del", k)
		}
	}
	return nil
}

// storeResult puts the collection that build makes in place of whatever is at k, and
// replies with its length.
func (c *conn) storeResult(k engine.Key, kind engine.Kind, event string, build func(*collection.Editor) error) error {
	ed := &c.loop.editor
	ed.Replace(c.tx, k, kind)
	err := build(ed)
	n := ed.Len()
	switch {
	case err != nil:
		ed.Discard()
	case n == 0:
		ed.Discard()
		c.remove(k)
	default:
		if err = ed.Commit(); err == nil {
			c.notify(eventClassOf(kind), event, k)
		}
	}
	if err == nil {
		c.count(n)
	}
	return err
}

// lengthCommand returns the handler of HLEN, LLEN, SCARD or ZCARD.
func lengthCommand(kind engine.Kind) func(*conn, *request) error {
	return func(c *conn, r *request) error {
		all, err := c.view(r.keys[0], kind)
		if err == nil {
			c.count(all.Len())
		}
		return err
	}
}

// removeCommand returns the handler of HDEL, SREM or ZREM.
func removeCommand(kind engine.Kind) func(*conn, *request) error {
	return func(c *conn, r *request) error {
		return c.update(r.keys[0], kind, func(ed *collection.Editor) error {
			c.prefetchMembers(r, &ed.Collection)
			before := ed.Len()
			for _, key := range r.args[2:] {
				ed.Remove(key)
			}
			c.count(before - ed.Len())
			return nil
		}, r.command.name)
	}
}

// lookupCommand returns a handler that answers for each field or member that
// the request names: in an array, unless the command takes only one.
func lookupCommand(kind engine.Kind, answer func(c *conn, e collection.Entry, found bool)) func(*conn, *request) error {
	return func(c *conn, r *request) error {
		all, err := c.view(r.keys[0], kind)
		if err != nil {
			return err
		}
		c.prefetchMembers(r, &all)
		mark := len(c.w.Out)
		if r.command.arity < 0 {
			c.array(len(r.args) - 2)
		}
		for _, key := range r.args[2:] {
			e, found := all.Get(key)
			if answer(c, e, found); c.tooLarge() {
				break
			}
		}
		return c.endReply(mark)
	}
}

func answerFound(c *conn, _ collection.Entry, found bool) { c.flag(found) }

// entryForm says how entries appear in a reply.
type entryForm uint8

const (
	showKey entryForm = 1 << iota
	showValue
	showScore
	showNested // each entry is an array of its own
)

// paired returns the form of a key and one more part, which RESP3 nests.
func (c *conn) paired(part entryForm) entryForm {
	if c.resp3 {
		part |= showNested
	}
	return showKey | part
}

// entryArray begins an array of n entries.
func (c *conn) entryArray(n int, form entryForm) {
	if form == showKey|showValue || form == showKey|showScore {
		n *= 2
	}
	c.array(n)
}

// entry appends e, and reports whether the reply may go on.
func (c *conn) entry(e collection.Entry, form entryForm) bool {
	if form&showNested != 0 {
		c.raw("*2\r\n")
	}
	if form&showKey != 0 {
		c.bulk(e.Key)
	}
	if form&showValue != 0 {
		c.bulk(e.Value)
	}
	if form&showScore != 0 {
		c.score(e.Score())
	}
	return !c.tooLarge()
}

// tooLarge reports whether the output has passed what all clients may hold.
// Entries are copied into it, so every loop over them must ask.
func (c *conn) tooLarge() bool {
	return len(c.w.Out) > MinClientBudget && int64(len(c.w.Out)) > c.server.hub.Budget.Load()
}

// endReply takes back the reply that began at mark if it was cut short.
func (c *conn) endReply(mark int) error {
	if !c.tooLarge() {
		return nil
	}
	c.w.Rewind(mark)
	return errReplyTooLarge
}

// prefix puts what header appends before the output from mark on, for replies
// whose length is known only at their end.
func (c *conn) prefix(mark int, header func()) {
	end := len(c.w.Out)
	header()
	var space [64]byte
	c.w.Out = slices.Insert(c.w.Out[:end], mark, append(space[:0], c.w.Out[end:]...)...)
}

// replyAll replies with a whole collection, in the shape that suits the form.
func (c *conn) replyAll(all *collection.Collection, form entryForm, header func(*reply, int)) error {
	mark := len(c.w.Out)
	if header(&c.reply, all.Len()); c.streams(all, all.Len()) {
		return c.stream(mark, all.Freeze(), form)
	}
	for e := range all.All() {
		if !c.entry(e, form) {
			break
		}
	}
	return c.endReply(mark)
}

// wholeCommand returns the handler of HGETALL, HKEYS, HVALS or SMEMBERS.
func wholeCommand(kind engine.Kind, form entryForm, header func(*reply, int)) func(*conn, *request) error {
	return func(c *conn, r *request) error {
		all, err := c.view(r.keys[0], kind)
		if err != nil {
			return err
		}
		return c.replyAll(&all, form, header)
	}
}

// span is the entries from to to-1 of a list or sorted set, perhaps backward.
type span struct {
	from, to int
	reverse  bool
}

func (s span) len() int { return s.to - s.from }

// indexSpan resolves an inclusive range of indexes, where negative ones count
// from the end. If reverse, so does the collection.
func indexSpan(start, stop int64, length int, reverse bool) span {
	if start < 0 {
		start = max(start+int64(length), 0)
	}
	if stop < 0 {
		stop += int64(length)
	}
	if stop = min(stop, int64(length)-1); start > stop {
		return span{}
	}
	return span{0, length, reverse}.limit(start, stop-start+1)
}

// limit skips offset entries, which is all if negative, and keeps count, which is all if negative.
func (s span) limit(offset, count int64) span {
	if offset < 0 || offset >= int64(s.len()) {
		return span{}
	}
	if left := int64(s.len()) - offset; count < 0 || count > left {
		count = left
	}
	if s.reverse {
		return span{s.to - int(offset+count), s.to - int(offset), true}
	}
	return span{s.from + int(offset), s.from + int(offset+count), false}
}

// entries appends part of a list or sorted set, with no header.
func (c *conn) entries(all *collection.Collection, s span, form entryForm) {
	for e := range all.Range(s.from, s.to, s.reverse) {
		if !c.entry(e, form) {
			return
		}
	}
}

func (c *conn) replySpan(all *collection.Collection, s span, form entryForm) error {
	mark := len(c.w.Out)
	if c.entryArray(s.len(), form); c.streams(all, s.len()) {
		return c.stream(mark, all.FreezeRange(s.from, s.to, s.reverse), form)
	}
	c.entries(all, s, form)
	return c.endReply(mark)
}

// intPair reads two integer arguments.
func intPair(args [][]byte) (a, b int64, err error) {
	if a, err = intArg(args[0]); err == nil {
		b, err = intArg(args[1])
	}
	return a, b, err
}

// intAtLeast reads an integer, and fails with problem if it is not one or is too small.
func intAtLeast(arg []byte, least int64, problem error) (int64, error) {
	if n, ok := parseInt(arg); ok && n >= least {
		return n, nil
	}
	return 0, problem
}

// signedCount reads an integer that can be negated.
func signedCount(arg []byte) (int64, error) {
	n, err := intArg(arg)
	if n == math.MinInt64 {
		return 0, replyError("ERR value is out of range, value must between -9223372036854775807 and 9223372036854775807")
	}
	return n, err
}
