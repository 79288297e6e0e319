package server

import (
	"errors"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tandemcache/tandem/internal/wire"
)

func TestInputThatIsReadAheadArrivesInOnePiece(t *testing.T) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		t.Fatal(err)
	}
	s := &plainSocket{fd: pair[0]}
	defer s.Close()
	defer func() { _ = unix.Close(pair[1]) }()
	if err := unix.SetNonblock(s.fd, true); err != nil {
		t.Fatal(err)
	}
	room, buffer := make([]byte, aheadSize), make([]byte, 8*aheadSize)
	for _, size := range []int{1, aheadSize - 1, aheadSize, aheadSize + 1, 2*aheadSize - 1, 4 * aheadSize} {
		if _, err := unix.Write(pair[1], buffer[:size]); err != nil || !s.readAhead(room) {
			t.Fatal("nothing was read ahead: ", err)
		}
		if n, err := s.Read(buffer); n != size || err != nil || s.brief != (size < aheadSize) {
			t.Errorf("of %d bytes, read %d, %v; brief is %v", size, n, err, s.brief)
		}
		if _, err := s.Read(buffer); !errors.Is(err, wire.ErrWouldBlock) {
			t.Errorf("after %d bytes: %v", size, err)
		}
	}
}
