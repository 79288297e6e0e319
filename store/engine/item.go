package engine

// Kind is the type of an item's value.
type Kind uint8

// The kinds of item. The engine stores a kind but does not interpret it.
const (
	KindString Kind = iota
	KindHash
	KindList
	KindSet
	KindSortedSet
)

// String returns the kind's name in Redis.
func (k Kind) String() string {
	return [...]string{"string", "hash", "list", "set", "zset"}[k]
}

// Marks are the per-item bits of memcached's stampede protection.
type Marks uint8

// The marks of an item.
const (
	MarkStale Marks = 1 << iota // invalidated, but still served
	MarkWon                     // some client has been told to refresh it
)

// Attrs is everything about an item but its key and value.
type Attrs struct {
	Deadline Time
	// CAS is the item's token. In a write, zero asks for a new one.
	CAS   uint64
	Flags uint32
	Kind  Kind
	Marks Marks
}

// Item is a view of an item in the arena. It, and every slice that it returns,
// is valid until its key is next written or the transaction unlocks. Callers
// must not write to those slices.
type Item struct {
	r  *record
	at address
	sp *space
	tx *Tx
}

func (tx *Tx) item(sp *space, at address) Item {
	return Item{r: tx.arena.record(at), at: at, sp: sp, tx: tx}
}

// Key returns the item's key.
func (it Item) Key() []byte { return it.r.key() }

// Kind returns the type of the item's value.
func (it Item) Kind() Kind { return it.r.kind() }

// Deadline returns when the item expires, or Never.
func (it Item) Deadline() Time { return it.r.deadline(it.tx.epoch) }

// Flags returns the memcached client's flags.
func (it Item) Flags() uint32 {
	if it.r[0]&flagsBit == 0 {
		return 0
	}
	return le.Uint32(it.r.span(it.r.keyOffset()-4, 4))
}

// CAS returns the token that changes whenever the value does.
func (it Item) CAS() uint64 {
	if it.r.isLong() {
		return it.r.first()
	}
	return it.r.first() & (1<<casBits - 1)
}

// Marks returns the item's marks.
func (it Item) Marks() Marks {
	if it.r.isLong() {
		return Marks(it.r[1] &^ objectMark)
	}
	return 0
}

// Attrs returns all attributes, the current CAS among them.
func (it Item) Attrs() Attrs {
	return Attrs{Deadline: it.Deadline(), CAS: it.CAS(), Flags: it.Flags(), Kind: it.Kind(), Marks: it.Marks()}
}

// Retained returns the attributes for a write that changes the value but not
// what it is, such as an increment: the same kind, flags and deadline.
func (it Item) Retained() Attrs {
	return Attrs{Deadline: it.Deadline(), Flags: it.Flags(), Kind: it.Kind()}
}

// Len returns the length of the value in bytes. An object's is zero.
func (it Item) Len() int {
	if it.r.isLong() {
		return it.r.length()
	}
	return int(it.r.first() >> casBits)
}

// Size returns the memory that the item takes, apart from its index entry.
func (it Item) Size() int64 {
	size := int64(it.r.size())
	if it.r.isLong() {
		size += it.carried()
		if at := it.r.fragment(); at != 0 {
			size += int64(it.tx.arena.record(at).size())
		}
	}
	return size
}

// carried is the memory that a long item holds outside the log.
func (it Item) carried() int64 {
	if it.r.isObject() {
		return it.sp.objects.slots[it.r.handle()].charged
	}
	return it.r.chain().bytes()
}

// Fetched reports whether the value has been read since it was written.
func (it Item) Fetched() bool { return it.r[0]&fetchedBit != 0 }

// Frequency is the eviction policy's measure of how much the item is used,
// from 0 to 7.
func (it Item) Frequency() int {
	if it.r[0]&usedBit != 0 {
		return int(it.r.standing().Used().Merit())
	}
	return int(it.r.standing().Merit())
}

// IdleSeconds is the time since the item was last used, modulo 24 days.
func (it Item) IdleSeconds() int64 {
	idle := (it.tx.second - it.r.lastUse()) & lastUseMask
	if idle > lastUseMask-60 {
		return 0 // used by a transaction that read the clock after this one
	}
	return int64(idle)
}

// Use records a read of the item, as Get does.
func (it Item) Use() { it.r.use(it.tx.second) }
