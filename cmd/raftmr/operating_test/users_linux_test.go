package operating_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
)

// These need no accounts. Both users are in the team, and in a group of their own.
const clientUser, workerUser, team = 60001, 60002, 60003

// as returns the arguments with which setpriv runs a program as a user who keeps their files private.
func as(user int, args ...string) []string {
	return append([]string{fmt.Sprint("--reuid=", user), fmt.Sprint("--regid=", user), fmt.Sprint("--groups=", team), "--pdeathsig=KILL", "sh", "-c", `umask 077; exec "$@"`, "sh"}, args...)
}

func TestTheClientAndTheWorkersAreDifferentUsers(t *testing.T) {
	t.Parallel()
	if need(t, "setpriv"); os.Geteuid() != 0 {
		lacking(t, errors.New("changing user needs root"))
	}
	c := ct.Start(t, 1, 0)
	root, err := os.MkdirTemp("", "raftmr-users-")
	ct.Must(t, err)
	t.Cleanup(func() { os.RemoveAll(root) })
	system(t, `cd "$1"; chmod 755 .
		for pair in client:$3 worker:$4; do
			role=${pair%:*}; mkdir -m 700 $role; cp "$2/ca.crt" "$2/$role".* $role; chown -R ${pair#*:} $role
		done
		mkdir -m 755 in; echo b > in/open; echo a > in/closed; chmod 644 in/open; chmod 600 in/closed; chown -R $3 in
		mkdir team sticky own; chgrp $5 team; chmod 2770 team; chmod 1777 sticky; chown $3 own; chmod 755 own`,
		root, c.Certs, fmt.Sprint(clientUser), fmt.Sprint(workerUser), fmt.Sprint(team))
	worker := c.NewProcess("w1")
	worker.Binary, worker.Args = "setpriv", as(workerUser, ct.Binary, "worker", "--cluster", c.Addresses()[0], "--certs", root+"/worker", "--data", root+"/worker/data")
	c.Workers = append(c.Workers, worker)
	ct.Must(t, worker.Start())
	t.Cleanup(worker.Kill)
	client := func(args ...string) ct.Result {
		cmd := c.Command(ct.Context(t))
		cmd.Path, cmd.Args, cmd.Dir = "/bin/sh", append([]string{"sh", "-c", `exec setpriv "$@"`, "sh"}, as(clientUser, args...)...), root
		return ct.Run(t, cmd)
	}
	run := func(input, output string) ct.Result {
		return client(ct.Binary, "run", "--certs", "client", "--mapper", "cat; id -u", "--reducer", "cat", "--input", input, "--output", output)
	}

	for _, parent := range []string{"team", "sticky"} {
		run("in/open", parent+"/out").Expect(t, 0)
		if got := client("cat", parent+"/out/part-00000").Expect(t, 0).Stdout; strings.Join(strings.Fields(got), " ") != fmt.Sprint(workerUser, " b") {
			t.Errorf("the output in %s is %q", parent, got)
		}
	}
	run("in/closed", "team/unread").Expect(t, 1, "the workers' user must be able to read it")
	run("in/open", "own/out").Expect(t, 1, "a folder that they all can write to")
	for parent, want := range map[string]int{"team": 1, "sticky": 1, "own": 0} {
		if left := ct.Names(t, filepath.Join(root, parent)); len(left) != want {
			t.Errorf("%s holds %v", parent, left)
		}
	}
}
