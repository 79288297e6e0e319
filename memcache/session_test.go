package memcache

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/internal/transcript"
	"github.com/tandemcache/tandem/internal/wire"
	"github.com/tandemcache/tandem/store/engine"
)

// client is one connection to a frontend of its own.
type client struct {
	*transcript.Rig
	*wire.Pipe
	t     testing.TB
	front *Frontend
}

func dial(t testing.TB, options Options) *client {
	rig := transcript.NewRig(t)
	front := New(rig.Hub, newAuthority(t, auth.Config{}), options)
	return &client{Rig: rig, Pipe: rig.Dial(front), t: t, front: front}
}

// another opens a second connection to the same frontend.
func (c *client) another() *client {
	return &client{Rig: c.Rig, Pipe: c.Dial(c.front), t: c.t, front: c.front}
}

func (c *client) ask(request string) string {
	c.Send([]byte(request))
	return string(c.Receive())
}

func (c *client) expect(request, want string) {
	c.t.Helper()
	if got := c.ask(request); got != want {
		c.t.Fatalf("%.200q: got %.300q, want %.300q", request, got, want)
	}
}

func setRequest(key, value string) string {
	return fmt.Sprintf("set %s 0 0 %d\r\n%s\r\n", key, len(value), value)
}

func (c *client) fill(prefix string, count int) {
	var requests strings.Builder
	for i := range count {
		requests.WriteString(setRequest(prefix+strconv.Itoa(i), "v"))
	}
	c.expect(requests.String(), strings.Repeat("STORED\r\n", count))
}

func TestTokensFollowTheValue(t *testing.T) {
	text := dial(t, Options{})
	bin := text.another()
	token := func() uint64 {
		cas, err := strconv.ParseUint(strings.Trim(text.ask("mg k c\r\n"), "HD cXWZ\r\n"), 10, 64)
		if err != nil {
			t.Fatal(err)
		}
		return cas
	}
	seen := make(map[uint64]bool)
	for _, write := range []string{
		setRequest("k", "1"), setRequest("k", "1"), "incr k 0\r\n", "append k 0 0 0\r\n\r\n", "prepend k 0 0 0\r\n\r\n",
		"md k I\r\n", "md k x\r\n", "delete k\r\n" + setRequest("k", "1"), "flush_all\r\n" + setRequest("k", "1"),
	} {
		if text.ask(write); seen[token()] {
			t.Errorf("%q reused a token", write)
		}
		seen[token()] = true
	}
	before := token()
	if text.ask("touch k 9\r\ngat 8 k\r\nmg k T7 R99\r\n"); token() != before {
		t.Error("a new deadline changed the token")
	}
	text.expect(fmt.Sprintf("cas k 0 0 1 %d\r\n5\r\ncas k 0 0 1 %[1]d\r\n6\r\n", before), "STORED\r\nEXISTS\r\n")

	reply := []byte(bin.ask(packet(0x01, token(), strings.Repeat("\x00", 8), "k", "7")))
	if len(reply) != headerSize || binary.BigEndian.Uint64(reply[16:]) != token() {
		t.Errorf("set with a token: %x", reply)
	}
	reply = []byte(bin.ask(packet(0x05, token(), "\x00\x00\x00\x00\x00\x00\x00\x02"+strings.Repeat("\x00", 12), "k", "")))
	if binary.BigEndian.Uint64(reply[16:]) != token() || binary.BigEndian.Uint64(reply[headerSize:]) != 9 {
		t.Errorf("increment with a token: %x", reply)
	}
}

