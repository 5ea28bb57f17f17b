package clustertest

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

var shellBlock = regexp.MustCompile("(?ms)^```sh\n(.*?)^```$")

// ShellBlocks returns the text of each ```sh block of a Markdown page, in order,
// so that a test can run what the page tells people to type.
func ShellBlocks(t *testing.T, page string) []string {
	t.Helper()
	text, err := os.ReadFile(page)
	Must(t, err)
	var blocks []string
	for _, match := range shellBlock.FindAllStringSubmatch(string(text), -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// ShellBlock returns the one block of a page that has the phrase.
func ShellBlock(t *testing.T, page, phrase string) string {
	t.Helper()
	var found []string
	for _, block := range ShellBlocks(t, page) {
		if strings.Contains(block, phrase) {
			found = append(found, block)
		}
	}
	if len(found) != 1 {
		t.Fatalf("%s has %d blocks with %q, want 1", page, len(found), phrase)
	}
	return found[0]
}
