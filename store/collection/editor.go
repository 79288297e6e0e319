package collection

import (
	"slices"

	"github.com/tandemcache/tandem/store/engine"
)

// keptBuffer is the most that an Editor keeps of each buffer between edits.
const keptBuffer = 64 << 10

// An Editor makes one command's writes to one collection, whatever its form.
// The zero value is ready for [Editor.Open], and reusing it saves allocations.
// What is passed to its methods may alias the collection.
type Editor struct {
	Collection
	target

	// borrowed is set while flat aliases an item, which must be copied to scratch before a write.
	borrowed bool
	scratch  chunk
	encoded  chunk
	changed  bool

	// patch repeats the writes, if wantPatch. undo holds the writes that reverse
	// them, if wantUndo: one patch for each, beginning at the offsets in steps.
	wantPatch, wantUndo bool
	patch, undo         []byte
	steps               []int
}

// begin starts an edit of c. Unless it is an object's, its chunk is only borrowed.
func (ed *Editor) begin(c Collection, borrowed, wantPatch, wantUndo bool) {
	ed.Collection, ed.borrowed, ed.wantPatch, ed.wantUndo = c, borrowed, wantPatch, wantUndo
	ed.changed, ed.patch, ed.undo, ed.steps = false, ed.patch[:0], nil, nil
}

// end drops the references that would keep a deleted collection's memory alive.
func (ed *Editor) end() {
	ed.Collection, ed.target, ed.undo, ed.steps = Collection{}, target{}, nil, nil
	if cap(ed.encoded) > keptBuffer || cap(ed.patch) > keptBuffer {
		ed.encoded, ed.patch = nil, nil
	}
}

// prepare readies the collection for a write, and returns e encoded in memory that the write leaves alone.
func (ed *Editor) prepare(e Entry) chunk {
	ed.encoded = appendEntry(ed.encoded[:0], e)
	if ed.borrowed {
		if ed.scratch == nil {
			ed.scratch = make(chunk, 0, flatBytes)
		}
		ed.flat, ed.borrowed = append(ed.scratch[:0], ed.flat...), false
	}
	if ed.wantUndo {
		ed.steps = append(ed.steps, len(ed.undo))
	}
	return ed.encoded
}

// Changed reports whether anything has been written since Open.
func (ed *Editor) Changed() bool { return ed.changed }

// Put adds e to a hash, set or sorted set, in place of any entry that has its
// key, and reports whether the key is new.
func (ed *Editor) Put(e Entry) (added bool) {
	if ed.kind == engine.KindSet && (ed.borrowed || ed.wantUndo) && ed.Has(e.Key) {
		return false
	}
	entry := ed.prepare(e)
	if ed.wantUndo {
		if old, ok := ed.Get(e.Key); ok {
			ed.undo = appendPut(ed.undo, old)
		} else {
			ed.undo = appendRemove(ed.undo, e.Key)
		}
	}
	if added = ed.put(entry); added || ed.kind != engine.KindSet {
		ed.changed = true
		if ed.wantPatch {
			ed.patch = append(append(ed.patch, opPut), entry...)
		}
	}
	return added
}

// Remove drops key from a hash, set or sorted set, and reports whether it was there.
func (ed *Editor) Remove(key []byte) bool {
	key = ed.prepare(Entry{Key: key}).key(0)
	if ed.wantUndo {
		if old, ok := ed.Get(key); ok {
			ed.undo = appendPut(ed.undo, old)
		}
	}
	if !ed.remove(key) {
		return false
	}
	ed.changed = true
	if ed.wantPatch {
		ed.patch = appendRemove(ed.patch, key)
	}
	return true
}

// Insert puts element into a list, at an index from 0 to its length.
func (ed *Editor) Insert(index int, element []byte) {
	entry := ed.prepare(Entry{Key: element})
	if ed.wantUndo {
		ed.undo = appendCut(ed.undo, index, index+1)
	}
	if ed.wantPatch {
		ed.patch = appendInsert(ed.patch, index, element)
	}
	ed.insert(index, entry)
	ed.changed = true
}

// Cut removes entries from to to-1 of a list or sorted set.
func (ed *Editor) Cut(from, to int) {
	if from >= to {
		return
	}
	ed.prepare(Entry{})
	if ed.wantUndo {
		index := from
		for e := range ed.Range(from, to, false) {
			ed.undo = appendRestore(ed.undo, ed.kind, index, e)
			index++
		}
	}
	if ed.wantPatch {
		ed.patch = appendCut(ed.patch, from, to)
	}
	ed.cut(from, to)
	ed.changed = true
}

// undoer returns a function that reverses the edit in c, which has become its result.
func (ed *Editor) undoer(c *Collection) func() {
	undo, steps := ed.undo, ed.steps
	return func() {
		end := len(undo)
		for _, start := range slices.Backward(steps) {
			if err := c.Apply(undo[start:end]); err != nil {
				panic("collection: undo does not fit the collection")
			}
			end = start
		}
	}
}
