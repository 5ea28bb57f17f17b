//go:build ignore

// A classic job that behaves as $BEHAVIOUR says, and keeps its evidence in the
// folder $EVIDENCE. Each word's result is the list of its files.
package main

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"6.824/mr"
)

var calls atomic.Int32

func Map(filename, contents string) []mr.KeyValue {
	behave("map", filepath.Base(filename))
	var pairs []mr.KeyValue
	for word := range strings.FieldsSeq(contents) {
		pairs = append(pairs, mr.KeyValue{Key: word, Value: filename})
	}
	return pairs
}

func Reduce(word string, files []string) string {
	behave("reduce", word)
	return strings.Join(files, ",")
}

func behave(phase, subject string) {
	if calls.Add(1) > 1 {
		panic("two calls at once in one process")
	}
	defer calls.Add(-1)
	earlier := started(phase + "-" + subject + "-")
	evidence, err := os.CreateTemp(os.Getenv("EVIDENCE"), phase+"-"+subject+"-")
	if err != nil {
		panic(err)
	}
	evidence.Close()

	switch behaviour := os.Getenv("BEHAVIOUR"); {
	case behaviour == "meet in "+phase:
		// The first call returns only if a second begins beside it.
		for started(phase) < 2 {
			time.Sleep(5 * time.Millisecond)
		}
	case behaviour == "slow maps" && phase == "map" && subject == "a":
		time.Sleep(5 * time.Second)
	case behaviour == "slow maps" && phase == "map":
		time.Sleep(2 * time.Second)
	case behaviour == "slow reduce" && phase == "reduce" && subject == "two":
		time.Sleep(time.Second)
	case behaviour == "crash" && subject == "a" && earlier < 5:
		os.Exit(1)
	case behaviour == "crash" && subject == "two" && earlier == 0:
		time.Sleep(time.Hour)
	case behaviour == "crash" && rand.N(3) == 0:
		time.Sleep(rand.N(100 * time.Millisecond))
		os.Exit(rand.N(2))
	}
}

func started(prefix string) int {
	names, _ := filepath.Glob(filepath.Join(os.Getenv("EVIDENCE"), prefix+"*"))
	return len(names)
}
