package words

import (
	"testing"
	"time"
)

func TestAmounts(t *testing.T) {
	for want, got := range map[string]string{
		"0ms":        Millis(-5),
		"999ms":      Millis(999),
		"1.0s":       Millis(1000),
		"59.9s":      Millis(59_999),
		"1m00s":      Duration(time.Minute),
		"59m59s":     Duration(time.Hour - time.Millisecond),
		"26h05m":     Duration(26*time.Hour + 5*time.Minute),
		"1 map":      Count(1, "map"),
		"0 maps":     Count(0, "map"),
		"1,200 maps": Count(uint32(1200), "map"),
		"naïve":      Clip("naïve", 5),
		"naï…":       Clip("naïve", 4),
		"64 MiB":     Bytes(64 << 20),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAFailuresGistHasItsCauseAndNoChatter(t *testing.T) {
	const traceback = "Traceback (most recent call last):\n  File \"a.py\", line 6\n    r[0]\n    ~^^^\n"
	for message, want := range map[string]string{
		"exit status 1\nstderr:\nchatter\n  KeyError\n":                                    "exit status 1… KeyError",
		"exit status 2\nstderr:\npanic: boom\n\ngoroutine 1:\nmain.go:3":                   "exit status 2… panic: boom",
		"no price in record 7\ninput: a.csv\nstderr:\nchatter":                             "no price in record 7",
		traceback + "KeyError: 0\n(in map at a.py:6)\nstderr:\nchatter":                    "KeyError: 0",
		traceback + "KeyError: 0\n\nDuring handling of it:\n\n" + traceback + "OSError: x": "OSError: x",
	} {
		if got := Gist(message); got != want {
			t.Errorf("%q gave %q, want %q", message, got, want)
		}
	}
}
