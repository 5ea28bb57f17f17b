package jobs_test

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/raftmr/raftmr/internal/property"
	"github.com/raftmr/raftmr/mr/jobs"
	"github.com/raftmr/raftmr/mr/mrtest"
)

func TestGrepAgreesWithMatchingEveryRecord(t *testing.T) {
	atoms := []string{"a", "b", "ab", "K", "(?i)", "(?i:kab)", "|", "(a|bb)", "b*", "(ab)+", "a?", "(ba){2}", "(ba){0,1}", "^", "$", ".", `\n`, `\r`, ";", `\x{FFFD}`, `\b`, `\B`, "(?m)", "(?s)", `[^a]`, `\pL\pL`}
	pieces := []string{"a", "b", "A", "k", "\u212a", "\xff", "\n", "\r\n", ";", strings.Repeat("a", 40)}
	property.Check(t, func(r *rapid.T) {
		expression := strings.Join(rapid.SliceOfN(rapid.SampledFrom(atoms), 0, 4).Draw(r, "pattern"), "")
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 20, 200).Draw(r, "text"), "")
		options := pattern(expression)
		options.Delimiter = rapid.SampledFrom([]string{"", ";"}).Draw(r, "delimiter")
		records := regexp.MustCompile("\r?\n").Split(text, -1)
		if options.Delimiter != "" {
			records = strings.Split(text, options.Delimiter)
		}
		want, matcher := "", regexp.MustCompile(expression)
		for i, record := range records {
			if matcher.MatchString(record) && (record != "" || i < len(records)-1) {
				want += record + "\n"
			}
		}
		if got := mrtest.Run(t, jobs.Grep(), mrtest.Config{Files: map[string]string{"a": text}, Options: options}).Text(); got != want {
			r.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestGrepWithMoreStatesThanItKeeps(t *testing.T) {
	const expression = "a[ab]{15}$"
	random, matcher := rand.New(rand.NewPCG(1, 2)), regexp.MustCompile(expression)
	var text, want strings.Builder
	for range 500 {
		line := make([]byte, 60)
		for i := range line {
			line[i] = "ab"[random.IntN(2)]
		}
		text.WriteString(string(line) + "\n")
		if matcher.Match(line) {
			want.WriteString(string(line) + "\n")
		}
	}
	if mrtest.Run(t, jobs.Grep(), mrtest.Config{Files: map[string]string{"a": text.String()}, Options: pattern(expression)}).Text() != want.String() {
		t.Error("grep disagrees with package regexp")
	}
}
