package snapshot

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tandemcache/tandem/store/engine"
	"github.com/tandemcache/tandem/store/id"
)

// golden is what version 1 wrote for sample. It must load for ever.
const golden = "testdata/v1.snapshot"

func goldenID() id.ID { return id.ID{0x6b, 0x36, 0xec, 0x80, 1, 2, 3, 4, 5, 6, 7, 8} }

// sample stores one item of every sort. Each has a database to itself and a
// fixed token, so that the file is the same whatever the hash seed.
func sample(t testing.TB) *fixture {
	f := open(t, 8<<20)
	soon := f.tx.Now().Add(time.Hour.Milliseconds())
	for db, write := range []func(){
		func() { f.set("k", "plain", engine.Attrs{}) },
		func() { f.set("k", "", engine.Attrs{Flags: 1<<32 - 1, Deadline: soon, Marks: allMarks}) },
		func() { f.set("k", "\x00\r\n\xff"+strings.Repeat("long", 40), engine.Attrs{}) },
		func() { f.add("k", engine.KindHash, 0, 2, engine.Never) },
		func() { f.add("k", engine.KindHash, 0, 2, soon) },
		func() { f.add("k", engine.KindList, 0, 3, engine.Never) },
		func() { f.add("k", engine.KindList, 0, 250, engine.Never) },
		func() { f.add("k", engine.KindSet, 0, 3, engine.Never) },
		func() { f.add("k", engine.KindSortedSet, 0, 3, engine.Never) },
	} {
		f.in(db, func() {
			write()
			it, _ := f.tx.Peek(f.key("k"))
			a := it.Attrs()
			a.CAS = uint64(100 + db)
			f.tx.SetAttrs(f.key("k"), a)
		})
	}
	f.RaiseCAS(1 << 52)
	f.FlushAt(soon.Add(1))
	return f
}