func TestOtherTypesAndDatabases(t *testing.T) {
	c := dial(t, Options{})
	tx := c.Engine.NewTx()
	put := func(db int, name string, kind engine.Kind) {
		k := c.Engine.Key([]byte(name))
		tx.Select(db)
		tx.Lock(k)
		defer tx.Unlock()
		if _, err := tx.Set(k, []byte("1"), engine.Attrs{Kind: kind}); err != nil {
			t.Fatal(err)
		}
	}
	put(0, "h", engine.KindHash)
	put(1, "k", engine.KindString)
	c.Loop.Worker.Tx.Select(1) // as a RESP client may leave it
	for request, want := range map[string]string{
		"get h k": "END", "gat 1 h": "END", "mg h v N1": "EN", "me h": "EN", "touch h 1": "NOT_FOUND",
		"incr h 1": "NOT_FOUND", "ma h N1": "NS", "md h I": "NF", "ms h 0 MA N1\r\n": "NS",
		"add h 0 0 0\r\n": "NOT_STORED", "replace h 0 0 0\r\n": "NOT_STORED", "append h 0 0 0\r\n": "NOT_STORED",
		"cas h 0 0 0 1\r\n": "NOT_FOUND", "lru_crawler mgdump all": "EN",
	} {
		c.expect(request+"\r\n", want+"\r\n")
	}
	c.expect("delete h\r\n", "DELETED\r\n")
	put(0, "h", engine.KindList)
	c.expect(setRequest("h", "s")+"mg h v\r\nflush_all\r\n", "STORED\r\nVA 1\r\ns\r\nOK\r\n")
	if tx.Select(1); tx.Len() != 1 {
		t.Error("flush_all reached another database")
	}
}

func TestMetadumpIsRefusedBehindUnsentReplies(t *testing.T) {
	dial(t, Options{}).expect("mn\r\nlru_crawler metadump all\r\n", "MN\r\nERROR cannot pipeline other commands before metadump\r\n")
}

func TestSettingTheClockSparesRelativeTimes(t *testing.T) {
	c := dial(t, Options{})
	c.expect("ms relative 0 T100\r\n\r\n", "HD\r\n")
	c.Clock.SetWall(time.Unix(transcript.StartTime+5000, 0))
	c.Advance(time.Second)
	c.expect(fmt.Sprintf("ms dated 0 T%d\r\n\r\nmg relative t\r\nmg dated t\r\n", transcript.StartTime+5021), "HD\r\nHD t99\r\nHD t20\r\n")
	c.expect("ms far 0 T9223372036854775807\r\n\r\nmg far\r\n", "HD\r\nHD\r\n")
}

func TestFlushCanBeDisabled(t *testing.T) {
	c := dial(t, Options{DisableFlush: true})
	c.expect(setRequest("k", "v")+"flush_all\r\nmg k\r\n", "STORED\r\nCLIENT_ERROR flush_all not allowed\r\nHD\r\n")
}

func TestFullStoreThatMayNotEvict(t *testing.T) {
	c := dial(t, Options{})
	c.Engine.SetPolicy(engine.EvictNothing)
	value := strings.Repeat("v", 100_000)
	c.expect("cache_memlimit 8\r\n"+setRequest("n", "1")+setRequest("old", "x"), "OK\r\nSTORED\r\nSTORED\r\n")
	stored := 0
	for stored < 100 && c.ask(setRequest(fmt.Sprint("k", stored), value)) == "STORED\r\n" {
		stored++
	}
	if stored < 70 || stored > 83 {
		t.Errorf("8 MiB took %d values of 100 kB", stored)
	}
	c.expect(setRequest("old", value)+"mg old\r\nmg k0 s\r\nincr n 1\r\n",
		"SERVER_ERROR out of memory storing object\r\nEN\r\nHD s100000\r\n2\r\n")
}

func TestLargeValuesKeepTheirBytes(t *testing.T) {
	c := dial(t, Options{})
	value := strings.Repeat("0123456789", DefaultMaxItemSize/10)
	c.expect(setRequest("k", value)+"prepend k 0 0 3\r\n<<<\r\nappend k 0 0 3\r\n>>>\r\n", strings.Repeat("STORED\r\n", 3))
	hit := fmt.Sprintf("VALUE k 0 %d\r\n<<<%s>>>\r\n", DefaultMaxItemSize, value)
	c.expect("get k k\r\ngat -1 k k\r\n", hit+hit+"END\r\n"+hit+"END\r\n")
}

func TestDeclaredLengthsReserveNothing(t *testing.T) {
	c := dial(t, Options{})
	binarySet := []byte(packet(0x01, 0, strings.Repeat("\x00", 8), "k", ""))
	binary.BigEndian.PutUint32(binarySet[8:], 1_000_000)
	for _, header := range []string{"set k 0 0 1000000\r\n", "ms k 1000000\r\n", "set k 0 0 2000000000\r\n" + strings.Repeat("x", 3<<20), string(binarySet)} {
		c.another().ask(header)
	}
	if held := c.Hub.Held(); held > 1<<10 {
		t.Errorf("clients hold %d bytes", held)
	}
}

