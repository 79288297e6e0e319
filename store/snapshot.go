package store

import (
	"io"

	"github.com/tandemcache/tandem/store/snapshot"
)

// WriteSnapshot writes every item to w, in the format that "tandem --restore"
// loads. The store stays in use meanwhile, and no lock is held while w is called.
// Each item is saved as it was at some moment during the call, and none that
// existed throughout is missed.
func (s *Store) WriteSnapshot(w io.Writer) error {
	_, err := snapshot.Write(w, s.engine, snapshot.WriteOptions{})
	return err
}

// ReadSnapshot adds the items of a snapshot, over any with the same keys. They
// expire when they would have anyway, and get new CAS tokens. If they do not all
// fit, the store keeps what its Policy allows.
//
// Damage is reported with one of the errors of package [snapshot]. Items before
// it stay loaded, each of them whole and verified.
func (s *Store) ReadSnapshot(r io.Reader) error {
	_, err := snapshot.Read(r, s.engine, snapshot.NewTokens)
	return err
}
