package curve

import (
	"bufio"
	"compress/gzip"
	"flag"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"
	"unsafe"

	"github.com/tandemcache/tandem/expiry"
	"github.com/tandemcache/tandem/store/engine"
)

var traces = flag.String("traces", "", "a directory with oltp.gz, web07.gz and orm-busy.gz, for TestPublicTraces")

// cache is a real engine, a look-aside client and a curve that watches them.
type cache struct {
	*Curve
	t            testing.TB
	clock        *expiry.FakeClock
	tx           *engine.Tx
	value        []byte
	ttl          int64
	second       Second
	hits, misses int
}

func newCache(t testing.TB, limit int64, valueLen int) *cache {
	clock := expiry.NewFakeClock(time.Unix(1e9, 0))
	e, err := engine.Open(engine.Options{Limit: limit, Clock: clock, Manual: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(e.Close)
	c := &cache{Curve: New(limit), t: t, clock: clock, tx: e.NewTx(), value: make([]byte, valueLen)}
	e.SetSampler(&engine.Sampler{Threshold: math.MaxUint64, Record: c.Record})
	return c
}

func (c *cache) request(name string) {
	if err := c.tx.MakeRoom(len(c.value)); err != nil {
		c.t.Fatal(err)
	}
	k := c.tx.Engine().Key([]byte(name))
	c.tx.Lock(k)
	defer c.tx.Unlock()
	if _, ok := c.tx.Get(k); ok {
		c.hits++
		c.second.Hits++
		return
	}
	c.misses++
	c.second.Misses++
	if _, err := c.tx.Set(k, c.value, engine.Attrs{}); err != nil {
		c.t.Fatal(err)
	}
	if c.ttl != 0 {
		c.tx.SetDeadline(k, c.tx.Now().Add(c.ttl))
	}
}

func (c *cache) tick() {
	c.clock.Advance(time.Second)
	c.tx.Tick()
	c.tx.Engine().Maintain()
	stats := c.tx.Stats()
	c.second.Now, c.second.Limit, c.second.Used, c.second.ItemBytes = c.tx.Now(), stats.Limit, stats.Used, stats.Bytes
	c.Tick(c.second)
	c.second = Second{}
}

// replay spreads the requests over 50 seconds.
func (c *cache) replay(keys []string) *cache {
	for i, key := range keys {
		if c.request(key); (len(keys)-1-i)%(len(keys)/50) == 0 {
			c.tick()
		}
	}
	return c
}

func compare(t *testing.T, keys []string, limit int64, valueLen int, ttl int64) {
	replay := func(limit int64) *cache {
		c := newCache(t, limit, valueLen)
		defer c.tx.Engine().Close()
		c.ttl = ttl
		return c.replay(keys)
	}
	predictions := replay(limit).Predict()
	if len(predictions) != Sizes {
		t.Fatalf("predictions: %v", predictions)
	}
	for _, p := range predictions {
		actual := float64(replay(p.Limit).hits) / float64(len(keys))
		t.Logf("%gx: predicted %.4f, replayed %.4f", p.Factor, p.HitRatio, actual)
		if math.Abs(p.HitRatio-actual) > 0.03 {
			t.Errorf("%gx is off by over 3 points", p.Factor)
		}
	}
}

// skewed returns Zipf-like requests, among which every fifth is of a key never used again.
func skewed(requests int, keys float64) []string {
	random := rand.New(rand.NewPCG(1, 2))
	names := make([]string, requests)
	for i := range names {
		names[i] = strconv.Itoa(int(keys * math.Pow(random.Float64(), 4)))
		if i%5 == 0 {
			names[i] = "once" + strconv.Itoa(i)
		}
	}
	return names
}

func TestPredictionsMatchRealReplays(t *testing.T) {
	keys := skewed(100_000, 30_000)
	t.Run("no TTL", func(t *testing.T) { compare(t, keys, 4<<20, 1000, 0) })
	t.Run("TTL set afterwards", func(t *testing.T) { compare(t, keys, 4<<20, 1000, 5000) })
}

func TestPublicTraces(t *testing.T) {
	if *traces == "" {
		t.Skip("needs -traces")
	}
	for name, valueLen := range map[string]int{"oltp": 3000, "web07": 20_000, "orm-busy": 12_000} {
		t.Run(name, func(t *testing.T) {
			file, err := os.Open(filepath.Join(*traces, name+".gz"))
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = file.Close() })
			text, err := gzip.NewReader(file)
			if err != nil {
				t.Fatal(err)
			}
			var keys []string
			for lines := bufio.NewScanner(text); lines.Scan(); {
				keys = append(keys, lines.Text())
			}
			compare(t, keys, 64<<20, valueLen, 0)
		})
	}
}

func TestMissesAfterAFlushAreNotBlamedOnMemory(t *testing.T) {
	c := newCache(t, 2<<20, 1000)
	for range 5 {
		for i := range 4000 {
			c.request(strconv.Itoa(i))
		}
		c.tx.LockAll()
		c.tx.Flush(0)
		c.tx.Unlock()
		c.tick()
	}
	if got := c.Predict()[Sizes-1].HitRatio; got != 0 {
		t.Errorf("hit ratio %v with four times the memory", got)
	}
}

func TestTheSampleNarrowsUnderLoadAndWidensAfter(t *testing.T) {
	c := newCache(t, 2<<20, 10)
	if c.Predict() != nil {
		t.Error("a prediction from no reads")
	}
	c.allowance = 0
	for i := 0; i < 1000 && c.share() > 0.5; i++ {
		for key := range 1000 {
			c.request(strconv.Itoa(key))
		}
	}
	if c.share() > 0.5 {
		t.Fatalf("share %v under load", c.share())
	}
	for range 3 * ticksPerPeriod {
		c.tick()
	}
	if c.share() != 1 {
		t.Errorf("share %v at rest", c.share())
	}
}

func TestMemoryIsSmall(t *testing.T) {
	if size := unsafe.Sizeof(table{}) + unsafe.Sizeof(Curve{}); size > 512<<10 {
		t.Errorf("%d bytes", size)
	}
}
