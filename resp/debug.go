package resp

import (
	"crypto/sha1"
	"crypto/subtle"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"time"

	"github.com/tandemcache/tandem/store/collection"
	"github.com/tandemcache/tandem/store/engine"
	"github.com/tandemcache/tandem/store/snapshot"
)

// debugCommands are the parts of Redis's DEBUG that the test suites of client
// libraries and applications lean on, and that cannot harm the data.
func debugCommands() []command {
	subcommands := []command{
		{
			name: "sleep", arity: 3, flags: locksAll, run: (*conn).debugSleep,
			syntax: "seconds", summary: "Holds up every client for up to a minute.",
		},
		{
			name: "object", arity: 3, keys: []keyRange{keyAt(2, inspectKey)}, run: (*conn).debugObject,
			syntax: "key", summary: "Describes how a key is kept.",
		},
		{name: "digest", arity: 2, flags: locksAll, run: (*conn).debugDigest, summary: "Returns a hash of all keys and values."},
		{
			name: "digest-value", arity: -2, keys: []keyRange{{first: 2, last: -1, step: 1, access: readKey}}, run: (*conn).debugDigestValue,
			syntax: "[key [key ...]]", summary: "Returns a hash of each value.",
		},
		{
			name: "reload", arity: 2, flags: locksAll, run: (*conn).debugReload,
			summary: "Rewrites every item from its snapshot record, holding up every client meanwhile.",
		},
		{
			name: "set-active-expire", arity: 3, run: (*conn).debugSetActiveExpire,
			syntax: "0|1", summary: "With 0, frees expired keys only when they are looked up or room is needed.",
		},
		{
			name: "set-disable-deny-scripts", arity: 3, run: (*conn).debugAllowInScripts,
			syntax: "0|1", summary: "With 1, lets scripts call DEBUG.",
		},
		{
			name: "protocol", arity: 3, run: (*conn).debugProtocol,
			syntax: "type", summary: "Returns a sample of a type of reply.",
		},
	}
	for i, sub := range subcommands {
		subcommands[i].flags |= admin | noScript
		subcommands[i].run = func(c *conn, r *request) error {
			if addr := c.peer().Addr; addr.IsValid() && !addr.Unmap().IsLoopback() {
				return replyError("ERR DEBUG command not allowed. It can be run only from a local connection.")
			}
			return sub.run(c, r)
		}
	}
	return []command{{
		name: "debug", arity: -2, flags: admin | noScript, summary: "Aids tests. It answers local connections only.",
		subcommands: append(subcommands, helpCommand()),
	}}
}

func (c *conn) debugSleep(r *request) error {
	seconds, ok := parseScore(r.args[2])
	if !ok || seconds < 0 || seconds > 60 {
		return replyError("ERR seconds must be a number from 0 to 60")
	}
	time.Sleep(time.Duration(seconds * float64(time.Second)))
	c.ok()
	return nil
}

func (c *conn) debugObject(r *request) error {
	it, ok := c.tx.Peek(r.keys[0])
	if !ok {
		return errNoSuchKey
	}
	const clockMask = 1<<24 - 1 // Redis's clock of last uses
	lastUse := (c.server.wallClock().Unix() - it.IdleSeconds()) & clockMask
	c.status(fmt.Sprintf("Value at:0 refcount:1 encoding:%s serializedlength:%d lru:%d lru_seconds_idle:%d",
		encodingOf(it), len(snapshot.AppendDump(nil, c.server.engine, it)), lastUse, it.IdleSeconds()))
	return nil
}

// A contentDigest is zero for no content.
type contentDigest [sha1.Size]byte

// mix adds a part. The order in which parts are added makes no difference.
func (d *contentDigest) mix(number uint64, first, second []byte) {
	part := binary.AppendUvarint(binary.AppendUvarint(nil, number), uint64(len(first)))
	sum := sha1.Sum(append(append(part, first...), second...))
	subtle.XORBytes(d[:], d[:], sum[:])
}

// contentOf leaves out the times of deadlines, which differ between equal histories.
func contentOf(it engine.Item) (d contentDigest) {
	d.mix(uint64(it.Flags()), []byte(it.Kind().String()), fmt.Append(nil, it.Deadline() != engine.Never))
	if it.Kind() == engine.KindString {
		d.mix(math.MaxUint64, it.Value(), nil)
		return d
	}
	held, position := collection.Of(it), uint64(0)
	for e := range held.All() {
		switch position++; it.Kind() {
		case engine.KindList:
			e.Order = position
		case engine.KindHash:
			e.Order = min(e.Order, 1)
		default:
		}
		d.mix(e.Order, e.Key, e.Value)
	}
	return d
}

