package jobs_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/raftmr/raftmr/mr"
	"github.com/raftmr/raftmr/mr/jobs"
	"github.com/raftmr/raftmr/mr/mrtest"
)

const benchmarkBytes = 64 << 20

// benchmark times a whole job on one core, with the writing of its input.
func benchmark(b *testing.B, name, text string, options mr.Options) {
	job, _ := jobs.Lookup(name)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		mrtest.Run(b, job, mrtest.Config{Files: map[string]string{"input": text}, Reducers: 2, Options: options})
	}
}

func lines(line func(i int) string) string {
	var text strings.Builder
	for i := 0; text.Len() < benchmarkBytes; i++ {
		text.WriteString(line(i) + "\n")
	}
	return text.String()
}

func BenchmarkWordCount(b *testing.B) {
	for name, alphabet := range map[string]string{"latin": latin, "cyrillic": cyrillic} {
		b.Run(name, func(b *testing.B) {
			benchmark(b, "wordcount", zipfText(benchmarkBytes, 500_000, alphabet), mr.Options{})
		})
	}
}

func BenchmarkIndex(b *testing.B) {
	benchmark(b, "index", zipfText(benchmarkBytes, 500_000, latin), mr.Options{})
}

func BenchmarkGrep(b *testing.B) {
	text := zipfText(benchmarkBytes, 500_000, latin)
	for _, expression := range []string{"Needle", "haystack", "(?i)haystack", "needle|haystack", `\d{4}`} {
		b.Run(expression, func(b *testing.B) { benchmark(b, "grep", text, pattern(expression)) })
	}
}

func BenchmarkSort(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	for name, line := range map[string]func(int) string{
		"random":        func(int) string { return fmt.Sprintf("%016x%83d", random.Uint64(), 0) },
		"sorted":        func(i int) string { return fmt.Sprintf("%016d%83d", i, 0) },
		"shared prefix": func(int) string { return fmt.Sprintf("%99d", random.Uint32()) },
		"one key":       func(int) string { return strings.Repeat("x", 99) },
	} {
		b.Run(name, func(b *testing.B) { benchmark(b, "sort", lines(line), mr.Options{}) })
	}
	b.Run("spilling", func(b *testing.B) {
		text := lines(func(int) string { return fmt.Sprintf("%016x%83d", random.Uint64(), 0) })
		benchmark(b, "sort", text, mr.Options{MemoryBytes: 4 << 20})
	})
}
