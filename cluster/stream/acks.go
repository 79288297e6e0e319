package stream

import (
	"encoding/binary"

	"github.com/tandemcache/tandem/store/engine"
)

// A receipt is a mark that the receiver has reached. It counts once the receiver
// also has the keys that it asked for by then, which come before needs.
type receipt struct{ mark, needs uint64 }

func (s *Sender) readAcks() error {
	var receipts []receipt
	tx, resent := s.engine.NewTx(), false
	for {
		frame, err := s.conn.Receive()
		if err != nil {
			return err
		}
		if len(frame) < 8 {
			return errShortFrame
		}
		mark := binary.LittleEndian.Uint64(frame)
		if mark == 0 {
			if len(frame) == 8 {
				return errShortFrame
			}
			s.resend(tx, int(frame[8])%engine.Databases, frame[9:])
			resent = true
			continue
		}
		r := receipt{mark, mark}
		if resent {
			r.needs, resent = s.addMark(Note{}), false
		}
		for receipts = append(receipts, r); len(receipts) > 0 && receipts[0].needs <= mark; receipts = receipts[1:] {
			s.acknowledge(receipts[0].mark)
		}
	}
}

func (s *Sender) resend(tx *engine.Tx, db int, name []byte) {
	k := s.engine.Key(name)
	tx.Tick()
	tx.Select(db)
	tx.Lock(k)
	defer tx.Unlock()
	if it, found := tx.Peek(k); found {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.queue.AddItem(tx, it)
	}
}

func (s *Sender) acknowledge(mark uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.progress)
	s.acked, s.progress = mark, make(chan struct{})
}
