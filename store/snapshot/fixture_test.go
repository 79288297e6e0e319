package snapshot

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tandemcache/tandem/expiry"
	"github.com/tandemcache/tandem/store/collection"
	"github.com/tandemcache/tandem/store/engine"
)

// A fixture is an engine on a stopped clock.
type fixture struct {
	*engine.Engine
	t     testing.TB
	tx    *engine.Tx
	clock *expiry.FakeClock
}

func startTime() time.Time { return time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC) }

func open(t testing.TB, limit int64) *fixture {
	t.Helper()
	clock := expiry.NewFakeClock(startTime())
	e, err := engine.Open(engine.Options{Limit: limit, Clock: clock, Manual: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := e.Check(); err != nil {
			t.Error(err)
		}
		e.Close()
	})
	return &fixture{Engine: e, t: t, tx: e.NewTx(), clock: clock}
}

func (f *fixture) key(name string) engine.Key { return f.Key([]byte(name)) }

// in runs work as one transaction on a database.
func (f *fixture) in(db int, work func()) {
	f.tx.Tick()
	f.tx.Select(db)
	f.tx.LockAll()
	defer f.tx.Unlock()
	work()
}

func (f *fixture) set(name, value string, a engine.Attrs) {
	if _, err := f.tx.Set(f.key(name), []byte(value), a); err != nil {
		f.t.Fatal(err)
	}
}

// add puts entries from to to-1 in a collection. Odd fields of a hash get the deadline.
func (f *fixture) add(name string, kind engine.Kind, from, to int, deadline engine.Time) {
	var ed collection.Editor
	if ed.Open(f.tx, f.key(name), kind) != nil {
		ed.Replace(f.tx, f.key(name), kind)
	}
	for i := from; i < to; i++ {
		e := collection.Entry{Key: fmt.Appendf(nil, "entry %d", i)}
		switch kind {
		case engine.KindList:
			ed.Insert(ed.Len(), e.Key)
			continue
		case engine.KindHash:
			e.Value, e.Order = []byte("value"), uint64(deadline)*uint64(i%2)
		case engine.KindSortedSet:
			e.Order = collection.ScoreOrder(float64(i) - 1.5)
		}
		ed.Put(e)
	}
	if err := ed.Commit(); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) save(o WriteOptions) []byte {
	var file bytes.Buffer
	written, err := Write(&file, f.Engine, o)
	if err != nil || written.Bytes != int64(file.Len()) {
		f.t.Fatalf("Write = %+v, %v, with %d bytes", written, err, file.Len())
	}
	return file.Bytes()
}

func (f *fixture) load(file []byte) (Loaded, error) {
	return Read(bytes.NewReader(file), f.Engine, KeepTokens)
}

// contents describes every item completely, by database and key.
func (f *fixture) contents() map[string]string {
	all := map[string]string{}
	for db := range engine.Databases {
		f.in(db, func() {
			for cursor, more := engine.Cursor(0), true; more; more = cursor != 0 {
				cursor = f.tx.Scan(cursor, 1000, func(it engine.Item) {
					a := it.Attrs()
					a.Deadline = skewOf(f.Engine).move(a.Deadline)
					all[fmt.Sprintf("%d/%s", db, it.Key())] = fmt.Sprintf("%+v %s", a, valueOf(it))
				})
			}
		})
	}
	return all
}

func valueOf(it engine.Item) string {
	if it.Kind() == engine.KindString {
		return string(it.Value())
	}
	var entries []string
	c := collection.Of(it)
	for e := range c.All() {
		entries = append(entries, fmt.Sprintf("%s=%s@%d", e.Key, e.Value, e.Order))
	}
	if it.Kind() != engine.KindList {
		slices.Sort(entries)
	}
	return strings.Join(entries, ",")
}

func requireSame(t testing.TB, got, want map[string]string) {
	t.Helper()
	if maps.Equal(got, want) {
		return
	}
	for key := range want {
		if got[key] != want[key] {
			t.Fatalf("%q is %.200q, want %.200q", key, got[key], want[key])
		}
	}
	t.Fatalf("%d items, want %d", len(got), len(want))
}
