//go:build ignore

// A classic job that gives each word the number and names of its files.
//
//	raftmr run examples/classic/indexer.go --input books --output index
package main

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"6.5840/mr"
)

func Map(filename, contents string) []mr.KeyValue {
	var pairs []mr.KeyValue
	seen := map[string]bool{}
	for word := range strings.FieldsFuncSeq(contents, func(r rune) bool { return !unicode.IsLetter(r) }) {
		if !seen[word] {
			seen[word] = true
			pairs = append(pairs, mr.KeyValue{Key: word, Value: filename})
		}
	}
	return pairs
}

func Reduce(word string, files []string) string {
	slices.Sort(files)
	return fmt.Sprint(len(files), " ", strings.Join(files, ","))
}
