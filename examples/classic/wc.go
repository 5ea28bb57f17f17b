//go:build ignore

// A classic job that counts words.
//
//	raftmr run examples/classic/wc.go --input books --output counts
package main

import (
	"strconv"
	"strings"
	"unicode"

	"6.5840/mr"
)

func Map(filename, contents string) []mr.KeyValue {
	var pairs []mr.KeyValue
	for _, word := range strings.FieldsFunc(contents, func(r rune) bool { return !unicode.IsLetter(r) }) {
		pairs = append(pairs, mr.KeyValue{Key: word, Value: "1"})
	}
	return pairs
}

func Reduce(word string, ones []string) string { return strconv.Itoa(len(ones)) }
