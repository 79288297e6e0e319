package resp

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/redcon"

	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/internal/transcript"
)

func TestRestoreTakesWhatDumpGives(t *testing.T) {
	rig := transcript.NewRig(t)
	c := dial(t, rig, newTestServer(t, rig, auth.Config{}))
	c.expect("SET original value EX 100", "+OK\r\n")
	_, reply := redcon.ReadNextRESP([]byte(c.do("DUMP original")))
	dump := `"\x` + strings.ReplaceAll(fmt.Sprintf("% x", reply.Data), " ", `\x`) + `"`

	c.expect("RESTORE copy 0 "+dump+" IDLETIME 5", "+OK\r\n")
	c.expect("GET copy", "$5\r\nvalue\r\n")
	c.expect("PTTL copy", ":-1\r\n")
	c.expect("RESTORE copy 1500 "+dump+" REPLACE", "+OK\r\n")
	c.expect("PTTL copy", ":1500\r\n")
	c.expect("RESTORE copy 4102444800000 "+dump+" REPLACE ABSTTL", "+OK\r\n")
	c.expect("PEXPIRETIME copy", ":4102444800000\r\n")
	c.expect("RESTORE copy 1 "+dump+" REPLACE ABSTTL", "+OK\r\n")
	c.expect("GET copy", "$-1\r\n")
}

func TestIDsIncreaseAcrossConnections(t *testing.T) {
	rig := transcript.NewRig(t)
	s := newTestServer(t, rig, auth.Config{})
	replies := dial(t, rig, s).do("ID.NEXT") + dial(t, rig, s).do("ID.NEXT 1000")
	ids := regexp.MustCompile(`\$24\r\n[0-9a-f]{24}\r\n`).FindAllString(replies, -1)
	if !strings.HasPrefix(replies, ids[0]+"*1000\r\n") || !slices.IsSorted(ids) || len(slices.Compact(ids)) != 1001 {
		t.Fatalf("%.200q", replies)
	}
}
