package jobs

import (
	"bytes"
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

// maxLiterals bounds the passes that a prefilter makes over the input.
const maxLiterals = 16

// prefilter finds the places where a regular expression could match, by
// searching for literals of which every match has one. That is many times faster
// than running the expression.
type prefilter struct {
	literals []*literal // With none, any record could match.
	// exact is set if the expression is just its one literal.
	exact bool
}

func newPrefilter(tree *syntax.Regexp) *prefilter {
	f := &prefilter{}
	for _, text := range required(tree) {
		f.literals = append(f.literals, &literal{text: []byte(text)})
	}
	f.exact = len(f.literals) == 1 && tree.Op == syntax.OpLiteral && string(f.literals[0].text) == string(tree.Rune)
	return f
}

// required returns strings of which any match contains one, or nil if it knows none.
func required(tree *syntax.Regexp) []string {
	switch tree.Op {
	case syntax.OpLiteral:
		return spellings(tree.Rune, tree.Flags&syntax.FoldCase != 0)
	case syntax.OpCapture, syntax.OpPlus:
		return required(tree.Sub[0])
	case syntax.OpRepeat:
		if tree.Min > 0 {
			return required(tree.Sub[0])
		}
	case syntax.OpConcat:
		var best []string
		for _, part := range tree.Sub {
			if set := required(part); shortest(set) > shortest(best) {
				best = set
			}
		}
		return best
	case syntax.OpAlternate:
		var all []string
		for _, branch := range tree.Sub {
			set := required(branch)
			if all = append(all, set...); set == nil || len(all) > maxLiterals {
				return nil
			}
		}
		return all
	}
	return nil
}

// spellings returns every way to write a start of runes, as long a start as
// maxLiterals allows.
func spellings(runes []rune, anyCase bool) []string {
	all := []string{""}
	for _, r := range runes {
		// U+FFFD in a pattern also matches any byte that isn't UTF-8.
		if r == utf8.RuneError || !utf8.ValidRune(r) {
			break
		}
		cases := []rune{r}
		for other := unicode.SimpleFold(r); anyCase && other != r; other = unicode.SimpleFold(other) {
			cases = append(cases, other)
		}
		if len(all)*len(cases) > maxLiterals {
			break
		}
		var longer []string
		for _, start := range all {
			for _, c := range cases {
				longer = append(longer, start+string(c))
			}
		}
		all = longer
	}
	if all[0] == "" {
		return nil
	}
	return all
}

func shortest(set []string) int {
	if set == nil {
		return 0
	}
	return len(slices.MinFunc(set, func(a, b string) int { return len(a) - len(b) }))
}

func (f *prefilter) startBlock() {
	for _, l := range f.literals {
		l.known = false
	}
}

// find returns the first place of any literal in data, which is what is left of a block.
func (f *prefilter) find(data []byte) int {
	if len(f.literals) == 0 {
		return 0
	}
	first := -1
	for _, l := range f.literals {
		if at := l.next(data); at >= 0 && (first < 0 || at < first) {
			first = at
		}
	}
	return first
}

// provesMatch reports whether record has a literal that is the whole expression.
func (f *prefilter) provesMatch(record []byte) bool {
	return f.exact && bytes.Contains(record, f.literals[0].text)
}
