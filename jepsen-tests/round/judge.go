package round

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/jepsen-tests/check"
	"github.com/raftmr/raftmr/jepsen-tests/nemesis"
	"github.com/raftmr/raftmr/jepsen-tests/probe"
	"github.com/raftmr/raftmr/jepsen-tests/rig"
	"github.com/raftmr/raftmr/jepsen-tests/workload"
)

// holds records a violation unless err is nil.
func (t *trial) holds(checker check.Checker, err error) bool {
	if err != nil {
		t.Violations = append(t.Violations, check.Violation{Checker: checker, Detail: err.Error()})
	}
	return err == nil
}

// judge runs every checker that the state of the cluster allows.
func (t *trial) judge(ctx context.Context) error {
	ledgers := map[string]string{}
	defer func() {
		for _, node := range t.rig.Coordinators {
			ledger, _ := os.ReadFile(filepath.Join(node.ProbeDir, probe.LedgerFile)) // the shipped build keeps none
			ledgers[string(node.Name)] = string(ledger)
		}
		t.Violations = append(t.Violations, check.Ledgers(ledgers)...)
		t.holds(check.Crashes, t.rig.Crashes())
	}()
	stopped := time.Now()
	recovered, err := t.awaitRecovery(ctx)
	if t.Result.Recovery = time.Since(stopped); err != nil {
		return err
	}

	reading, cancel := context.WithTimeout(ctx, t.Round.Recovery)
	defer cancel()
	evidence, err := t.collect(reading)
	if err == nil {
		t.Violations = append(t.Violations, check.Jobs(evidence)...)
	}
	if !recovered {
		return nil
	}
	if err != nil {
		return err
	}
	t.holds(check.Leftovers, t.leftovers(reading, evidence))
	return t.replay(ctx, ledgers)
}

// awaitRecovery wants every job to end while the lasting fault is still in force,
// and the cluster to become whole once that is mended.
func (t *trial) awaitRecovery(ctx context.Context) (recovered bool, err error) {
	inTime := func(checker check.Checker, await func(context.Context) error) bool {
		ctx, cancel := context.WithTimeout(ctx, t.Round.Recovery)
		defer cancel()
		return t.holds(checker, await(ctx))
	}
	checker := check.Liveness
	if t.Lasting != "" {
		checker = check.Bounded
	}
	ended := inTime(checker, t.awaitJobs)
	if err := t.report.Mend(); err != nil {
		return false, fmt.Errorf("%s: %w", t.Lasting, err)
	}
	return ended && inTime(check.Liveness, t.rig.AwaitWhole), nil
}

func (t *trial) awaitJobs(ctx context.Context) error {
	if err := t.clients.Drain(ctx); err != nil {
		return err
	}
	return rig.Until(ctx, func() error {
		jobs, err := t.rig.Client.Jobs(ctx, 0)
		for _, job := range jobs {
			if job.GetPhase() != wire.Phase_PHASE_DONE {
				return fmt.Errorf("job %s is still in its %s phase", job.GetSpec().GetName(), job.Step())
			}
		}
		return err
	})
}

// collect gathers the evidence, and saves it for whoever has to explain a failure.
func (t *trial) collect(ctx context.Context) (e check.Evidence, err error) {
	e = check.Evidence{
		Harms: t.report.Harms, ShortLimits: t.Probed, ClocksSkewed: t.Faults[nemesis.SkewClock] > 0,
		Picture: filepath.Join(t.Dir, "history.html"), Outputs: map[string]workload.Files{}, Nodes: map[id.Worker]string{},
	}
	for _, node := range t.rig.Workers {
		workers, err := node.WorkerIDs()
		if err != nil {
			return e, err
		}
		for _, worker := range workers {
			e.Nodes[worker] = string(node.Name)
		}
	}
	if e.Record, e.Finals, err = t.clients.Conclude(ctx); err != nil {
		return e, err
	}
	for _, job := range e.Jobs {
		if job.Run > 0 {
			continue
		}
		if e.Outputs[job.Output], err = t.clients.ReadOutput(job.Output); err != nil {
			return e, err
		}
	}
	t.Jobs, t.Calls = len(e.Finals), len(e.History)
	for _, files := range e.Outputs {
		if files != nil {
			t.Succeeded++
		}
	}
	for _, series := range e.Series {
		t.Resumed.count(series)
	}
	journal, err := os.ReadFile(t.clients.Journal())
	e.Journal = string(journal)
	return e, errors.Join(err, t.save("history.json", e.Record), t.save("jobs.json", e.Finals), t.save("harms.json", e.Harms))
}

func (t *trial) save(name string, value any) error {
	text, err := json.MarshalIndent(value, "", "\t")
	return errors.Join(err, os.WriteFile(filepath.Join(t.Dir, name), text, 0o600))
}

// replay stops the idle cluster, and adds a ledger for each coordinator's disk.
func (t *trial) replay(ctx context.Context, ledgers map[string]string) error {
	ctx, cancel := context.WithTimeout(ctx, t.Round.Recovery)
	defer cancel()
	// Once all have caught up with one leader, no log has a tail that never committed.
	if !t.holds(check.Liveness, t.rig.AwaitVoters(ctx)) {
		return nil
	}
	for _, node := range t.rig.Coordinators {
		node.Freeze()
	}
	for _, node := range t.rig.Coordinators {
		node.Kill()
		ledger, err := check.Replay(node.Dir)
		t.holds(check.Replicas, err)
		ledgers[string(node.Name)+"'s disk"] = ledger
	}
	return nil
}
