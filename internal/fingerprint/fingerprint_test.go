package fingerprint_test

import (
	"reflect"
	"testing"

	"github.com/raftmr/raftmr/internal/fingerprint"
)

func TestValuesThatDifferHaveDifferentSums(t *testing.T) {
	seen := map[fingerprint.Sum][]any{}
	for _, values := range [][]any{
		{"ab", "c"}, {"a", "bc"}, {"\xff", "c"}, {"\xfe", "c"}, {[]string{"a", "b"}, []string{}}, {[]string{"a"}, []string{"b"}},
		{map[string]string{"a": "b"}}, {map[string]string{"b": "a"}}, {map[string]string{"ab": ""}},
		{(*int)(nil), 1}, {new(int), 1}, {true, false}, {false, true}, {-1, 2}, {1, 2},
	} {
		sum := fingerprint.Of(values...)
		if other, found := seen[sum]; found {
			t.Errorf("%q and %q have one sum", other, values)
		}
		seen[sum] = values
	}
}

func TestASumIgnoresWhatATripThroughGobChanges(t *testing.T) {
	forward, backward := map[int]bool{}, map[int]bool{}
	for i := range 100 {
		forward[i], backward[99-i] = true, true
	}
	if fingerprint.Of(forward, []byte{}, map[int]int{}) != fingerprint.Of(backward, []byte(nil), map[int]int(nil)) {
		t.Error("the sums differ")
	}
}

func TestAShapeChangesWithAFieldAtAnyDepth(t *testing.T) {
	var before, after reflect.Type
	{
		type node struct {
			Next []*node
			Size int32
		}
		before = reflect.TypeFor[map[string]node]()
	}
	{
		type node struct {
			Next []*node
			Size int64
		}
		after = reflect.TypeFor[map[string]node]()
	}
	if before.String() != after.String() || fingerprint.Shape(before) == fingerprint.Shape(after) {
		t.Errorf("%v and %v must have one name and two shapes", before, after)
	}
}
