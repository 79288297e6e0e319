package engine

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

// blob is the simplest Object: it claims a size and has nothing in it.
type blob struct{ size int64 }

func (b *blob) Size() int64              { return b.size }
func (b *blob) Export(func([]byte) bool) {}
func (b *blob) Apply([]byte) error       { return nil }

type modelItem struct {
	value  []byte
	object *blob
	size   int64 // of the object
	attrs  Attrs
}

// model is a plain map that the engine must agree with. It learns of evictions
// from the change feed, so anything else that goes missing is a fault.
type model struct {
	*fixture
	random *rand.Rand
	noise  []byte
	dbs    [3]map[string]modelItem
	tokens map[uint64]bool
}

func (m *model) Committed(_ *Tx, changes []Change) {
	for _, c := range changes {
		if c.Event == Evicted {
			delete(m.dbs[c.DB], string(c.Key.Name))
		}
	}
}

func TestAgainstPlainMap(t *testing.T) {
	for seed, o := range []Options{
		{Limit: 1 << 20},
		{Limit: 4 << 20, Shards: 4},
		{Limit: 2 << 20, Shards: 2, Policy: EvictExpiring},
		{Limit: 256 << 20},
	} {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			source := rand.NewChaCha8([32]byte{byte(seed)})
			m := &model{fixture: newFixture(t, o), random: rand.New(source), noise: make([]byte, 300_000), tokens: map[uint64]bool{}}
			_, _ = source.Read(m.noise)
			for db := range m.dbs {
				m.dbs[db] = make(map[string]modelItem)
			}
			m.e.Observe(m)
			for step := range 12_000 {
				m.transact()
				if step%1000 == 999 {
					m.check()
					m.compareAll()
				}
			}
		})
	}
}

func (m *model) transact() {
	switch m.random.IntN(1000) {
	case 0:
		m.advance(time.Minute)
	case 1, 2, 3, 4:
		m.e.Maintain()
	default:
		m.advance(time.Duration(m.random.IntN(3)) * time.Millisecond)
	}
	if m.tx.MakeRoom(100) != nil {
		m.advance(time.Second)
	}
	m.tx.LockAll()
	defer m.tx.Unlock()
	if m.random.IntN(30) > 0 {
		m.operate(m.name())
		return
	}
	before := m.dbs
	for db := range m.dbs {
		m.dbs[db] = maps.Clone(m.dbs[db])
	}
	m.tx.Begin()
	names := [...]string{m.name(), m.name()}
	for range 8 {
		m.operate(names[m.random.IntN(2)])
	}
	m.tx.Rollback()
	m.dbs = before
	for db := range m.dbs {
		m.tx.Select(db)
		m.compare(names[0])
		m.compare(names[1])
	}
}

func (m *model) name() string {
	n := m.random.IntN(1 + m.random.IntN(600))
	if n%50 == 7 {
		return strings.Repeat("long", 60+n) + fmt.Sprint(n)
	}
	return fmt.Sprint("k", n)
}

func (m *model) value() []byte {
	limit := [...]int{3, 3, 100, 100, 100, 2100, 2100, 9000, 40_000, 100_000}[m.random.IntN(10)]
	size := m.random.IntN(limit)
	if m.random.IntN(50) == 0 {
		size = pageSize + m.random.IntN(3) - 1
	}
	return m.noise[m.random.IntN(100_000):][:size:size]
}

func (m *model) attrs() (a Attrs) {
	now := m.tx.Now()
	a.Deadline = [...]Time{Never, now, now + 20, now + 3000, now + 100_000, now + 100_000, 1 << 60}[m.random.IntN(7)]
	a.Flags = [...]uint32{0, 0, 1, 1<<32 - 1}[m.random.IntN(4)]
	if m.random.IntN(10) == 0 {
		a.Marks, a.CAS = MarkStale, 1<<63|m.random.Uint64()
	}
	return a
}

func (m *model) live(db int, name string) (modelItem, bool) {
	item, ok := m.dbs[db][name]
	if !ok || item.attrs.Deadline.Passed(m.tx.Now()) {
		return modelItem{}, false
	}
	return item, true
}

// stored records a write, and checks that it got a token never seen before.
func (m *model) stored(it Item, want modelItem) {
	if want.attrs.CAS == 0 {
		want.attrs.CAS = it.CAS()
		if m.tokens[it.CAS()] {
			m.Fatalf("token %d was reused", it.CAS())
		}
		m.tokens[it.CAS()] = true
	}
	m.dbs[it.sp.db][string(it.Key())] = want
}

