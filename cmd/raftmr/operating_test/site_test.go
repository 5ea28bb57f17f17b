package operating_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/raftmr/raftmr/internal/certs"
	"github.com/raftmr/raftmr/internal/cluster"
	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
)

const page = "../../../docs/operating.md"

// site stands in for the page's machines. Each is a folder and two loopback
// ports, which take the place of the page's paths and addresses.
type site struct {
	*cluster.Cluster
	t *testing.T
	// desk is the working directory of every command.
	desk               string
	coordinators, crew []*machine
	client             *machine
	// unread are the page's blocks that have not been run.
	unread []string
}

type machine struct {
	*cluster.Process
	role           certs.Role
	certs, metrics string
}

func newSite(t *testing.T) *site {
	s := &site{Cluster: prepare(t, 0), t: t, desk: t.TempDir(), unread: ct.ShellBlocks(t, page)}
	add := func(name string, role certs.Role) *machine {
		m := &machine{Process: s.NewProcess(name), role: role, certs: t.TempDir(), metrics: reserve(t, s.Cluster)}
		m.Binary = "sh"
		// A proxy that the developer's shell names must not get curl's requests.
		m.Env = append(m.Env, "PATH="+filepath.Dir(ct.Binary)+":"+os.Getenv("PATH"), "no_proxy=*")
		return m
	}
	for i := range 6 {
		m := add(fmt.Sprint("host", i+1), certs.Coordinator)
		m.Address = reserve(t, s.Cluster)
		s.coordinators, s.Coordinators = append(s.coordinators, m), append(s.Coordinators, m.Process)
	}
	for _, name := range []string{"worker1", "worker2"} {
		m := add(name, certs.Worker)
		s.crew, s.Workers = append(s.crew, m), append(s.Workers, m.Process)
	}
	s.client = add("client", certs.Client)
	s.client.Env = append(s.client.Env, "RAFTMR_CACHE="+t.TempDir())
	return s
}

func (s *site) host(n int) *machine { return s.coordinators[n-1] }

// block returns the page's block with the phrase, after edits: pairs of old and new text.
func (s *site) block(phrase string, edits ...string) string {
	s.t.Helper()
	block := ct.ShellBlock(s.t, page, phrase)
	s.unread = slices.DeleteFunc(s.unread, func(other string) bool { return other == block })
	return strings.NewReplacer(edits...).Replace(block)
}

// script is what typing the text on a machine amounts to.
func (s *site) script(m *machine, text string) string {
	edits := []string{"/etc/raftmr/certs", m.certs, "/var/lib/raftmr", m.Dir, "host1:7101", m.metrics, ":7101", m.metrics, ":7201", m.metrics}
	for _, host := range s.coordinators {
		edits = append(edits, host.Name+":7100", host.Address)
	}
	return strings.NewReplacer(edits...).Replace(ct.ShellBlock(s.t, page, "export ") + text)
}

func (s *site) shell(ctx context.Context, m *machine, text string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "sh", append([]string{"-ec", s.script(m, text), "sh"}, args...)...)
	cmd.Dir, cmd.Env = s.desk, m.Env
	return cmd
}

// submit prepares raftmr on the client's machine.
func (s *site) submit(ctx context.Context, args ...string) *exec.Cmd {
	return s.shell(ctx, s.client, `exec raftmr "$@"`, args...)
}

// run types a block on a machine, and expects it to succeed.
func (s *site) run(m *machine, phrase string, edits ...string) ct.Result {
	s.t.Helper()
	return ct.Run(s.t, s.shell(ct.Context(s.t), m, s.block(phrase, edits...))).Expect(s.t, 0)
}

// start types a block that runs a daemon.
func (s *site) start(m *machine, phrase string, edits ...string) {
	s.t.Helper()
	m.Args = []string{"-ec", s.script(m, "exec "+s.block(phrase, edits...))}
	ct.Must(s.t, m.Start())
}

func (s *site) awaitReady(machines ...*machine) {
	s.t.Helper()
	for _, m := range machines {
		// The page's command waits a whole second between tries.
		awaitAnswer(s.t, m.metrics, "/readyz", 200, "ready")
	}
}

// startCluster starts the first three coordinators, and waits for them and the workers.
func (s *site) startCluster() {
	s.t.Helper()
	for i, m := range s.coordinators[:3] {
		s.start(m, "coordinator --id n1", "--id n1", fmt.Sprint("--id n", i+1))
	}
	for _, m := range s.crew {
		if !m.Running() {
			s.start(m, "raftmr worker")
		}
	}
	s.awaitReady(s.daemons()...)
}

// daemons are the machines on which something runs.
func (s *site) daemons() []*machine {
	return slices.DeleteFunc(slices.Concat(s.coordinators, s.crew), func(m *machine) bool { return !m.Running() })
}

// install gives a machine its own role's certificate from a folder on the desk, and no other.
func (s *site) install(m *machine, from string, authorities ...string) {
	var trusted string
	for _, folder := range authorities {
		trusted += read(s.t, filepath.Join(s.desk, folder, "ca.crt"))
	}
	write(s.t, filepath.Join(m.certs, "ca.crt"), trusted)
	for _, name := range []string{string(m.role) + ".crt", string(m.role) + ".key"} {
		write(s.t, filepath.Join(m.certs, name), read(s.t, filepath.Join(s.desk, from, name)))
	}
}

// roll gives each daemon new certificates and restarts it, while jobs run.
func (s *site) roll(from string, authorities ...string) {
	s.t.Helper()
	s.install(s.client, from, authorities...)
	stop := keepBusy(s.t, s.submit)
	for _, m := range s.daemons() {
		s.install(m, from, authorities...)
		ct.Must(s.t, m.Stop())
		ct.Must(s.t, m.Start())
		s.awaitReady(s.daemons()...)
	}
	stop()
}

// open makes certificates and starts a cluster, as the page's first section does.
func open(t *testing.T) *site {
	need(t, "curl", "openssl")
	s := newSite(t)
	s.block("export ")
	s.run(s.client, "raftmr certs certs")
	for _, m := range slices.Concat(s.coordinators, s.crew, []*machine{s.client}) {
		s.install(m, "certs", "certs")
	}
	s.startCluster()
	return s
}
