package power_test

import (
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
	"github.com/raftmr/raftmr/jepsen-tests/host"
	"github.com/raftmr/raftmr/jepsen-tests/power"
)

// Each script runs in a folder named data, which is already synced.
func TestOnlyWhatWasSyncedSurvives(t *testing.T) {
	type files = map[string]string
	for script, want := range map[string]files{
		"printf 1 >a; sync a":                                          {},
		"printf 1 >a; sync .":                                          {"a": ""},
		"printf 1 >a; sync -d a .; printf 2 >>a":                       {"a": "1"},
		"printf 1 >a; sync a .; rm a":                                  {"a": "1"},
		"printf 1 >a; sync a .; printf 2 >b; sync b; mv b a":           {"a": "1"},
		"printf 1 >a; sync a .; printf 2 >b; sync b; mv b a; sync .":   {"a": "2"},
		"printf 1 >a; sync a; mkdir d; mv a d; sync d; mv d e; sync .": {"e/a": "1"},
		"mkdir d; printf 1 >d/a; sync d/a .":                           {},
		"mkdir d; printf 1 >d/a; sync d/a d .; rm -r d":                {"d/a": "1"},
	} {
		var disk power.Disk
		defer disk.Close()
		interceptor, err := host.Intercept(host.Syncs, func(call host.Call) <-chan struct{} {
			disk.Sync(call.SyncedFile())
			return nil
		})
		ct.Must(t, err)
		defer interceptor.Close()
		parent := t.TempDir()
		ct.Must(t, interceptor.Do(exec.Command("sh", "-ec", `cd "$0"; mkdir data; sync .; cd data; `+script, parent).Run))
		// The second loss of power must find the first one's result on the disk.
		for range 2 {
			data := filepath.Join(parent, "data")
			ct.Must(t, disk.Revert(data))
			got := files{}
			ct.Must(t, fs.WalkDir(os.DirFS(data), ".", func(name string, _ fs.DirEntry, err error) error {
				if content, err := os.ReadFile(filepath.Join(data, name)); err == nil {
					got[name] = string(content)
				}
				return err
			}))
			if !maps.Equal(got, want) {
				t.Errorf("after %q the disk holds %q, want %q", script, got, want)
			}
		}
	}
}
