package main

import (
	"encoding/json"
	"runtime"
	"strings"
	"testing"

	"github.com/raftmr/raftmr/fsm"
	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
	"github.com/raftmr/raftmr/internal/taskproto"
)

func TestVersionIsTheSameAsCommandFlagAndJSON(t *testing.T) {
	t.Parallel()
	for _, form := range []string{"version", "--version"} {
		var got versions
		ct.Must(t, json.Unmarshal([]byte(ct.Run(t, ct.Command(t, form, "--json")).Expect(t, 0).Stdout), &got))
		want := versions{got.Version, runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH, fsm.Format, taskproto.Version}
		if got != want || got.Version == "" {
			t.Errorf("%s --json gives %+v, want %+v", form, got, want)
		}
		text := ct.Run(t, ct.Command(t, form)).Expect(t, 0).Stdout
		if !strings.HasPrefix(text, "raftmr "+got.Version+"\n"+want.Go+" "+want.Platform) {
			t.Errorf("%s prints %q", form, text)
		}
	}
}

func TestCompletionServesOnlyKnownShells(t *testing.T) {
	t.Parallel()
	for shell, start := range map[string]string{"bash": "# bash completion", "zsh": "#compdef raftmr", "fish": "# fish completion"} {
		if script := ct.Run(t, ct.Command(t, "completion", shell)).Expect(t, 0).Stdout; !strings.HasPrefix(script, start) {
			t.Errorf("the script for %s starts %.40q", shell, script)
		}
	}
	ct.Run(t, ct.Command(t, "completion", "csh")).Expect(t, exitUsage, `"csh"`)
}
