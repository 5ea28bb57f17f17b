package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/raftmr/raftmr/jepsen-tests/check"
	"github.com/raftmr/raftmr/jepsen-tests/nemesis"
	"github.com/raftmr/raftmr/jepsen-tests/round"
)

// roundDuration keeps a round's jobs within what a cluster remembers.
const roundDuration = 15 * time.Second

// shownViolations bounds what one failed round prints.
const shownViolations = 10

// maxExtraRounds bounds the rounds that a soak spends on faults that have not struck.
const maxExtraRounds = 30

// campaign is rounds with seeds in a row, until there have been enough.
type campaign struct {
	seed     uint64
	parallel int
	keep     bool
	// only, if set, names the faults that the next round keeps to.
	only []string
	// enough is asked before each round, with the lock held. It may change only.
	enough func() bool

	mu                     sync.Mutex
	started                int
	faults                 nemesis.Counts
	jobs, succeeded, calls int
	resumed                round.Resumed
	slowestRecovery        time.Duration
}

func (b builder) campaignCommand(c *campaign, use, short string) *cobra.Command {
	command := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(command *cobra.Command, _ []string) error {
		binaries, err := b.binaries(command.Context())
		if err != nil {
			return err
		}
		return c.run(command.Context(), binaries)
	}}
	command.Flags().Uint64Var(&c.seed, "seed", rand.Uint64N(1e9), "the first round's seed; drawn anew for each run")
	command.Flags().IntVar(&c.parallel, "parallel", c.parallel, "clusters to run at once")
	command.Flags().BoolVar(&c.keep, "keep", false, "keep the history and logs of rounds that pass, too")
	return command
}

func (b builder) shortCommand() *cobra.Command {
	c := &campaign{parallel: 1}
	command := b.campaignCommand(c, "short", "Run a few rounds of faults, in about three minutes")
	rounds := command.Flags().Int("rounds", 8, "rounds to run")
	command.Flags().StringArrayVar(&c.only, "only", nil, "keep to the fault with this name; repeat for more")
	c.enough = func() bool { return c.started >= *rounds }
	return command
}

func (b builder) soakCommand() *cobra.Command {
	c := &campaign{parallel: 2}
	command := b.campaignCommand(c, "soak", "Run rounds until enough faults of every kind have struck")
	faults := command.Flags().Int("faults", 5000, "faults to pass")
	kills := command.Flags().Int("leader-kills", 500, "kills of the leader among them")
	extraRounds := 0
	c.enough = func() bool {
		if c.faults.Total() < *faults || c.faults[nemesis.KillLeader] < *kills {
			return false
		}
		// A fault with a narrow window may not have struck yet. The last rounds keep to such faults.
		c.only = c.missing()
		extraRounds++
		return len(c.only) == 0 || extraRounds > maxExtraRounds
	}
	command.PostRunE = func(*cobra.Command, []string) error {
		if missing := c.missing(); len(missing) > 0 {
			return fmt.Errorf("these faults never struck: %q", missing)
		}
		return nil
	}
	return command
}

// missing lists the faults that this user can do, and that have not struck.
func (c *campaign) missing() []string {
	return slices.DeleteFunc(nemesis.Names(), func(name string) bool {
		return c.faults[name] > 0 || name == nemesis.OverflowScratch && os.Geteuid() != 0
	})
}

func (c *campaign) run(ctx context.Context, binaries round.Binaries) error {
	if c.parallel < 1 {
		return errors.New("--parallel must be at least 1")
	}
	for _, name := range c.only {
		if !slices.Contains(nemesis.Names(), name) {
			return fmt.Errorf("there is no fault named %q; the faults are:\n%s", name, strings.Join(nemesis.Names(), "\n"))
		}
	}
	began := time.Now()
	c.faults = nemesis.Counts{}
	group, ctx := errgroup.WithContext(ctx)
	for range c.parallel {
		group.Go(func() error {
			for r, more := c.next(); more; r, more = c.next() {
				result, err := r.Run(ctx, binaries)
				if err := c.report(r, result, err); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if c.resumed.Reused == 0 {
		return fmt.Errorf("%s: no run reused any work, so resuming was not tested: %s", check.Reuse, c.resumed)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, name := range nemesis.Names() {
		fmt.Fprintf(table, "  %s\t%d\n", name, c.faults[name])
	}
	fmt.Fprintf(table, "Resuming: %s.\n", c.resumed)
	fmt.Fprintf(table, "No violation in %d rounds from seed %d (%s): %d faults, %d of them leader kills; %d jobs, %d outputs and %d calls checked; slowest recovery %.1f s.\n",
		c.started, c.seed, time.Since(began).Round(time.Second), c.faults.Total(), c.faults[nemesis.KillLeader], c.jobs, c.succeeded, c.calls, c.slowestRecovery.Seconds())
	return table.Flush()
}

func (c *campaign) next() (r round.Round, more bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.enough() {
		return r, false
	}
	c.started++
	r = round.FromSeed(c.seed+uint64(c.started-1), roundDuration)
	if r.Keep = c.keep; len(c.only) > 0 {
		r.Plan = nemesis.PlanOnly(r.Seed, c.only)
	}
	return r, true
}

func (c *campaign) report(r round.Round, result round.Result, err error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if errors.Is(err, context.Canceled) {
		return err
	}
	for _, violation := range result.Violations[:min(len(result.Violations), shownViolations)] {
		err = errors.Join(err, errors.New(violation.String()))
	}
	if err != nil {
		again := "go run ./jepsen-tests short --rounds 1"
		for _, name := range r.Only {
			again += fmt.Sprintf(" --only %q", name)
		}
		return fmt.Errorf("%s failed:\n%w\nIts history and logs are in %s. To run it again: %s --seed %d", r, err, result.Dir, again, r.Seed)
	}
	fmt.Printf("%s: %d faults, %d jobs, %d calls, recovered in %.1f s\n", r, result.Faults.Total(), result.Jobs, result.Calls, result.Recovery.Seconds())
	if c.keep {
		fmt.Println("  kept in", result.Dir)
	}
	c.faults.Add(result.Faults)
	c.resumed.Add(result.Resumed)
	c.jobs, c.succeeded, c.calls = c.jobs+result.Jobs, c.succeeded+result.Succeeded, c.calls+result.Calls
	c.slowestRecovery = max(c.slowestRecovery, result.Recovery)
	return nil
}
