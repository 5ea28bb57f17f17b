package worker_test

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/raftmr/raftmr/internal/certs"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/worker"
)

func attemptsIn(report *wire.Report) (attempts []uint32) {
	for _, ref := range report.GetHello().GetAttempts() {
		attempts = append(attempts, ref.GetAttempt())
	}
	slices.Sort(attempts)
	return attempts
}

func TestNewStreamOpensWithTheWholeState(t *testing.T) {
	t.Parallel()
	l := newLeader(t)
	w := l.startWorker()
	j := l.newJob(nil, "pid", "sh echo once >> $GATE.runs\nawait $GATE", "pid").planOn(w)
	done, busy, waiting := j.assign(w, mapStage, 0), j.assign(w, mapStage, 1), j.assign(w, mapStage, 2)
	result := w.awaitResult(done, succeeded)
	w.awaitStart(busy)
	eventually(t, "the last assignment", func() bool { return w.config.Metrics.Waiting.Load() == 1 })

	before := w.info()
	w.cut()
	w.link = l.accept()
	if hello := w.first; !proto.Equal(w.info(), before) ||
		!slices.Equal(attemptsIn(hello), []uint32{done.Attempt, busy.Attempt, waiting.Attempt}) ||
		!slices.Equal(hello.GetHello().GetJobs(), []string{j.spec.GetId()}) ||
		len(hello.GetStarted()) != 1 || hello.GetStarted()[0].GetAttempt() != busy.Attempt ||
		len(hello.GetResults()) != 1 || !proto.Equal(hello.GetResults()[0], result) {
		t.Fatalf("the second hello is %v", hello)
	}

	// Assignments sent twice change nothing.
	j.send(w, done, busy, waiting)
	last := j.assign(w, mapStage, 0)
	j.openGate()
	w.awaitResult(last, succeeded)
	for _, a := range []*wire.Assignment{done, busy, waiting} {
		if results := find(w.link, (*wire.Report).GetResults, a); len(results) != 1 || results[0].GetOutcome() != succeeded {
			t.Errorf("map %d has the results %v", a.Task, results)
		}
	}
	if runs, _ := os.ReadFile(j.gate() + ".runs"); string(runs) != "once\n" {
		t.Errorf("the running map ran %q", runs)
	}
}

func TestWorkGoesOnWithoutALeader(t *testing.T) {
	t.Parallel()
	l := newLeader(t)
	w := l.startWorker()
	j := l.newJob(nil, "await $GATE", "pid").planOn(w)
	first, second := j.assignment(mapStage, 0), j.assignment(mapStage, 1)
	j.send(w, first, second)
	w.awaitStart(first)
	metrics := w.config.Metrics

	func() {
		l.mu.Lock() // keeps the leader from announcing itself
		defer l.mu.Unlock()
		l.server.CloseClientConnections()
		eventually(t, "the stream's end", func() bool { return !metrics.Connected.Load() })
		j.openGate()
		eventually(t, "both maps", func() bool { return metrics.Waiting.Load() == 0 && metrics.Running.Load() == 0 })
	}()
	if results := l.accept().first.GetResults(); len(results) != 2 || results[0].GetOutcome() != succeeded || results[1].GetOutcome() != succeeded {
		t.Errorf("the hello has the results %v", results)
	}
}

func TestQueueRunsInOrderAndCanBeTakenBack(t *testing.T) {
	t.Parallel()
	l := newLeader(t)
	w := l.startWorker()
	j := l.newJob(nil, "await $GATE", "sh echo 1 >> $GATE", "sh echo 2 >> $GATE", "sh echo 3 >> $GATE", "sh echo 4 >> $GATE").planOn(w)
	var a []*wire.Assignment
	for _, task := range []int{0, 4, 2, 3, 1} {
		a = append(a, j.assignment(mapStage, task))
	}
	j.send(w, a...)
	w.awaitStart(a[0])
	w.order(&wire.Orders{Drop: refs(a[2]), Recall: refs(a[0], a[3])})
	w.awaitResult(a[3], returned)
	j.openGate()
	w.awaitResult(a[4], succeeded)
	w.awaitResult(a[0], succeeded)
	if ran, _ := os.ReadFile(j.gate()); string(ran) != "4\n1\n" {
		t.Errorf("ran %q", ran)
	}
	if results := find(w.link, (*wire.Report).GetResults, a[2]); len(results) > 0 {
		t.Errorf("the dropped attempt was reported: %v", results)
	}
}

func TestHeartbeatsAndProgress(t *testing.T) {
	t.Parallel()
	l := newLeader(t)
	w := l.startWorker()
	eventually(t, "a report from an idle worker", func() bool { return len(w.seen()) > 1 })
	a := l.newJob(nil, "await $GATE").planOn(w).assign(w, mapStage, 0)
	eventually(t, "progress", func() bool {
		return slices.ContainsFunc(find(w.link, (*wire.Report).GetProgress, a), func(p *wire.Progress) bool {
			return p.GetFraction() == 0.5 && p.GetStatus() == "waiting \uFFFD"
		})
	})
}

func TestLargeResultsAreBoundedAndSpreadOverReports(t *testing.T) {
	t.Parallel()
	l := newLeader(t)
	w := l.startWorker()
	j := l.newJob(nil, "count 1000", "count 1001").planOn(w)
	expectText(t, j.run(w, mapStage, 1, fatal).GetMessage(), "1001 counters", "limit of 1000")
	var all []*wire.Assignment
	for range 5 {
		all = append(all, j.assign(w, mapStage, 0))
	}
	w.awaitResult(all[4], succeeded)
	w.cut()
	w.link = l.accept()
	for _, a := range all {
		if stats := w.awaitResult(a, succeeded).GetStats(); len(stats.GetCounters()) != 1000 || stats.GetNotes()[99] != "and 901 more notes" {
			t.Errorf("got %d counters and %d notes", len(stats.GetCounters()), len(stats.GetNotes()))
		}
		if size := proto.Size(w.awaitResult(a, succeeded)); size > 256<<10 {
			t.Errorf("a result of %d bytes", size)
		}
	}
	for _, report := range w.seen() {
		if size := proto.Size(report); size > 700<<10 {
			t.Errorf("a report of %d bytes", size)
		}
	}
}

