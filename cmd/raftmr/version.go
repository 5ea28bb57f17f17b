package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/raftmr/raftmr/cmd/internal/report"
	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/taskproto"
)

// release is set by the linker, in scripts/release and the Dockerfile.
var release string

// versions says what a binary is, and what it can work with.
type versions struct {
	Version      string `json:"version"`
	Go           string `json:"go"`
	Platform     string `json:"platform"`
	LogFormat    int    `json:"log_format"`
	TaskProtocol int    `json:"task_protocol"`
}

// addVersion gives root both the command and the flag. Cobra's own flag would
// ignore --json.
func (a *app) addVersion(root *cobra.Command) {
	root.AddCommand(&cobra.Command{
		Use:   "version",
		Short: "Show the version, and the formats that it speaks",
		Long: `Show the release or revision, and the formats that it speaks.

A coordinator reads logs and backups up to its log format. A worker runs only jobs of its task protocol.`,
		Example: `  raftmr version
  raftmr version --json | jq -r .version`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return a.printVersion() },
	})
	asked := root.Flags().Bool("version", false, "show the version")
	root.RunE = func(command *cobra.Command, _ []string) error {
		if *asked {
			return a.printVersion()
		}
		return command.Help()
	}
}

func (a *app) printVersion() error {
	// Go derives the module's version from its tag, or else its revision.
	info, ok := debug.ReadBuildInfo()
	if !ok {
		info = &debug.BuildInfo{}
	}
	v := versions{
		Version: cmp.Or(release, info.Main.Version, "(devel)"), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH,
		LogFormat: fsm.Format, TaskProtocol: taskproto.Version,
	}
	if a.json {
		return report.JSON(a.stdout, v)
	}
	_, err := fmt.Fprintf(a.stdout, "raftmr %s\n%s %s, log format %d, task protocol %d\n", v.Version, v.Go, v.Platform, v.LogFormat, v.TaskProtocol)
	return err
}
