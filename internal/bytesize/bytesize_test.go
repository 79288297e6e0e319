package bytesize

import "testing"

func TestParse(t *testing.T) {
	for text, want := range map[string]Size{"0": 0, "100": 100, "1k": 1000, "256mb": 256 << 20, "2G": 2e9, "2GiB": 2 << 30} {
		if got, err := Parse(text); got != want || err != nil {
			t.Errorf("Parse(%q) = %d, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "mb", "-1", "+1", "1.5gb", "1 mb", "1bm", "1x", "9999999999999gb"} {
		if got, err := Parse(text); err == nil {
			t.Errorf("Parse(%q) = %d", text, got)
		}
	}
}

func TestString(t *testing.T) {
	for size, want := range map[Size]string{0: "0B", 1023: "1023B", 1536: "1.50K", 64 << 20: "64.00M", 1 << 62: "4.00E"} {
		if got := size.String(); got != want {
			t.Errorf("%d is %s", size, got)
		}
	}
}
