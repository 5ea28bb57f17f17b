package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/raftmr/raftmr/internal/cluster"
	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
	"github.com/raftmr/raftmr/internal/id"
)

func TestAPipelineNeedsNoModule(t *testing.T) {
	t.Parallel()
	source := ct.SavedFiles(t, manualPage("pipelines.md"))["cities.go"]
	dir := ct.WriteFiles(t, texts{"cities.go": source, "sales.csv": "city,cents\nOslo,5\nLima,9\nOslo,7\n"})
	args := []string{"run", "cities.go", "--input", "sales.csv", "--output", "-"}
	at := place(ct.Command)
	parquet := strings.NewReplacer("flow.WriteText", "parquet.Write", "import ", "import \"github.com/raftmr/raftmr/flow/parquet\"\nimport ").Replace(source)
	ct.Must(t, os.WriteFile(filepath.Join(dir, "table.go"), []byte(parquet), 0o600))
	at.runIn(t, dir, "run", "table.go", "--input", "sales.csv", "--output", "out").Expect(t, 0)
	if !strings.HasPrefix(ct.ReadFiles(t, filepath.Join(dir, "out"))["part-00000.parquet"], "PAR1") {
		t.Error("the job that imports flow/parquet wrote no Parquet file")
	}
	for _, flag := range []string{"--columns=city", "--format=jsonl"} {
		if result := at.runIn(t, dir, append(args, flag)...); result.Status == 0 {
			t.Errorf("%s, which a pipeline can't follow, was accepted", flag)
		}
	}
	plan := at.runIn(t, dir, append(args, "--dry-run")...).Expect(t, 0).Stdout
	if !strings.Contains(plan, "ReadCSV cities.go:13 > Map:13 > SumByKey:16") || !strings.Contains(plan, "WriteText:17") {
		t.Errorf("the dry run doesn't show every step:\n%s", plan)
	}
}

func TestPagerankSurvivesTheLossOfItsLeaderAndAWorker(t *testing.T) {
	t.Parallel()
	const rounds = 40
	var edges strings.Builder
	for i := range 3000 {
		fmt.Fprintf(&edges, "%d\t%d\n", i%700, i*i%701)
	}
	input, calm, output := ct.WriteFiles(t, texts{"edges": edges.String()}), newOutput(t), newOutput(t)
	args := []string{"run", examplePath(t, "pagerank"), "--input", input, "--param", fmt.Sprint("rounds=", rounds), "--reducers", "4", "--split-size", "8KiB"}
	ct.Run(t, ct.Command(t, append(args, "--output", calm)...)).Expect(t, 0)

	c, ctx := ct.Start(t, 3, 2), ct.Context(t)
	job := strings.TrimSpace(ct.Run(t, c.Command(ctx, append(args, "--output", output, "--detach")...)).Expect(t, 0).Stdout)
	jobs := clientOf(t, c)
	round := func() (last uint32) {
		status, err := jobs.Job(ctx, id.Job(job))
		ct.Must(t, err)
		for _, stage := range status.GetStages() {
			last = max(last, stage.GetRound().GetNumber())
		}
		return last
	}
	signalWorkers := func(signal syscall.Signal) {
		for _, worker := range c.Workers {
			ct.Must(t, worker.Signal(signal))
		}
	}
	// The workers are frozen whenever the test isn't looking, so the loop can't end unseen.
	ct.Eventually(t, "the loop reaches its fifth round", func() bool {
		signalWorkers(syscall.SIGSTOP)
		reached := round() >= 5
		if !reached {
			signalWorkers(syscall.SIGCONT)
		}
		return reached
	})
	if now := round(); now >= rounds {
		t.Fatalf("the loop is already in round %d", now)
	}
	ct.Leader(t, c).Kill()
	c.Workers[0].Kill()
	ct.Must(t, c.Workers[1].Signal(syscall.SIGCONT))

	ct.Run(t, c.Command(ctx, "job", "wait", job)).Expect(t, 0)
	wantSameOutput(t, output, ct.ReadFiles(t, calm))
}

func scratchBytes(c *cluster.Cluster) (total int64) {
	for _, worker := range c.Workers {
		// Files come and go meanwhile, so errors are ignored. The job's executable is not counted.
		_ = filepath.WalkDir(filepath.Join(worker.Dir, "scratch"), func(_ string, entry fs.DirEntry, err error) error {
			if info, infoErr := entry.Info(); err == nil && infoErr == nil && info.Mode().IsRegular() && info.Mode()&0o100 == 0 {
				total += info.Size()
			}
			return nil
		})
	}
	return total
}

func TestALoopOf200RoundsNeedsNoMoreScratchThanOneOf5(t *testing.T) {
	t.Parallel()
	var numbers strings.Builder
	for i := range 4000 {
		fmt.Fprintln(&numbers, i)
	}
	input := ct.WriteFiles(t, texts{"numbers": numbers.String()})
	inLastRound := func(rounds string, check func(c *cluster.Cluster)) {
		c, arrived, output := ct.Start(t, 1, 1), filepath.Join(t.TempDir(), "arrived"), newOutput(t)
		wait := ct.Begin(t, c.Command(ct.Context(t), "run", "testdata/rounds.go", "--input", input, "--output", output, "--param", "rounds="+rounds, "--param", "arrived="+arrived))
		ct.Eventually(t, "the loop reaches its last round", func() bool { _, err := os.Stat(arrived); return err == nil })
		check(c)
		ct.Must(t, os.Remove(arrived))
		wait().Expect(t, 0)
		wantParts(t, filepath.Dir(output), onePart(rounds+"\n"))
	}
	var short int64
	inLastRound("5", func(c *cluster.Cluster) { short = scratchBytes(c) })
	inLastRound("200", func(c *cluster.Cluster) {
		// Deleting is not waited for, and an age of 199 takes a byte more than one of 4.
		ct.Eventually(t, fmt.Sprint("scratch is about the ", short, " bytes of the short loop"), func() bool { return scratchBytes(c) <= short*5/4 })
	})
	if short == 0 {
		t.Error("no scratch was found")
	}
}

func TestAHotKeyOnEitherSideOfAJoinStaysWithinTheBudget(t *testing.T) {
	if testing.Short() || runtime.GOOS != "linux" {
		t.Skip("it needs Linux, and writes five times the budget")
	}
	t.Parallel()
	const budgetKiB = 64 << 10
	dir := ct.WriteFiles(t, texts{"hot": fmt.Sprintln(5 * budgetKiB), "cold": "2\n"})
	for _, sides := range [][2]string{{"hot", "cold"}, {"cold", "hot"}} {
		output := newOutput(t)
		ct.Run(t, ct.Command(t, "run", "testdata/hotkey.go", "--memory", "64MiB", "--output", output,
			"--input", filepath.Join(dir, sides[0]), "--named-input", "right="+filepath.Join(dir, sides[1]))).Expect(t, 0)
		for name, content := range ct.ReadFiles(t, output) {
			n, _ := strconv.Atoi(strings.TrimSpace(content))
			if strings.HasPrefix(name, "count") && n != 10*budgetKiB || strings.HasPrefix(name, "peaks") && n > budgetKiB {
				t.Errorf("with the sides %q, %s is %d", sides, name, n)
			}
		}
	}
}
