//go:build ignore

// A classic job that sorts lines.
package main

import (
	"strings"

	"6.5840/mr"
)

func Map(_, contents string) (pairs []mr.KeyValue) {
	for line := range strings.Lines(contents) {
		pairs = append(pairs, mr.KeyValue{Key: strings.TrimSuffix(line, "\n")})
	}
	return pairs
}

// Reduce writes a repeated line as often as it came.
func Reduce(line string, repeats []string) string { return strings.Repeat("\n"+line, len(repeats)-1) }
