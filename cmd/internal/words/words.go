// Package words writes amounts, and shortens text, the one way that raftmr shows them to people.
package words

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// Bytes gives a size in the units that flags take, such as "64 MiB".
func Bytes(n int64) string { return humanize.IBytes(uint64(max(0, n))) }

// Count gives a number with its noun, such as "1 map" or "1,200 maps".
func Count[N ~int | ~int64 | ~uint32](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

// Jobs names jobs by their ids, as in "job a" or "jobs a, b and c".
func Jobs(ids []string) string {
	return english.PluralWord(len(ids), "job", "") + " " + english.WordSeries(ids, "and")
}

// Duration keeps about three digits: "48ms", "3.2s", "4m05s", "2h10m".
func Duration(d time.Duration) string {
	switch seconds := int(d.Seconds()); {
	case d < time.Second:
		return fmt.Sprintf("%dms", max(0, d.Milliseconds()))
	case d < time.Minute:
		return fmt.Sprintf("%.1fs", d.Truncate(time.Second/10).Seconds())
	case d < time.Hour:
		return fmt.Sprintf("%dm%02ds", seconds/60, seconds%60)
	default:
		return fmt.Sprintf("%dh%02dm", seconds/3600, seconds/60%60)
	}
}

// Millis is Duration for the wire's milliseconds.
func Millis(ms int64) string { return Duration(time.Duration(ms) * time.Millisecond) }

// Clip shortens text to its first line, and that to width characters.
func Clip(text string, width int) string {
	line, _, more := strings.Cut(text, "\n")
	if runes := []rune(line); more || len(runes) > width {
		return string(runes[:min(len(runes), width-1)]) + "…"
	}
	return line
}

const tracebackStart = "Traceback (most recent call last):"

// exception matches a Python traceback, up to the line that names its exception.
var exception = regexp.MustCompile(regexp.QuoteMeta(tracebackStart) + `\n(?: .*\n)*(\S.*)`)

// Cause returns the one line of a failure's message that best says why it failed.
// That is a Python pipeline's exception, the start of a Go program's crash, or the
// end of what a program wrote to stderr before it exited. Otherwise it is the first line.
func Cause(message string) string {
	text, stderr, _ := strings.Cut(strings.TrimSpace(message), "\nstderr:\n")
	first, _, _ := strings.Cut(text, "\n")
	lines := strings.Split(stderr, "\n")
	switch raised := exception.FindAllStringSubmatch(text, -1); {
	case raised != nil:
		return raised[len(raised)-1][1]
	case strings.Contains(stderr, "\ngoroutine "):
		return lines[0]
	case stderr != "" && strings.Contains(first, "exit status"):
		return strings.TrimSpace(lines[len(lines)-1])
	default:
		return first
	}
}

// Gist is a failure's message in one line: what failed, and then its Cause.
func Gist(message string) string {
	const width = 120
	first, _, _ := strings.Cut(strings.TrimSpace(message), "\n")
	cause := Cause(message)
	if cause == first || first == tracebackStart {
		return Clip(cause, 2*width)
	}
	return strings.TrimSuffix(Clip(first, width), "…") + "… " + Clip(cause, width)
}
