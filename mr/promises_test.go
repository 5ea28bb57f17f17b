package mr_test

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/raftmr/raftmr/internal/property"
	"github.com/raftmr/raftmr/mr"
	"github.com/raftmr/raftmr/mr/mrtest"
)

func oneFile(text string) mrtest.Config {
	return mrtest.Config{Files: map[string]string{"in.txt": text}}
}

// sequence is a hash of a list of numbers. Joining two is associative but not
// commutative, so it shows any change of order.
type sequence struct{ hash, scale uint64 }

func (a sequence) then(b sequence) sequence {
	return sequence{a.hash*b.scale + b.hash, a.scale * b.scale}
}

func single(n int64) sequence { return sequence{uint64(n), 1_000_003} }

// orderJobs all give each distinct line the sequence of its offsets, by different paths.
func orderJobs() map[string]mr.Program {
	emitOffset := func(m *mr.Mapper[sequence], line []byte) error {
		m.Emit(line, single(m.Offset()))
		return nil
	}
	encode := func(s sequence) []byte { return fmt.Appendf(nil, "%d\t%d", s.hash, s.scale) }
	decode := func(text []byte) (s sequence) {
		hash, scale, _ := strings.Cut(string(text), "\t")
		s.hash, _ = strconv.ParseUint(hash, 10, 64)
		s.scale, _ = strconv.ParseUint(scale, 10, 64)
		return s
	}
	return map[string]mr.Program{
		"table": mr.Job[sequence]{Map: emitOffset, Combine: sequence.then},
		"reduce": mr.Job[sequence]{Map: emitOffset, Reduce: func(r *mr.Reducer[sequence], key []byte) error {
			total := sequence{0, 1}
			for value := range r.Values() {
				total = total.then(value)
			}
			r.Emit(key, total)
			return nil
		}},
		"sorted run": mr.Job[[]byte]{
			Map: func(m *mr.Mapper[[]byte], line []byte) error {
				m.Emit(line, encode(single(m.Offset())))
				return nil
			},
			Combine: func(a, b []byte) []byte { return append(a[:0], encode(decode(a).then(decode(b)))...) },
		},
	}
}

func randomLines(seed uint64, count, distinct int) string {
	random := rand.New(rand.NewPCG(seed, 0))
	var text strings.Builder
	for range count {
		n := random.IntN(distinct)
		width := n % 37
		if n%1000 == 7 {
			width = 9000
		}
		fmt.Fprintf(&text, "%*d\n", width, n)
	}
	return text.String()
}

func TestValuesKeepTheirOrderWhateverTheSplitsAndTheMemory(t *testing.T) {
	property.Check(t, func(r *rapid.T) {
		text := randomLines(rapid.Uint64().Draw(r, "seed"), 500*rapid.IntRange(0, 10).Draw(r, "lines"), 1<<rapid.IntRange(0, 14).Draw(r, "log2 of keys"))
		totals, offset := map[string]sequence{}, 0
		for line := range strings.Lines(text) {
			key := strings.TrimSuffix(line, "\n")
			if _, ok := totals[key]; !ok {
				totals[key] = sequence{0, 1}
			}
			totals[key] = totals[key].then(single(int64(offset)))
			offset += len(line)
		}
		var want strings.Builder
		for _, key := range slices.Sorted(maps.Keys(totals)) {
			fmt.Fprintf(&want, "%s\t%d\t%d\n", key, totals[key].hash, totals[key].scale)
		}
		config := oneFile(text)
		config.SplitBytes = int64(1 + len(text)/rapid.IntRange(1, 6).Draw(r, "splits"))
		config.Options.MemoryBytes = 128 << 10 << rapid.IntRange(0, 4).Draw(r, "memory")
		for name, job := range orderJobs() {
			if mrtest.Run(t, job, config).Text() != want.String() {
				r.Fatalf("wrong output from the %s job", name)
			}
		}
	})
}

func TestAMapsDigestDependsOnItsInputAlone(t *testing.T) {
	text := randomLines(1, 20_000, 5000)
	for name, job := range orderJobs() {
		config := mrtest.Config{Files: map[string]string{"a": text, "b": randomLines(2, 30_000, 1e6), "c": text}, Reducers: 3, Options: mr.Options{MemoryBytes: 512 << 10}}
		tasks := mrtest.Run(t, job, config).Maps
		if !bytes.Equal(tasks[0].Digest, tasks[2].Digest) || bytes.Equal(tasks[0].Digest, tasks[1].Digest) {
			t.Errorf("%s: digests %x, %x and %x; want only the first and last equal", name, tasks[0].Digest, tasks[1].Digest, tasks[2].Digest)
		}
	}
}

func TestALongLineBetweenShortOnesStaysWhole(t *testing.T) {
	text := "a\n" + strings.Repeat("b", 10<<20) + "\nc\n"
	config := oneFile(text)
	config.SplitBytes, config.Options.MemoryBytes = 3<<20, 64<<20
	if mrtest.Run(t, identity, config).Text() != text {
		t.Error("the output differs from the input")
	}
}

var identity = mr.Job[mr.None]{Map: func(m *mr.Mapper[mr.None], line []byte) error {
	m.Emit(line, mr.None{})
	return nil
}}

func TestNothingIsAllocatedPerRecord(t *testing.T) {
	job := mr.Job[int64]{
		Map: func(m *mr.Mapper[int64], line []byte) error {
			m.Emit(line, 1)
			m.Count("lines", "all", 1)
			return nil
		},
		Combine: mr.Sum[int64],
		Reduce: func(r *mr.Reducer[int64], key []byte) error {
			for n := range r.Values() {
				r.Emit(key, n)
			}
			return nil
		},
	}
	const lines = 50_000
	config := oneFile(randomLines(1, lines, 1e6))
	if allocations := testing.AllocsPerRun(1, func() { mrtest.Run(t, job, config) }); allocations > lines/50 {
		t.Errorf("%v allocations for %d lines", allocations, lines)
	}
}
