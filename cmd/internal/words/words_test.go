package words

import (
	"testing"
	"time"
)

func TestAmounts(t *testing.T) {
	for want, got := range map[string]string{
		"0ms":              Millis(-5),
		"999ms":            Millis(999),
		"1.0s":             Millis(1000),
		"59.9s":            Millis(59_999),
		"1m00s":            Duration(time.Minute),
		"59m59s":           Duration(time.Hour - time.Millisecond),
		"26h05m":           Duration(26*time.Hour + 5*time.Minute),
		"1 map":            Count(1, "map"),
		"0 maps":           Count(0, "map"),
		"1,200 maps":       Count(uint32(1200), "map"),
		"naïve":            Clip("naïve", 5),
		"naï…":             Clip("naïve", 4),
		"exit 1… KeyError": Gist("exit 1\nstderr:\n  KeyError\n"),
		"64 MiB":           Bytes(64 << 20),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
