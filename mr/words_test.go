package mr_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/raftmr/raftmr/internal/property"
	"github.com/raftmr/raftmr/mr"
)

var wordPattern = regexp.MustCompile(`\pL[\pL\pM]*`)

func checkWords(fatalf func(string, ...any), text string) {
	var got []string
	for word := range mr.Words([]byte(text)) {
		got = append(got, string(word))
	}
	if want := wordPattern.FindAllString(text, -1); !slices.Equal(got, want) {
		fatalf("words of %q: got %q, want %q", text, got, want)
	}
}

func TestWordsAreRunsOfLettersWithTheirMarks(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"a", "Z", " ", "a b ", "@[`{", "é", "\u0301", "猫", "𐐷", "😀", "—", "\xff", "\xe7\x8c", "\x80", "1", strings.Repeat("x", 63)})
	property.Check(t, func(r *rapid.T) {
		text := strings.Join(rapid.SliceOfN(pieces, 0, 400).Draw(r, "text"), "")
		for shift := range 64 {
			checkWords(r.Fatalf, strings.Repeat("a ", 150)[shift:]+text)
		}
	})
}

func FuzzWords(f *testing.F) {
	for _, text := range []string{"", "a", strings.Repeat("a", 64), strings.Repeat("ж", 96), "❤\ufe0f हिन्दी", strings.Repeat("a ", 500)} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) { checkWords(t.Fatalf, text) })
}
