package collection

import (
	"errors"

	"github.com/tandemcache/tandem/store/engine"
)

// ErrWrongKind reports that a key holds another kind of value than was asked for.
var ErrWrongKind = errors.New("key holds the wrong kind of value")

// Of returns a view of the collection that an item holds. It is valid as long
// as the item is, and must not be patched.
func Of(it engine.Item) Collection {
	if c, ok := it.Object().(*Collection); ok {
		return *c
	}
	return unpack(it.Kind(), it.Value())
}

// target is where an Editor's collection belongs.
type target struct {
	tx     *engine.Tx
	key    engine.Key
	attrs  engine.Attrs
	item   engine.Item
	object *Collection // the item's, if it has one
}

// Open starts an edit of the collection at k, which is empty if there is no
// such key. [Editor.Commit] must follow before anything else uses that key.
func (ed *Editor) Open(tx *engine.Tx, k engine.Key, kind engine.Kind) error {
	it, exists := tx.Peek(k)
	if exists && it.Kind() != kind {
		return ErrWrongKind
	}
	ed.target = target{tx: tx, key: k, attrs: engine.Attrs{Kind: kind}}
	if !exists {
		ed.begin(empty(kind), true, false, false)
		return nil
	}
	ed.item, ed.attrs = it, it.Retained()
	ed.object, _ = it.Object().(*Collection)
	if ed.object != nil {
		ed.begin(*ed.object, false, tx.Observed(), tx.Journaling())
	} else {
		ed.begin(unpack(kind, it.Value()), true, false, false)
	}
	return nil
}

// Replace starts an empty collection, which [Editor.Commit] stores in place of
// whatever is at k. Until then that can still be read.
func (ed *Editor) Replace(tx *engine.Tx, k engine.Key, kind engine.Kind) {
	ed.target = target{tx: tx, key: k, attrs: engine.Attrs{Kind: kind}}
	ed.begin(empty(kind), true, false, false)
	ed.changed = true
}

// Commit ends the edit. It stores the collection in the form that now suits it,
// or deletes the key if it is empty. If it fails, nothing has changed.
func (ed *Editor) Commit() error {
	var err error
	switch {
	case !ed.changed:
		if ed.count > 0 {
			ed.item.Use()
		}
	case ed.object != nil:
		ed.commitObject()
	case ed.count == 0:
		ed.tx.Delete(ed.key)
	case ed.packable():
		_, err = ed.tx.Set(ed.key, ed.pack(), ed.attrs)
	default:
		err = ed.storeObject()
	}
	ed.end()
	return err
}

// Discard ends an edit that Replace began, and stores nothing.
func (ed *Editor) Discard() { ed.end() }

func (ed *Editor) storeObject() error {
	object := ed.Collection
	object.flat = append(chunk(nil), object.flat...) // out of the scratch buffer
	if object.Size() > ed.tx.Engine().MaxGrowth() {
		return engine.ErrOutOfMemory
	}
	_, err := ed.tx.SetObject(ed.key, &object, ed.attrs)
	return err
}

func (ed *Editor) commitObject() {
	ed.flat = ed.flat.trimmed()
	*ed.object = ed.Collection
	var undo func()
	if ed.wantUndo {
		undo = ed.undoer(ed.object)
	}
	ed.tx.ObjectChanged(ed.key, ed.item, ed.patch, undo)
	if ed.count == 0 {
		ed.tx.Delete(ed.key)
		return
	}
	// A table is never given up, because scans in progress depend on its seed.
	if ed.kind == engine.KindList && ed.tree != nil && len(ed.tree.root.children) == 1 && !ed.tree.pinned() {
		ed.flat, ed.tree = ed.tree.root.children[0].leaf, nil
	}
	if ed.packable() && len(ed.flat) <= packedLimit/2 {
		_, _ = ed.tx.Set(ed.key, ed.pack(), ed.attrs) // if refused, the object serves as well
	}
}
