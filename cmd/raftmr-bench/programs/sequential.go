//go:build ignore

// Runs a classic job in one loop: collect every pair, sort, reduce.
package main

import (
	"bufio"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"6.5840/mr"
)

func main() {
	files, err := filepath.Glob(os.Getenv("INPUT") + "/*")
	check(err)
	var pairs []mr.KeyValue
	for _, file := range files {
		content, err := os.ReadFile(file)
		check(err)
		pairs = append(pairs, Map(file, string(content))...)
	}
	slices.SortFunc(pairs, func(a, b mr.KeyValue) int { return strings.Compare(a.Key, b.Key) })
	part, err := os.Create("part")
	check(err)
	out := bufio.NewWriter(part)
	for len(pairs) > 0 {
		key, values := pairs[0].Key, []string(nil)
		for ; len(pairs) > 0 && pairs[0].Key == key; pairs = pairs[1:] {
			values = append(values, pairs[0].Value)
		}
		out.WriteString(key + " " + Reduce(key, values) + "\n")
	}
	check(out.Flush())
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
