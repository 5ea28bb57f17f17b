package aggregate

import (
	"strings"
	"testing"
)

// The histograms and doubles are those that Hadoop 3.4.2's classes print.
func TestReports(t *testing.T) {
	for _, c := range []struct{ kind, values, want string }{
		{"LongValueSum", "2,+5,-1", "6"},
		{"LongValueMax", "-7,-3", "-3"},
		{"LongValueMin", "7,3", "3"},
		{"DoubleValueSum", "0.5, 0.5 ", "1.0"},
		{"DoubleValueSum", "9999999", "9999999.0"},
		{"DoubleValueSum", "1e7", "1.0E7"},
		{"DoubleValueSum", "0.001", "0.001"},
		{"DoubleValueSum", "0.0001234", "1.234E-4"},
		{"DoubleValueSum", "123456789.125", "1.23456789125E8"},
		{"DoubleValueSum", "-0.0", "0.0"},
		{"DoubleValueSum", "Infinity", "Infinity"},
		{"StringValueMax", "b,c,a", "c"},
		{"StringValueMin", "b,,a", ""},
		{"UniqValueCount", "a,b,a", "2"},
		{"ValueHistogram", "a,b\t3", "2\t1\t3\t3\t2.0\t1.0"},
		{"ValueHistogram", "a,b\t3,a,c\t7,d\t1,x\ty\t2", "5\t1\t2\t7\t3.0\t2.0976176963403033"},
	} {
		aggregator, id, err := For([]byte(c.kind + ":a:b"))
		if err != nil || string(id) != "a:b" {
			t.Fatalf("%s: id %q, error %v", c.kind, id, err)
		}
		for value := range strings.SplitSeq(c.values, ",") {
			if err := aggregator.Add([]byte(value)); err != nil {
				t.Fatal(err)
			}
		}
		if got := aggregator.Report(); got != c.want {
			t.Errorf("%s of %q is %q, want %q", c.kind, c.values, got, c.want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, key := range []string{"LongValueSum", "Sum:x"} {
		if _, _, err := For([]byte(key)); err == nil {
			t.Errorf("the key %q was accepted", key)
		}
	}
	for _, kind := range []string{"LongValueSum", "DoubleValueSum", "ValueHistogram"} {
		if err := kinds[kind]().Add([]byte("a\tmany")); err == nil || !strings.Contains(err.Error(), "many") {
			t.Errorf("%s: error %v", kind, err)
		}
	}
}
