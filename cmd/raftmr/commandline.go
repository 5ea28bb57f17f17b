package main

import (
	"os"
	"slices"
	"strings"

	"github.com/raftmr/raftmr/cmd/internal/report"
)

// secretFlags take a KEY=VALUE that goes to the job's tasks, and so may hold a
// secret. All but the first two are Hadoop's, which take one dash or two.
var secretFlags = []string{"env", "param", "cmdenv", "D", "jobconf", "dfs", "additionalconfspec"}

// commandLine returns this command as the cluster may record it, to show how to
// resume the job. It works in a shell that has none of raftmr's variables.
func (a *app) commandLine() []string {
	line := append([]string{"raftmr"}, recordable(a.args)...)
	return report.WithFlags(line, a.clusterFlags(func(flag, _ string) bool {
		return !slices.ContainsFunc(line, func(word string) bool { return word == flag || strings.HasPrefix(word, flag+"=") })
	})...)
}

// recordable masks the values that may be secret. It leaves out --resume and
// --redo, which are about one run and not about the job.
func recordable(args []string) (words []string) {
	for i, arg := range args {
		previous := args[max(0, i-1)]
		switch flag, value, joined := strings.Cut(arg, "="); {
		case i > 0 && isSecretFlag(previous):
			arg = mask(arg)
		case flag == "--resume", flag == "--redo", previous == "--redo":
			continue
		case joined && isSecretFlag(flag):
			arg = flag + "=" + mask(value)
		case strings.HasPrefix(arg, "-D"):
			arg = mask(arg)
		}
		words = append(words, arg)
	}
	return words
}

func isSecretFlag(word string) bool {
	return strings.HasPrefix(word, "-") && slices.Contains(secretFlags, strings.TrimLeft(word, "-"))
}

// mask hides the value in KEY=VALUE. A lone KEY has none.
func mask(setting string) string {
	if key, value, _ := strings.Cut(setting, "="); value != "" {
		return key + "=" + report.Masked
	}
	return setting
}

// clusterFlags returns those of --cluster and --certs that are set and wanted, with their values.
func (a *app) clusterFlags(wanted func(flag, value string) bool) (words []string) {
	for _, pair := range [][]string{{"--cluster", strings.Join(a.cluster, ",")}, {"--certs", a.certsDir}} {
		if pair[1] != "" && wanted(pair[0], pair[1]) {
			words = append(words, pair...)
		}
	}
	return words
}

// hintFlags are those that another command in the user's shell would need.
func (a *app) hintFlags() report.ClusterFlags {
	return report.NewClusterFlags(a.clusterFlags(func(flag, value string) bool {
		return os.Getenv("RAFTMR_"+strings.ToUpper(strings.TrimPrefix(flag, "--"))) != value
	})...)
}
