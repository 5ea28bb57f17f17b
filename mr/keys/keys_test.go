package keys_test

import (
	"bytes"
	"cmp"
	"math"
	"testing"

	"github.com/raftmr/raftmr/mr/keys"
)

type fields struct {
	text []byte
	n    int64
	x    float64
}

func (f fields) key() []byte {
	return keys.AppendFloat(keys.AppendInt(keys.AppendText(nil, f.text), f.n), f.x)
}

func (f fields) compare(g fields) int {
	return cmp.Or(bytes.Compare(f.text, g.text), cmp.Compare(f.n, g.n), cmp.Compare(f.x, g.x))
}

func TestKeysSortAsTheirFieldsAndGiveThemBack(t *testing.T) {
	var all []fields
	for _, text := range []string{"", "\x00", "\x00\x01", "\x00\xff", "a", "a\x00", "a\x01", "\xff"} {
		for _, n := range []int64{math.MinInt64, -1, 0, 256, math.MaxInt64} {
			for _, x := range []float64{math.NaN(), math.Inf(-1), -2, -1.5, math.Copysign(0, -1), 0, 1e-300, math.Inf(1)} {
				all = append(all, fields{[]byte(text), n, x})
			}
		}
	}
	for _, a := range all {
		var back fields
		var rest []byte
		back.text, rest = keys.CutText(a.key())
		back.n, rest = keys.CutInt(rest)
		back.x, rest = keys.CutFloat(rest)
		if back.compare(a) != 0 || len(rest) > 0 || !bytes.Equal(keys.FirstText(a.key()), keys.AppendText(nil, a.text)) {
			t.Fatalf("%v came back as %v", a, back)
		}
		for _, b := range all {
			if bytes.Compare(a.key(), b.key()) != a.compare(b) {
				t.Fatalf("%v and %v are out of order", a, b)
			}
		}
	}
}