func TestLeaderThatStoppedReadingIsLeftForTheNext(t *testing.T) {
	t.Parallel()
	l := newLeader(t)
	w := l.startWorker()
	j := l.newJob(nil, "count 1000", "print here\nawait $GATE").planOn(w)
	w.mu.Lock()
	defer w.mu.Unlock()
	var first *wire.Assignment
	for range 12 { // more than the stream's window holds
		first = cmp.Or(first, j.assign(w, mapStage, 0))
	}
	l.awaitLog(w, j.assign(w, mapStage, 1))
	l.elections <- struct{}{}
	l.accept().awaitResult(first, succeeded)
}

func TestAnotherClusterGetsANewWorker(t *testing.T) {
	t.Parallel()
	l := newLeader(t)
	w := l.startWorker()
	j := l.newJob(nil, "emit a", "spawn\nhang").planOn(w)
	j.run(w, mapStage, 0, succeeded)
	pids := strings.Fields(l.awaitLog(w, j.assign(w, mapStage, 1)))

	l.mu.Lock()
	l.cluster = "restored"
	l.mu.Unlock()
	l.server.CloseClientConnections()
	next := l.accept()
	for next.info().GetId() == w.info().GetId() { // a stream may open before the news arrives
		next = l.accept()
	}
	if hello := next.first.GetHello(); len(hello.GetAttempts())+len(hello.GetJobs()) > 0 || next.info().GetName() != w.info().GetName() {
		t.Errorf("the hello is %v", hello)
	}
	if left := w.scratch(j, ""); len(left) > 0 {
		t.Errorf("left %v", left)
	}
	awaitDeath(t, pids...)
}

func TestDrainFinishesWhatStartedAndServesUntilForgotten(t *testing.T) {
	t.Parallel()
	l := newLeader(t)
	w, other := l.startWorker(), l.startWorker()
	j := l.newJob(nil, "await $GATE\nemit a", "pid").planOn(w)
	busy, waiting := j.assignment(mapStage, 0), j.assignment(mapStage, 1)
	j.send(w, busy, waiting)
	w.awaitStart(busy)

	close(w.drain)
	w.awaitResult(waiting, returned)
	j.run(w, mapStage, 1, returned)
	j.openGate()
	l.setWinners(mapStage, winner{w.awaitResult(busy, succeeded), w.info()})
	w.order(&wire.Orders{Drop: refs(busy, waiting)})
	if reports := w.seen(); reports[len(reports)-1].GetPaused() != "draining" {
		t.Errorf("the last report is %v", reports[len(reports)-1])
	}
	j.run(other, reduceStage, 0, succeeded)
	j.forgetOn(w)
	receive(t, "the drain's end", w.ended)
}

func TestDrainIsBounded(t *testing.T) {
	t.Parallel()
	l := newLeader(t)
	idle, holding := l.startWorker(), l.startWorker(func(c *worker.Config) { c.Linger = 50 * time.Millisecond })
	l.newJob(nil, "emit a").planOn(idle).run(holding, mapStage, 0, succeeded)
	for _, w := range []*testWorker{idle, holding} {
		close(w.drain)
		receive(t, "the drain's end", w.ended)
		if left, _ := filepath.Glob(filepath.Join(w.config.Dir, "scratch", "*")); len(left) > 0 {
			t.Errorf("left %v", left)
		}
	}
}

func TestALeavingWorkerClosesItsPortBeforeItDeletesOutput(t *testing.T) {
	t.Parallel()
	l := newLeader(t)
	w := l.startWorker(func(c *worker.Config) { c.Linger = time.Millisecond })
	j := l.newJob(nil, "emit a").planOn(w)
	j.run(w, mapStage, 0, succeeded)
	// So many files make the deletion long enough to be seen under way.
	folder := w.scratch(j, "")[0]
	for i := range 5000 {
		must(t, os.Mkdir(filepath.Join(folder, fmt.Sprint("filler-", i)), 0o700))
	}
	close(w.drain)
	eventually(t, "the deletion's start", func() bool { return len(w.scratch(j, "filler-*")) < 5000 })
	if conn, err := net.Dial("tcp", w.info().GetAddress()); err == nil {
		conn.Close()
		t.Error("the worker still answers readers, and would tell them that their input is lost")
	}
}

func TestBadSetUpIsRefused(t *testing.T) {
	t.Parallel()
	l := newLeader(t)
	w := l.startWorker()
	strangers, err := certs.Ephemeral()
	must(t, err)
	for want, spoil := range map[string]func(*worker.Config){
		"is in use":        func(c *worker.Config) { c.Dir = w.config.Dir },
		"--listen":         func(c *worker.Config) { c.Listen = w.info().GetAddress() },
		"takes HOST:PORT":  func(c *worker.Config) { c.Listen = "7000" },
		"is HOST:PORT":     func(c *worker.Config) { c.Cluster = []string{"127.0.0.1"} },
		"no coordinator's": func(c *worker.Config) { c.Cluster = nil },
		"-1 slots":         func(c *worker.Config) { c.Slots = -1 },
		"--certs":          func(c *worker.Config) { c.Identity = strangers[certs.Worker] },
	} {
		config := l.workerConfig()
		spoil(&config)
		if err := worker.Run(t.Context(), nil, config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
}
