package memcache

import (
	"testing"

	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/internal/transcript"
	"github.com/tandemcache/tandem/internal/wire"
)

func TestTranscripts(t *testing.T) {
	transcript.Run(t, "testdata/*.txt", transcript.Dialect{Frontend: func(t testing.TB, rig *transcript.Rig) wire.Frontend {
		a, _ := auth.New(auth.Config{})
		return New(rig.Hub, a, Options{})
	}})
}
