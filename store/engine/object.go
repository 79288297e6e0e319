package engine

import "github.com/tandemcache/tandem/expiry"

// Object is a value kept on the Go heap: a collection too large to rewrite on
// every change. Its shard's lock guards it.
type Object interface {
	// Size is the memory to count against the limit. It must be cheap.
	Size() int64
	// Export yields patches of bounded size that rebuild the object from empty.
	Export(yield func(patch []byte) bool)
	// Apply makes the change that a patch describes.
	Apply(patch []byte) error
}

// Expirer is an Object whose parts have deadlines of their own.
type Expirer interface {
	// Due returns the earliest deadline of any part, or Never. It must be cheap.
	Due() Time
	// Expire ends the parts that are due. It returns how many, and whether none
	// is left. It may free only some, and stay due for the sake of the rest.
	Expire(now Time) (expired int, empty bool)
}

// objectTable lets records, which hold no pointers, refer to objects.
type objectTable struct {
	slots   []objectSlot
	free    []uint32
	charged int64
}

type objectSlot struct {
	object  Object
	charged int64
}

const objectSlotSize = 32

func (t *objectTable) add(o Object) uint32 {
	if len(t.free) == 0 {
		t.free = append(t.free, uint32(len(t.slots)))
		t.slots = append(t.slots, objectSlot{})
	}
	handle := t.free[len(t.free)-1]
	t.free = t.free[:len(t.free)-1]
	t.slots[handle].object = o
	return handle
}

// measure updates an object's charge and returns the difference.
func (t *objectTable) measure(handle uint32) int64 {
	slot := &t.slots[handle]
	growth := slot.object.Size() + objectSlotSize - slot.charged
	slot.charged += growth
	t.charged += growth
	return growth
}

// remove forgets an object and returns its charge.
func (t *objectTable) remove(handle uint32) int64 {
	charged := t.slots[handle].charged
	t.slots[handle] = objectSlot{}
	t.free = append(t.free, handle)
	if t.charged -= charged; t.charged == 0 {
		*t = objectTable{}
	}
	return charged
}

// Object returns the item's object, or nil if its value is bytes.
func (it Item) Object() Object {
	if !it.r.isObject() {
		return nil
	}
	return it.sp.objects.slots[it.r.handle()].object
}

// due is when the item, or a part of its object, next expires.
func (it Item) due() Time {
	if expirer, ok := it.Object().(Expirer); ok {
		return expiry.Sooner(it.Deadline(), expirer.Due())
	}
	return it.Deadline()
}

// SetObject stores an object at k, replacing any item there.
func (tx *Tx) SetObject(k Key, o Object, a Attrs) (Item, error) {
	if err := tx.CheckWrite(k, 0); err != nil {
		return Item{}, err
	}
	old, exists := tx.Peek(k)
	sp, retyped := tx.spaceFor(k), exists && old.Kind() != a.Kind
	hooked := tx.hooked(sp.shard)
	if hooked {
		tx.beforeChange(tx.DB(), k, old)
	}
	if a.CAS == 0 {
		a.CAS = tx.e.nextCAS(sp.shard, tx.now)
	}
	handle := sp.objects.add(o)
	tx.chargeHeap(sp.objects.measure(handle))
	it := tx.place(sp, queueFor(old), k.Name, body{isObject: true, handle: handle}, &a)
	tx.install(k, old, it)
	tx.wrote(k, it, exists, retyped, hooked)
	return it, nil
}

// ObjectChanged reports that the caller has changed the object of it, the item
// at k. The patch repeats the change on a copy; it is needed only if Observed,
// and is copied. undo reverses the change; it is needed only if Journaling.
// An object left empty is the caller's to Delete.
func (tx *Tx) ObjectChanged(k Key, it Item, patch []byte, undo func()) {
	if tx.hooked(it.sp.shard) {
		tx.journal.saveObject(k, it, undo)
		tx.changed(Change{Event: Patched, DB: tx.DB(), Key: k, Patch: patch})
	}
	it.r.setFirst(tx.e.nextCAS(it.sp.shard, tx.now))
	it.Use()
	tx.remeasure(it)
}

// remeasure follows a change in an object's size and deadlines.
func (tx *Tx) remeasure(it Item) {
	if growth := it.sp.objects.measure(it.r.handle()); growth != 0 {
		it.sp.bytes += growth
		tx.accountCarried(it, growth)
		tx.chargeHeap(growth)
	}
	tx.sweepBy(it, it.due())
}
