// Package report writes jobs and clusters for people, and as JSON for scripts.
//
// Whatever came from a user or a worker passes through Text or Line on its way
// to a terminal. A job's staging folder is never shown: its name is a secret.
package report

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Text makes users' text safe for a terminal. Line breaks and tabs stay; other
// control characters, those that reorder text, and bytes that aren't UTF-8 are
// written as escapes.
func Text(text string) string {
	var safe strings.Builder
	for text = strings.ReplaceAll(text, "\r\n", "\n"); text != ""; {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&safe, `\x%02x`, text[0])
		case steersTerminal(r):
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		default:
			safe.WriteString(text[:size])
		}
		text = text[size:]
	}
	return safe.String()
}

func steersTerminal(r rune) bool {
	return r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

var oneLine = strings.NewReplacer("\n", `\n`, "\t", `\t`)

// Line is Text for something that must not start a line or a column of its own.
func Line(text string) string { return oneLine.Replace(Text(text)) }
