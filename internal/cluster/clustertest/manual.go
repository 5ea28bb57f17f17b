package clustertest

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

var (
	shellBlock = regexp.MustCompile("(?ms)^```sh\n(.*?)^```$")
	savedFile  = regexp.MustCompile("(?ms)Save this as `([^`]+)`:\n\n```\\w+\n(.*?)^```$")
)

// FindInPage returns each match of a pattern in a page, with its submatches.
func FindInPage(t *testing.T, page string, pattern *regexp.Regexp) [][]string {
	t.Helper()
	text, err := os.ReadFile(page)
	Must(t, err)
	return pattern.FindAllStringSubmatch(string(text), -1)
}

// SavedFiles returns the files that a Markdown page tells people to save, by name.
// Each is a block of code that follows the words "Save this as `NAME`:".
func SavedFiles(t *testing.T, page string) map[string]string {
	t.Helper()
	files := map[string]string{}
	for _, match := range FindInPage(t, page, savedFile) {
		files[match[1]] = match[2]
	}
	return files
}

// ShellBlocks returns the text of each ```sh block of a Markdown page, in order,
// so that a test can run what the page tells people to type.
func ShellBlocks(t *testing.T, page string) []string {
	t.Helper()
	var blocks []string
	for _, match := range FindInPage(t, page, shellBlock) {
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
