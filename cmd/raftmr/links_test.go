package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
)

var (
	// localLink captures a link's file and its anchor. Either may be empty.
	localLink = regexp.MustCompile(`\]\(([^\s:#()]*)(?:#([^\s)]+))?\)`)
	// heading captures a heading's text. It also matches a whole block of code, and
	// captures nothing, so that a comment there is not taken for a heading.
	heading     = regexp.MustCompile("(?m)^```(?s:.*?)^```$|^#+ (.+)$")
	notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)
)

// anchors returns the anchors that GitHub gives a page's headings.
func anchors(t *testing.T, page string) (all []string) {
	for _, match := range ct.FindInPage(t, page, heading) {
		all = append(all, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return all
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	pages, err := filepath.Glob(manualPage("*.md"))
	ct.Must(t, err)
	for _, page := range append(pages, readme, filepath.Join(repository, "CHANGELOG.md")) {
		for _, link := range ct.FindInPage(t, page, localLink) {
			target, anchor := page, link[2]
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchors(t, target), anchor) {
				t.Errorf("%s links to #%s, which is not a heading of %s", page, anchor, target)
			}
		}
	}
}
