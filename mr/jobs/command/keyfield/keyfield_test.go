package keyfield

import (
	"bytes"
	"cmp"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/raftmr/raftmr/internal/property"
)

func mustParse(t rapid.TB, options, separator string) *Spec {
	t.Helper()
	spec, _, err := Parse(options, separator)
	if err != nil {
		t.Fatal(err)
	}
	return spec
}

func compare(spec *Spec, a, b string) int {
	return bytes.Compare(spec.AppendOrder(nil, []byte(a)), spec.AppendOrder(nil, []byte(b)))
}

func TestOrder(t *testing.T) {
	for _, c := range []struct {
		options   string
		ascending []string
	}{
		{"-k2,2nr", []string{"b.10", "a.9", "c.-1", "missing"}},
		{"-k2,2", []string{"missing", "z.", "z..x", "b.10", "a.9"}},
		{"-k1,1 -k2,2n", []string{"a.9", "a.10", "b.1"}},
		{"-k 1.2,1.3 -r", []string{"azz", "zza", "zaaz"}},
		{"-k1,1r -k2,2 -n", []string{"9.2", "9.10", "10.1"}},
		{"-n", []string{"-10", "-9.5", "-9", "-.5", "word", "0.05", ".5", "1e9", "2", "010", strings.Repeat("9", 254), strings.Repeat("1", 300)}},
		{"-rn", []string{"10", "9"}},
		{"-k1", []string{"a", "a\x00", "a\x01", "a\x02"}},
	} {
		spec := mustParse(t, c.options, ".")
		if !slices.IsSortedFunc(c.ascending, func(a, b string) int { return compare(spec, a, b) }) {
			t.Errorf("%s does not put %q in that order", c.options, c.ascending)
		}
	}
}

func TestParseReportsWhatItCannotUse(t *testing.T) {
	for _, options := range []string{"-k0", "-k1.0", "-kx", "-k1,", "-k1,2b", "-k99999999999999999999"} {
		if _, _, err := Parse(options, "\t"); err == nil || !strings.Contains(err.Error(), options) {
			t.Errorf("%s: error %v", options, err)
		}
	}
	if _, ignored, _ := Parse("-rn -k1 -t,", "\t"); !slices.Equal(ignored, []string{"-rn", "-t,"}) {
		t.Errorf("ignored %q", ignored)
	}
}

// The partitions are those that Hadoop 3.4.2's classes give, of 1,000,003.
func TestHashesAreHadoops(t *testing.T) {
	for _, c := range []struct {
		options, key     string
		byFields, byText int
	}{
		{"-k1,1", "eu\tb", 3248, 45214},
		{"-k2,2 -k1.2,1", "left\tright\tmore", 407618, 881615},
		{"-k3,3", "a\tb", 0, 123385},
		{"-k1,2", "naïve\t日本語\tx", 842418, 30071},
		{"", "naïve 😀", 303625, 581569},
		{"-k1", "caf\xe9 \xe2\x82 \xed\xa0\x80", 619381, 894201},
		{"-k1,1", "", 0, 1},
	} {
		byFields, byText := mustParse(t, c.options, "\t").Hash([]byte(c.key))%1_000_003, TextHash([]byte(c.key))%1_000_003
		if byFields != c.byFields || byText != c.byText {
			t.Errorf("%q %q: partitions %d and %d, want %d and %d", c.options, c.key, byFields, byText, c.byFields, c.byText)
		}
	}
}

var numberPattern = regexp.MustCompile(`^-?\d*(\.\d*)?`)

// plainCompare is the order written the obvious way.
func plainCompare(r fieldRange, separator, a, b string) int {
	pick := func(key string) (string, bool) {
		fields := strings.SplitAfter(key, separator)
		before := func(field int) int { return len(strings.Join(fields[:field-1], "")) }
		if r.from.field > len(fields) || before(r.from.field)+r.from.char > len(key) {
			return "", false
		}
		end := len(key)
		if r.to.field > 0 && r.to.field <= len(fields) {
			end = before(r.to.field) + cmp.Or(r.to.char, len(strings.TrimSuffix(fields[r.to.field-1], separator)))
		}
		start := before(r.from.field) + r.from.char - 1
		return key[start:max(start, min(end, len(key)))], true
	}
	number := func(text string) *big.Rat {
		if n, ok := new(big.Rat).SetString(numberPattern.FindString(text)); ok {
			return n
		}
		return new(big.Rat)
	}
	if r.reverse {
		a, b = b, a
	}
	x, hasX := pick(a)
	y, hasY := pick(b)
	switch {
	case hasX != hasY && hasY:
		return -1
	case hasX != hasY:
		return 1
	case r.numeric:
		return number(x).Cmp(number(y))
	}
	return strings.Compare(x, y)
}

func TestEncodingAgreesWithAPlainComparator(t *testing.T) {
	option := rapid.StringMatching(`-k[1-3](\.[1-3])?n?r?(,[1-3](\.[0-3])?)?`)
	field := rapid.OneOf(rapid.StringMatching(`-?[019]{0,3}(\.[019]{0,3})?`), rapid.StringMatching(`[\x00-\x02aé-]{0,3}`))
	property.Check(t, func(t *rapid.T) {
		separator := rapid.SampledFrom([]string{"\t", ".", "<>"}).Draw(t, "separator")
		spec := mustParse(t, strings.Join(rapid.SliceOfN(option, 1, 3).Draw(t, "options"), " "), separator)
		key := rapid.Map(rapid.SliceOfN(field, 0, 4), func(fields []string) string { return strings.Join(fields, separator) })
		keys := rapid.SliceOfN(key, 10, 20).Draw(t, "keys")
		for _, a := range keys {
			for _, b := range keys {
				want := 0
				for _, r := range spec.ranges {
					want = cmp.Or(want, plainCompare(r, separator, a, b))
				}
				x, y := spec.AppendOrder(nil, []byte(a)), spec.AppendOrder(nil, []byte(b))
				if got := bytes.Compare(x, y); got != want || got != 0 && bytes.HasPrefix(x, y) {
					t.Fatalf("%q against %q: %d, want %d; encoded as %x and %x", a, b, got, want, x, y)
				}
			}
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, options := range []string{"", "-k", "-k1,1 -k2,2nr", "-k 2.3n,4.5r -nr", "-k3,1", "-k999999999.999999999,0", "-k1.,"} {
		f.Add(options, "\t", "a\t-1.50\t\xff", "a\t2")
	}
	f.Fuzz(func(t *testing.T, options, separator, a, b string) {
		spec, _, err := Parse(options, separator)
		if err != nil || len(spec.ranges) == 0 {
			return
		}
		want := 0
		for _, r := range spec.ranges {
			want = cmp.Or(want, plainCompare(r, separator, a, b))
		}
		if got := compare(spec, a, b); got != want || spec.Hash([]byte(a)) < 0 {
			t.Fatalf("order %d, want %d; hash %d", got, want, spec.Hash([]byte(a)))
		}
	})
}