func (m *model) operate(name string) {
	db := max(m.random.IntN(6)-3, 0)
	tx, k := m.tx, m.e.Key([]byte(name))
	tx.Select(db)
	old, exists := m.live(db, name)
	retained := Attrs{Deadline: old.attrs.Deadline, Flags: old.attrs.Flags, Kind: old.attrs.Kind}
	switch op := m.random.IntN(2000); {
	case op < 700:
		value, a := m.value(), m.attrs()
		if exists && op < 200 && old.object == nil {
			value = m.noise[op:][:len(old.value)]
		}
		if it, err := tx.Set(k, value, a); err == nil {
			m.stored(it, modelItem{value: value, attrs: a})
		}
	case op < 1000 && old.object == nil:
		data := m.value()
		offset := [...]int{len(old.value), len(old.value) + 5, m.random.IntN(len(old.value) + 1)}[op%3]
		if it, err := tx.WriteAt(k, offset, data); err == nil {
			value := make([]byte, max(len(old.value), offset+len(data)))
			copy(value, old.value)
			copy(value[offset:], data)
			m.stored(it, modelItem{value: value, attrs: retained})
		}
	case op < 1000:
		it, _ := tx.Peek(k)
		old.object.size = m.random.Int64N(60_000)
		tx.ObjectChanged(k, it, nil, func() { old.object.size = old.size })
		m.stored(it, modelItem{object: old.object, size: old.object.size, attrs: Attrs{Deadline: retained.Deadline, Flags: retained.Flags, Kind: retained.Kind, Marks: old.attrs.Marks}})
	case op < 1050:
		object, a := &blob{size: 5000}, m.attrs()
		a.Kind = KindSet
		it, _ := tx.SetObject(k, object, a)
		m.stored(it, modelItem{object: object, size: object.size, attrs: a})
	case op < 1200:
		if tx.Delete(k) != exists {
			m.Fatalf("Delete(%q) = %v", name, !exists)
		}
		delete(m.dbs[db], name)
	case op < 1350:
		a := m.attrs()
		if it, ok := tx.SetAttrs(k, a); ok {
			a.Kind = old.attrs.Kind
			old.attrs = a
			m.stored(it, old)
		}
	case op < 1420:
		toDB, to := m.random.IntN(len(m.dbs)), m.e.Key([]byte("to"+m.name()))
		if moved, _ := tx.Move(k, toDB, to); moved {
			delete(m.dbs[db], name)
			tx.Select(toDB)
			it, _ := tx.Peek(to)
			old.attrs = retained
			m.stored(it, old)
			m.compare(string(to.Name))
			tx.Select(db)
		}
	case op < 1421 || op < 1460 && tx.Journaling():
		tx.Flush(db)
		m.dbs[db] = make(map[string]modelItem)
	case op < 1423 || op < 1500 && tx.Journaling():
		tx.Swap(db, 1)
		m.dbs[db], m.dbs[1] = m.dbs[1], m.dbs[db]
	}
	m.compare(name)
}

func (m *model) compare(name string) {
	want, exists := m.live(m.tx.DB(), name)
	it, ok := m.tx.Get(m.e.Key([]byte(name)))
	switch {
	case ok != exists:
		m.Fatalf("%.20q: found %v, want %v", name, ok, exists)
	case !ok:
	case it.Attrs() != want.attrs:
		m.Fatalf("%.20q: attributes %+v, want %+v", name, it.Attrs(), want.attrs)
	case want.object != nil:
		if it.Object() != want.object || want.object.size != want.size {
			m.Fatalf("%.20q: wrong object", name)
		}
	case !bytes.Equal(it.Value(), want.value):
		m.Fatalf("%.20q: wrong value of %d bytes, want %d", name, it.Len(), len(want.value))
	}
}

func (m *model) compareAll() {
	m.tx.LockAll()
	defer m.tx.Unlock()
	for db := range m.dbs {
		m.tx.Select(db)
		scanned := make(map[string]bool)
		for cursor := Cursor(0); ; {
			if cursor = m.tx.Scan(cursor, 50, func(it Item) { scanned[string(it.Key())] = true }); cursor == 0 {
				break
			}
		}
		for name := range m.dbs[db] {
			m.compare(name)
			if _, live := m.live(db, name); live != scanned[name] {
				m.Fatalf("%.20q: scanned %v", name, !live)
			}
			delete(scanned, name)
		}
		if len(scanned) > 0 {
			m.Fatalf("the scan found %d keys that do not exist", len(scanned))
		}
	}
}