func readGolden(t testing.TB) []byte {
	file, err := os.ReadFile(golden)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func TestGoldenFile(t *testing.T) {
	source, file := sample(t), readGolden(t)
	if !bytes.Equal(source.save(WriteOptions{ID: goldenID()}), file) {
		t.Error("the format has changed, and needs a new version")
	}
	f := open(t, 8<<20)
	loaded, err := f.load(file)
	if want := (Loaded{goldenID(), Counts{Stored: 9}}); err != nil || loaded != want {
		t.Fatalf("Read = %+v, %v", loaded, err)
	}
	requireSame(t, f.contents(), source.contents())
	if f.CASCeiling() != 1<<52 || f.PendingFlush() != source.PendingFlush() {
		t.Errorf("ceiling %d, pending flush %d", f.CASCeiling(), f.PendingFlush())
	}
}

// varied fills many blocks, with values and collections that span several.
func varied(t testing.TB) *fixture {
	f := open(t, 64<<20)
	f.in(0, func() {
		for i := range 10_000 {
			f.set(fmt.Sprint("key", i), strings.Repeat("v", i%200), engine.Attrs{Flags: uint32(i % 3)})
		}
		f.set("", strings.Repeat("large", 300_000), engine.Attrs{})
		f.set(strings.Repeat("k", engine.MaxKeySize), "v", engine.Attrs{CAS: 1<<64 - 1})
	})
	for kind := engine.KindHash; kind <= engine.KindSortedSet; kind++ {
		f.in(15, func() { f.add(kind.String(), kind, 0, 20_000, f.tx.Now().Add(5000)) })
	}
	return f
}

func TestRoundTrip(t *testing.T) {
	source := varied(t)
	want := source.contents()
	f := open(t, 64<<20)
	stream := bytes.NewReader(append(source.save(WriteOptions{}), "after"...))
	if _, err := Read(stream, f.Engine, KeepTokens); err != nil || stream.Len() != len("after") {
		t.Fatalf("Read left %d bytes: %v", stream.Len(), err)
	}
	requireSame(t, f.contents(), want)
	if f.CASCeiling() != source.CASCeiling() {
		t.Errorf("a client's own token moved the counter to %d", f.CASCeiling())
	}
}

func TestNewTokensAreAboveTheOld(t *testing.T) {
	f := open(t, 8<<20)
	if _, err := Read(bytes.NewReader(readGolden(t)), f.Engine, NewTokens); err != nil {
		t.Fatal(err)
	}
	f.in(0, func() {
		if it, _ := f.tx.Peek(f.key("k")); it.CAS() <= 1<<52 {
			t.Errorf("token %d", it.CAS())
		}
	})
}

func TestDeadlinesCountTheTimeInBetween(t *testing.T) {
	f := open(t, 8<<20)
	f.in(1, func() { f.set("k", "older", engine.Attrs{}) })
	f.clock.Advance(2 * time.Hour)
	if loaded, err := f.load(readGolden(t)); err != nil || loaded.Counts != (Counts{Stored: 8, Expired: 1}) {
		t.Fatalf("Read = %+v, %v", loaded, err)
	}
	got := f.contents()
	if got["0/k"] != "" || got["1/k"] != "" || !strings.HasSuffix(got["4/k"], "} entry 0=value@0") {
		t.Errorf("flushed key %q, expired key %q, hash %q", got["0/k"], got["1/k"], got["4/k"])
	}
}

func TestSettingTheClockDoesNotMoveSavedDeadlines(t *testing.T) {
	source, f := sample(t), open(t, 8<<20)
	for _, each := range []*fixture{source, f} {
		each.clock.SetWall(startTime().Add(48 * time.Hour))
		each.Maintain()
	}
	file := source.save(WriteOptions{})
	if _, err := f.load(file); err != nil {
		t.Fatal(err)
	}
	requireSame(t, f.contents(), source.contents())

	unmoved := open(t, 8<<20)
	if _, err := unmoved.load(file); err != nil {
		t.Fatal(err)
	}
	got, want := unmoved.contents(), fmt.Sprint(startTime().Add(49*time.Hour).UnixMilli())
	if !strings.Contains(got["1/k"], want) || !strings.Contains(got["4/k"], want) {
		t.Errorf("want deadline %s in %q and %q", want, got["1/k"], got["4/k"])
	}
}

func TestEveryFlippedOrMissingByteIsNoticed(t *testing.T) {
	file, f := readGolden(t), open(t, 8<<20)
	want := sample(t).contents()
	for i := range file {
		damaged := slices.Clone(file)
		damaged[i] ^= 1 << (i % 8)
		if _, err := f.load(damaged); err == nil || errors.Is(err, ErrTruncated) {
			t.Fatalf("with byte %d flipped: %v", i, err)
		}
		if _, err := f.load(file[:i]); !errors.Is(err, ErrTruncated) {
			t.Fatalf("cut at byte %d: %v", i, err)
		}
	}
	requireSame(t, f.contents(), want)
}

// blocks cuts a file into its header and its blocks.
func blocks(file []byte) [][]byte {
	parts := [][]byte{file[:headerSize]}
	for rest := file[headerSize:]; len(rest) > 0; {
		size := blockHeaderSize + binary.LittleEndian.Uint32(rest)
		parts, rest = append(parts, rest[:size]), rest[size:]
	}
	return parts
}

func TestALostBlockLeavesOnlyWholeItems(t *testing.T) {
	source := varied(t)
	want := source.contents()
	var saved bytes.Buffer
	if _, err := Write(&saved, source.Engine, WriteOptions{}); err != nil {
		t.Fatal(err)
	}
	file := blocks(saved.Bytes())
	for _, lost := range []int{1, len(file) / 2, len(file) - 4, len(file) - 3} {
		f := open(t, 64<<20)
		if _, err := f.load(slices.Concat(slices.Concat(file[:lost], file[lost+1:])...)); !errors.Is(err, ErrCorrupt) {
			t.Fatalf("without block %d: %v", lost, err)
		}
		for key, got := range f.contents() {
			if got != want[key] {
				t.Fatalf("without block %d, %q is wrong", lost, key)
			}
		}
	}
}

func TestOtherFilesAreNamed(t *testing.T) {
	newer := readGolden(t)
	newer[8] = 2
	for file, want := range map[string]string{
		"REDIS0012...": "RDB", "\x1f\x8b\x08": "gzip", "key,value\n": "not a Tandem snapshot", string(newer): "version 2",
	} {
		if _, err := open(t, 8<<20).load([]byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.12q: %v, want %q", file, err, want)
		}
	}
}

func TestASmallerLimitKeepsWhatFits(t *testing.T) {
	source := varied(t)
	file, want := source.save(WriteOptions{}), source.contents()
	for _, policy := range []engine.Policy{engine.EvictAny, engine.EvictNothing} {
		f := open(t, 1<<20)
		f.SetPolicy(policy)
		loaded, err := f.load(file)
		if err != nil || loaded.Refused == 0 || loaded.Stored+loaded.Refused != int64(len(want)) || f.Used() > f.Limit() {
			t.Fatalf("Read = %+v, %v, using %d bytes", loaded, err, f.Used())
		}
		for key, got := range f.contents() {
			if got != want[key] {
				t.Fatalf("%q is wrong", key)
			}
		}
	}
}

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(p []byte) (int, error) { return w(p) }

func TestWritesDuringASaveLoseNothing(t *testing.T) {
	source := varied(t)
	want := source.contents()
	var file bytes.Buffer
	churn := 0
	_, err := Write(writerFunc(func(p []byte) (int, error) {
		source.in(0, func() { // would deadlock if the save held a lock
			for range 2000 {
				churn++
				source.set(fmt.Sprint("new", churn), "v", engine.Attrs{})
				source.tx.Delete(source.key(fmt.Sprint("new", churn/2)))
			}
		})
		return file.Write(p)
	}), source.Engine, WriteOptions{})
	f := open(t, 64<<20)
	if _, loadErr := f.load(file.Bytes()); err != nil || loadErr != nil {
		t.Fatal(err, loadErr)
	}
	got := f.contents()
	maps.DeleteFunc(got, func(key, _ string) bool { return strings.HasPrefix(key, "0/new") })
	requireSame(t, got, want)
}

func TestASaveThatCannotFinishFails(t *testing.T) {
	source := varied(t)
	if _, err := Write(writerFunc(func([]byte) (int, error) { return 0, io.ErrClosedPipe }), source.Engine, WriteOptions{}); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("with a broken writer: %v", err)
	}
	closing := writerFunc(func(p []byte) (int, error) { source.Close(); return len(p), nil })
	if _, err := Write(closing, source.Engine, WriteOptions{}); !errors.Is(err, engine.ErrClosed) {
		t.Errorf("with the store closed meanwhile: %v", err)
	}
}

// FuzzRead gives its input as a file, and again inside valid checksums, which
// the fuzzer would never get past.
func FuzzRead(f *testing.F) {
	file := readGolden(f)
	f.Add(file)
	highest, item := record{op: opCeiling, attrs: engine.Attrs{CAS: maxToken}}, record{op: opItem, key: []byte("k")}
	f.Add(item.append(highest.append(nil)))
	for records := file[headerSize+blockHeaderSize : len(file)-blockHeaderSize]; len(records) > 0; {
		f.Add(records)
		var r record
		var err error
		if records, err = r.parse(records); err != nil {
			f.Fatal(err)
		}
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		target := open(t, 4<<20)
		_, _ = target.load(input)
		_, _ = ParseDump(sealDump(slices.Clone(input), 0), target.Engine)
		if err := NewApplier(target.Engine, KeepTokens).Apply(input); err != nil && !errors.Is(err, ErrCorrupt) {
			t.Fatal(err)
		}
		want, again := target.contents(), open(t, 64<<20)
		if _, err := again.load(target.save(WriteOptions{})); err != nil {
			t.Fatal(err)
		}
		requireSame(t, again.contents(), want)
	})
}
