package slot

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestOfMatchesRedis(t *testing.T) {
	// Each answer is Redis's to CLUSTER KEYSLOT.
	for key, want := range map[string]Slot{
		"": 0, "foo": 12182, "bar": 5061, "123456789": 0x31c3, "somekey": 11058, "foo{hash_tag}": 2515,
	} {
		if got := Of([]byte(key)); got != want {
			t.Errorf("Of(%q) = %d, want %d", key, got, want)
		}
	}
}

func TestTag(t *testing.T) {
	for key, want := range map[string]string{
		"{user}.name": "user", "a{}{b}": "a{}{b}", "a{{b}}c": "{b", "a{b}{c}": "b", "a{b": "a{b", "}a{": "}a{",
	} {
		if got := string(tag([]byte(key))); got != want {
			t.Errorf("tag(%q) = %q, want %q", key, got, want)
		}
	}
}

func TestATagCountsWhereverItIs(t *testing.T) {
	for before := range 20 {
		for after := range 20 {
			key := strings.Repeat("z", before) + "{foo}" + strings.Repeat("|", after)
			if got := Of([]byte(key)); got != 12182 {
				t.Errorf("Of(%q) = %d", key, got)
			}
		}
	}
}

func TestCRCMatchesBitwiseDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var data []byte
	var want uint16
	for range 300 {
		b := byte(random.Uint32())
		data = append(data, b)
		want ^= uint16(b) << 8
		for range 8 {
			if want&0x8000 != 0 {
				want = want<<1 ^ 0x1021
			} else {
				want <<= 1
			}
		}
		if got, _ := crc16(data, false); got != want {
			t.Fatalf("crc16 of %d bytes = %#x, want %#x", len(data), got, want)
		}
	}
}

func TestSetText(t *testing.T) {
	const text = "0-64 66 16000-16383"
	var s Set
	if err := s.UnmarshalText([]byte(text)); err != nil {
		t.Fatal(err)
	}
	if s.String() != text || s.Len() != 450 || !s.Has(64) || s.Has(65) {
		t.Errorf("read %q as %q, with %d slots", text, s, s.Len())
	}
	rest := Every().Minus(s)
	if rest.String() != "65 67-15999" || rest.Union(s) != Every() || !rest.Intersect(s).Empty() {
		t.Errorf("the complement is %q", rest)
	}
	for _, bad := range []string{"16384", "5-4", "-1", "a", "1-"} {
		if s.UnmarshalText([]byte(bad)) == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func BenchmarkOf(b *testing.B) {
	key := []byte("session:0123456789ab")
	for b.Loop() {
		Of(key)
	}
}
