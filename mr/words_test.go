package mr_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/raftmr/raftmr/internal/property"
	"github.com/raftmr/raftmr/mr"
)

var wordPattern = regexp.MustCompile(`\pL[\pL\pM]*`)

func checkWords(fatalf func(string, ...any), text string) {
	var got []string
	var scanner mr.WordScanner
	for word := range scanner.Words([]byte(text)) {
		got = append(got, string(word))
	}
	if scanner.Valid() != utf8.ValidString(text) {
		fatalf("the scanner says that %q is valid: %v", text, scanner.Valid())
	}
	if want := wordPattern.FindAllString(text, -1); !slices.Equal(got, want) {
		fatalf("words of %q: got %q, want %q", text, got, want)
	}
}

func TestWordsAreRunsOfLettersWithTheirMarks(t *testing.T) {
	valid := []string{"a", "Z", " ", "a b ", "@[`{", "é", "×", "\u0301", "\u093f", "猫", "𐐷", "😀", "—", "\ufffd", "1", strings.Repeat("x", 63)}
	// Among these are overlong forms of letters, and a surrogate.
	invalid := []string{"\xff", "\xe7\x8c", "\x80", "\xd0", "\xc1\x81", "\xe0\x90\xb6", "\xed\xa0\x80"}
	property.Check(t, func(r *rapid.T) {
		pieces := rapid.SliceOfN(rapid.SampledFrom(valid), 0, 400).Draw(r, "pieces")
		for _, stray := range rapid.SliceOfN(rapid.SampledFrom(invalid), 0, 3).Draw(r, "strays") {
			pieces = slices.Insert(pieces, rapid.IntRange(0, len(pieces)).Draw(r, "place"), stray)
		}
		text := strings.Join(pieces, "")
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