func TestGetLineHasALimit(t *testing.T) {
	c := dial(t, Options{})
	keys := strings.Repeat(" 0123456789abcde", maxKeyList/16-1)
	c.expect("get"+keys+"\r\n", "END\r\n")
	c.expect("get"+keys+" 0123456789abcde", "CLIENT_ERROR line too long\r\n")
	if !c.Closed() || c.another().stats("")["lines_too_long"] != "1" {
		t.Error("an endless line was not closed and counted")
	}
}

func TestSlowReaderHoldsLittleOfAHugeReply(t *testing.T) {
	c := dial(t, Options{})
	value := strings.Repeat("v", 300_000)
	c.expect(setRequest("big", value), "STORED\r\n")
	c.Window = 100_000
	c.Send([]byte("gets none\r\nget" + strings.Repeat(" big", 100) + "\r\nmn\r\n"))
	var got []byte
	for part := c.Receive(); len(part) > 0; part = c.Receive() {
		if got = append(got, part...); c.Hub.Held() > 1<<20 {
			t.Fatalf("the client holds %d bytes", c.Hub.Held())
		}
	}
	if want := "END\r\n" + strings.Repeat("VALUE big 0 300000\r\n"+value+"\r\n", 100) + "END\r\nMN\r\n"; string(got) != want {
		t.Errorf("got %d bytes, want %d", len(got), len(want))
	}
}

// A parser that searched a pending line from its start would find the newline
// planted in the part that it has seen.
func TestPendingLineIsSearchedOnce(t *testing.T) {
	var (
		p       parser
		r       request
		decoded keyBuffer
	)
	lim := limits{value: DefaultMaxItemSize, keyList: maxKeyList}
	line := []byte("get" + strings.Repeat(" key", 10_000))
	p.next(line[:len(line)-1], &r, &decoded, lim)
	line[100] = '\n'
	if p.next(line, &r, &decoded, lim) {
		t.Error("the line was searched again")
	}
}

func TestKeyspaceWalksGoInSteps(t *testing.T) {
	const count = 10_000
	c := dial(t, Options{})
	c.fill("keep:", count)
	c.fill("drop:", count)
	for _, walk := range []struct {
		request string
		lines   int
	}{
		{"lru_crawler metadump all", 2 * count}, {"lru_crawler mgdump hash", 2 * count}, {"stats cachedump 1 15000", 15_000},
		{"delete_prefix drop:", 0}, {"stats cachedump 1 0", count},
	} {
		// A task that posts itself again runs once between turns.
		turns, done := 0, false
		var countTurn func()
		countTurn = func() {
			if turns++; !done {
				done = c.Conn.Held() == 0 // "mn" waits in the input until the walk ends
				c.Loop.Worker.Post(countTurn)
			}
		}
		c.Loop.Worker.Post(countTurn)
		lines := strings.Split(c.ask(walk.request+"\r\nmn\r\n"), "\n")
		distinct := make(map[string]bool)
		for _, line := range lines {
			distinct[line] = true
		}
		if len(distinct) != walk.lines+3 || len(lines) != len(distinct) || lines[len(lines)-2] != "MN\r" || turns < 8 {
			t.Errorf("%s: %d lines, %d distinct, in %d turns", walk.request, len(lines), len(distinct), turns)
		}
	}
}

func TestRemovedUserIsDisconnected(t *testing.T) {
	c := dial(t, Options{})
	c.expect(setRequest("auth", "app pw")+"mg secret\r\n", "STORED\r\nCLIENT_ERROR permission denied\r\n")
	if entries := c.front.authority.Log.Entries(1); len(entries) != 1 || entries[0].Object != "secret" {
		t.Errorf("ACL log: %+v", entries)
	}
	if _, err := c.front.authority.DeleteUsers("app"); err != nil {
		t.Fatal(err)
	}
	if c.expect("mg app:1\r\n", ""); !c.Closed() {
		t.Error("the connection is still open")
	}
}

func TestPauseHoldsBackWrites(t *testing.T) {
	writer := dial(t, Options{})
	reader := writer.another()
	writer.Hub.Pause(wire.PauseWrites, time.Hour)
	writer.expect(setRequest("k", "v")+"mg k v\r\n", "")
	reader.expect("get k\r\n", "END\r\n")
	writer.Hub.Unpause()
	writer.expect("", "STORED\r\nVA 1\r\nv\r\n")
}