// eachItem visits every item of every database. All shards must be locked.
func (c *conn) eachItem(visit func(db int, k engine.Key, it engine.Item) error) error {
	defer c.tx.Select(c.db)
	for db := range engine.Databases {
		c.tx.Select(db)
		for cursor, first := engine.Cursor(0), true; first || cursor != 0; first = false {
			var keys []engine.Key
			cursor = c.tx.Scan(cursor, 1024, func(it engine.Item) {
				keys = append(keys, c.server.engine.Key(append([]byte{}, it.Key()...)))
			})
			for _, k := range keys {
				if it, ok := c.tx.Peek(k); !ok {
					continue
				} else if err := visit(db, k, it); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (c *conn) debugDigest(*request) error {
	var all contentDigest
	_ = c.eachItem(func(db int, k engine.Key, it engine.Item) error {
		value := contentOf(it)
		all.mix(uint64(db), k.Name, value[:])
		return nil
	})
	c.status(hex.EncodeToString(all[:]))
	return nil
}

func (c *conn) debugDigestValue(r *request) error {
	c.array(len(r.keys))
	for _, k := range r.keys {
		var d contentDigest
		if it, ok := c.tx.Peek(k); ok {
			d = contentOf(it)
		}
		c.status(hex.EncodeToString(d[:]))
	}
	return nil
}

func (c *conn) debugReload(*request) error {
	err := c.eachItem(func(_ int, k engine.Key, it engine.Item) error {
		value, err := snapshot.ParseDump(snapshot.AppendDump(nil, c.server.engine, it), c.server.engine)
		if err != nil {
			return err
		}
		return value.Store(c.tx, k, it.Deadline())
	})
	if err == nil {
		c.ok()
	}
	return err
}

func (c *conn) debugSetActiveExpire(r *request) error {
	return c.debugSwitch(r, c.server.engine.SetSweeping)
}

func (c *conn) debugAllowInScripts(r *request) error {
	return c.debugSwitch(r, c.server.scripts.mayDebug.Store)
}

func (c *conn) debugSwitch(r *request, set func(on bool)) error {
	on, err := intArg(r.args[2])
	if err == nil {
		set(on != 0)
		c.ok()
	}
	return err
}

// debugProtocol gives the values that Redis does, which tests of clients expect.
func (c *conn) debugProtocol(r *request) error {
	const (
		big       = "1234567999999999999999999999999999999\r\n"
		three     = "3\r\n:0\r\n:1\r\n:2\r\n"
		described = "$39\r\nSome real reply following the attribute\r\n"
	)
	for _, sample := range []struct{ name, resp2, resp3 string }{
		{"string", "$11\r\nHello World\r\n", "$11\r\nHello World\r\n"},
		{"integer", ":12345\r\n", ":12345\r\n"},
		{"double", "$5\r\n3.141\r\n", ",3.141\r\n"},
		{"bignum", "$37\r\n" + big, "(" + big},
		{"null", "$-1\r\n", "_\r\n"},
		{"array", "*" + three, "*" + three},
		{"set", "*" + three, "~" + three},
		{"map", "*6\r\n:0\r\n:0\r\n:1\r\n:1\r\n:2\r\n:0\r\n", "%3\r\n:0\r\n#f\r\n:1\r\n#t\r\n:2\r\n#f\r\n"},
		{"attrib", described, "|1\r\n$14\r\nkey-popularity\r\n*2\r\n$7\r\nkey:123\r\n:90\r\n" + described},
		{
			"push", "-ERR RESP2 is not supported by this command\r\n",
			"$40\r\nSome real reply following the push reply\r\n>2\r\n$16\r\nserver-cpu-usage\r\n:42\r\n",
		},
		{"verbatim", "$25\r\nThis is a verbatim\nstring\r\n", "=29\r\ntxt:This is a verbatim\nstring\r\n"},
		{"true", ":1\r\n", "#t\r\n"},
		{"false", ":0\r\n", "#f\r\n"},
	} {
		if is(r.args[2], sample.name) {
			c.either(sample.resp2, sample.resp3)
			return nil
		}
	}
	return replyError("ERR Wrong protocol type name. Please use one of the following: " +
		"string|integer|double|bignum|null|array|set|map|attrib|push|verbatim|true|false")
}
