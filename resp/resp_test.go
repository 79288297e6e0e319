package resp

import (
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/redcon"

	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/internal/transcript"
	"github.com/tandemcache/tandem/internal/wire"
)

func newTestServer(t testing.TB, rig *transcript.Rig, config auth.Config) *Server {
	t.Helper()
	authority, err := auth.New(config)
	if err != nil {
		t.Fatal(err)
	}
	s := New(rig.Hub, authority)
	t.Cleanup(s.Close)
	return s
}

// encode frames a command that is written as redis-cli would take it.
func encode(line string) []byte {
	words, ok := splitWords(nil, []byte(line))
	if !ok {
		return nil
	}
	request := redcon.AppendArray(nil, len(words))
	for _, word := range words {
		request = redcon.AppendBulk(request, word)
	}
	return request
}

// shorthand adds two markers to transcripts:
//
//	$ SET key "a value"      sends a command as an array
//	= *2 | :1 | "text"       expects lines; a quoted one is a whole bulk string
func shorthand(marker byte, text string) (data []byte, send bool, err error) {
	switch marker {
	case '$':
		if data = encode(text); data == nil {
			err = errors.New("unbalanced quotes")
		}
		return data, true, err
	case '=':
		for line := range strings.SplitSeq(text, " | ") {
			if line[0] != '"' {
				data = append(append(data, line...), "\r\n"...)
				continue
			}
			bulk, err := strconv.Unquote(line)
			if err != nil {
				return nil, false, err
			}
			data = redcon.AppendBulkString(data, bulk)
		}
		return data, false, nil
	}
	return nil, false, errors.New("unknown marker")
}

func TestTranscripts(t *testing.T) {
	transcript.Run(t, "testdata/*.txt", transcript.Dialect{
		Frontend:  func(t testing.TB, rig *transcript.Rig) wire.Frontend { return newTestServer(t, rig, auth.Config{}) },
		Shorthand: shorthand,
	})
}

// client is a connection for tests that a transcript cannot express.
type client struct {
	*wire.Pipe
	t testing.TB
}

func dial(t testing.TB, rig *transcript.Rig, s *Server) client { return client{rig.Dial(s), t} }

// do sends a command and returns the reply as it is on the wire.
func (c client) do(line string) string {
	c.Send(encode(line))
	return string(c.Receive())
}

func (c client) expect(line, want string) {
	c.t.Helper()
	if got := c.do(line); got != want {
		c.t.Fatalf("%.100s: got %.200q, want %.200q", line, got, want)
	}
}
