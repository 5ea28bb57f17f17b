package operating_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/raftmr/raftmr/internal/blob/s3test"
	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
)

func TestSixHostsShareNothingButS3(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts an S3 server of its own")
	}
	if !isolated(t) {
		return
	}
	makeNetwork(t)
	bucket := s3test.New(t)
	publishS3(t)
	c := prepare(t, 3)
	const peers = "n1=host1:7100,n2=host2-v6:7100,n3=[2001:db8::3]:7100"
	for i, peer := range strings.Split(peers, ",") {
		p := c.Coordinators[i]
		_, p.Address, _ = strings.Cut(peer, "=")
		makeHost(t, c, i+1).start(t, p, "coordinator", "--id", p.Name, "--peers", peers)
	}
	crew := []host{makeHost(t, c, 4), makeHost(t, c, 5), makeHost(t, c, 6)}
	crew[0].startWorker(t, c, "--cluster", "host1:7100")
	crew[1].startWorker(t, c, "--cluster", "[2001:db8::3]:7100")
	crew[2].startWorker(t, c, "--cluster", "host2-v6:7100", "--listen", ":7200", "--advertise", "host6")
	ct.Must(t, c.AwaitHealthy(ct.Context(t)))
	status := raftmr(t, c, "status").Expect(t, 0).Stdout
	for _, address := range []string{"192.0.2.4:", "[2001:db8::5]:", "host6:7200"} {
		if !strings.Contains(status, address) {
			t.Errorf("no worker is at %s:\n%s", address, status)
		}
	}
	killLeaderOverS3(t, c, bucket, "/mnt/gate", func() {
		for _, h := range crew {
			write(t, h.path("/mnt/gate"), "")
		}
	})
}

// publishS3 puts the server, which is on loopback, on the hosts' network.
func publishS3(t *testing.T) {
	server, err := url.Parse(os.Getenv("AWS_ENDPOINT_URL"))
	ct.Must(t, err)
	listener, err := net.Listen("tcp", testAddress+":0")
	ct.Must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() { _ = http.Serve(listener, httputil.NewSingleHostReverseProxy(server)) }()
	t.Setenv("AWS_ENDPOINT_URL", "http://"+listener.Addr().String())
}

func TestWorkersWithOtherDisksNeverScatterOutput(t *testing.T) {
	if !isolated(t) {
		return
	}
	makeNetwork(t)
	c := prepare(t, 1)
	node := c.Coordinators[0]
	node.Address = testAddress + ":7100"
	node.Args = []string{"coordinator", "--id", "n1", "--peers", "n1=" + node.Address, "--data", node.Dir}
	ct.Must(t, node.Start())
	input, parent := ct.WriteFiles(t, map[string]string{"a": "one\n", "b": "two\n"}), t.TempDir()
	strangers := []host{makeHost(t, c, 1), makeHost(t, c, 2)}
	for _, h := range strangers {
		// The same paths exist there, and hold other things.
		write(t, h.path(input+"/a"), "uno\n")
		write(t, h.path(input+"/b"), "dos\n")
		ct.Must(t, os.MkdirAll(h.path(parent), 0o755))
		h.startWorker(t, c, "--cluster", node.Address)
	}
	ct.Must(t, c.AwaitHealthy(ct.Context(t)))
	job := []string{"run", "sort", "--input", input, "--output", parent + "/out", "--split-size", "4", "--reducers", "1"}

	raftmr(t, c, job...).Expect(t, 1, "no worker can run this job", "storage that the client and every worker share")
	if left := ct.Names(t, parent); len(left) > 0 {
		t.Errorf("the failed job left %v", left)
	}
	ct.AddWorker(t, c)
	raftmr(t, c, job...).Expect(t, 0)
	if got := read(t, parent+"/out/part-00000"); got != "one\ntwo\n" {
		t.Errorf("the output is %q", got)
	}
	for _, h := range strangers {
		if left := ct.Names(t, h.path(parent)); len(left) > 0 {
			t.Errorf("a worker's own disk has %v", left)
		}
	}
}

func TestAWorkerWithAFullDiskFailsNoJob(t *testing.T) {
	if !isolated(t) {
		return
	}
	disk := t.TempDir()
	system(t, `mount -t tmpfs -o size=4m disk "$1"`, disk)
	t.Cleanup(func() { ct.Must(t, syscall.Unmount(disk, syscall.MNT_DETACH)) })
	c := ct.Start(t, 1, 0)
	cramped, metrics := c.NewProcess("cramped"), reserve(t, c)
	cramped.Args = []string{"worker", "--cluster", c.Addresses()[0], "--slots", "1", "--data", disk + "/data", "--metrics", metrics}
	c.Workers = append(c.Workers, cramped)
	ct.Must(t, cramped.Start())

	// The maps' output is twice the disk, and comes in steps that fill it to the brim.
	var lines []string
	for i := range 8 << 10 {
		lines = append(lines, fmt.Sprintf("%01023d\n", i*7919%(8<<10)))
	}
	input, output := ct.WriteFiles(t, map[string]string{"a": strings.Join(lines, "")}), filepath.Join(t.TempDir(), "out")
	wait := ct.Begin(t, c.Command(ct.Context(t), "run", "sort", "--input", input, "--output", output, "--split-size", "128KiB", "--reducers", "1", "--max-attempts", "1"))
	awaitAnswer(t, metrics, "/readyz", 503, "the disk is full")
	ct.AddWorker(t, c)
	wait().Expect(t, 0)
	if slices.Sort(lines); read(t, output+"/part-00000") != strings.Join(lines, "") {
		t.Error("the output is not the sorted input")
	}
	awaitAnswer(t, metrics, "/readyz", 200, "ready")
}
