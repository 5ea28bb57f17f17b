package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
)

const (
	referencePage = "../../docs/reference.md"
	regenerate    = "go test ./cmd/raftmr -run TestReference -update-reference"
	// Above this line the page is written by hand.
	referenceMark = "<!-- The rest is generated: " + regenerate + " -->\n"
)

var updateReference = flag.Bool("update-reference", false, "rewrite the generated part of docs/reference.md")

func TestReferenceIsCurrent(t *testing.T) {
	page, err := os.ReadFile(referencePage)
	ct.Must(t, err)
	head, _, found := strings.Cut(string(page), referenceMark)
	if !found {
		t.Fatalf("docs/reference.md lacks the line %s", referenceMark)
	}
	want := head + referenceMark + reference(new(app).rootCommand())
	if *updateReference {
		ct.Must(t, os.WriteFile(referencePage, []byte(want), 0o644))
	} else if string(page) != want {
		t.Errorf("docs/reference.md is stale; run: %s", regenerate)
	}
}

func TestEveryCommandHasAnExampleOfItself(t *testing.T) {
	root := new(app).rootCommand()
	for _, command := range append(descendants(root), root) {
		if !strings.Contains(command.Example, command.CommandPath()) {
			t.Errorf("the help of %q shows no example of it", command.CommandPath())
		}
	}
}

func descendants(parent *cobra.Command) (all []*cobra.Command) {
	for _, command := range parent.Commands() {
		if command.IsAvailableCommand() {
			all = append(append(all, command), descendants(command)...)
		}
	}
	return all
}

func reference(root *cobra.Command) string {
	var page strings.Builder
	page.WriteString("\n## Flags of every command\n" + flagTable(root.PersistentFlags()))
	for _, command := range descendants(root) {
		level := strings.Repeat("#", len(strings.Fields(command.CommandPath())))
		fmt.Fprintf(&page, "\n%s %s\n\n", level, command.CommandPath())
		if !command.HasSubCommands() {
			fmt.Fprintf(&page, "`%s %s`\n\n", command.Parent().CommandPath(), command.Use)
		}
		page.WriteString(paragraphs(cmp.Or(command.Long, command.Short+".")) + "\n")
		page.WriteString(flagTable(command.LocalFlags()))
		if !command.HasSubCommands() {
			fmt.Fprintf(&page, "\n```sh\n%s\n```\n", indent.ReplaceAllString(command.Example, ""))
		}
	}
	return page.String()
}

var (
	indent = regexp.MustCompile(`(?m)^  `)
	markup = strings.NewReplacer(`\`, `\\`, "<", `\<`, "|", `\|`, "*", `\*`)
)

// paragraphs turns help text into Markdown. An indented paragraph keeps its layout.
func paragraphs(help string) string {
	parts := strings.Split(help, "\n\n")
	for i, part := range parts {
		if parts[i] = markup.Replace(part); strings.HasPrefix(part, "  ") {
			parts[i] = "```\n" + indent.ReplaceAllString(part, "") + "\n```"
		}
	}
	return strings.Join(parts, "\n\n")
}

func flagTable(flags *pflag.FlagSet) string {
	if !flags.HasAvailableFlags() {
		return ""
	}
	var table strings.Builder
	table.WriteString("\n| Flag | Meaning |\n|---|---|\n")
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		// Only pflag's own line knows which defaults are worth showing.
		alone := pflag.NewFlagSet("", pflag.ContinueOnError)
		alone.AddFlag(f)
		form, meaning, _ := strings.Cut(strings.TrimSpace(alone.FlagUsages()), "   ")
		fmt.Fprintf(&table, "| `%s` | %s |\n", strings.ReplaceAll(form, "|", `\|`), markup.Replace(strings.TrimSpace(meaning)))
	})
	return table.String()
}
