package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/raftmr/raftmr/jepsen-tests/check"
	"github.com/raftmr/raftmr/jepsen-tests/nemesis"
	"github.com/raftmr/raftmr/jepsen-tests/overlay"
	"github.com/raftmr/raftmr/jepsen-tests/round"
)

// A planted bug gets a few brief rounds in which to show.
const (
	huntRounds   = 10
	huntDuration = 6 * time.Second
	huntRecovery = 15 * time.Second
)

func (b builder) bugsCommand() *cobra.Command {
	var names []string
	for _, bug := range overlay.Bugs {
		names = append(names, bug.Name)
	}
	return &cobra.Command{
		Use:       "bugs [NAME...]",
		Short:     "Plant each bug in a build of its own, and show which checker catches it",
		ValidArgs: names,
		Args:      cobra.OnlyValidArgs,
		RunE: func(command *cobra.Command, wanted []string) (failure error) {
			for _, bug := range overlay.Bugs {
				if len(wanted) > 0 && !slices.Contains(wanted, bug.Name) {
					continue
				}
				hunt := b.huntInCluster
				if bug.Test != nil {
					hunt = b.huntInTest
				}
				if proof, err := hunt(command.Context(), bug); err != nil {
					failure = errors.Join(failure, fmt.Errorf("%s: %w", bug.Name, err))
				} else {
					fmt.Printf("%-27s caught by %-13s %.130s\n", bug.Name, bug.Checker, strings.Join(strings.Fields(proof), " "))
				}
			}
			return failure
		},
	}
}

func (b builder) huntInCluster(ctx context.Context, bug overlay.Bug) (proof string, err error) {
	var binaries round.Binaries
	if binaries.Probed, err = b.build(ctx, "raftmr", "./cmd/raftmr", bug.Build()); err != nil {
		return "", err
	}
	binaries.Shipped = binaries.Probed
	if binaries.Jobs, err = b.jobs(ctx, bug.Edits); err != nil {
		return "", err
	}
	// Only must not be nil, so that a bug that names no fault gets none.
	plan := nemesis.Plan{Probed: !bug.Shipped, Only: append([]string{}, bug.Faults...), Lasting: bug.Lasting}
	r := round.Round{Plan: plan, Coordinators: 3, Workers: 3, Duration: huntDuration, Recovery: huntRecovery, MostlyResume: bug.Resuming}
	if bug.Shipped || bug.Resuming {
		r.Duration = roundDuration // Its faults must be able to outlast the real time limits, or its jobs to run several times.
	}
	if bug.Lasting != "" {
		r.Recovery = round.RecoveryLimit // A shorter bound might not hold even without the bug.
	}
	for seed := range uint64(huntRounds) {
		r.Seed = seed
		result, err := r.Run(ctx, binaries)
		if err := errors.Join(err, os.RemoveAll(result.Dir)); err != nil {
			return "", err
		}
		for _, violation := range result.Violations {
			if violation.Checker == check.Checker(bug.Checker) {
				return fmt.Sprintf("in round %d: %s", seed+1, violation.Detail), nil
			}
		}
	}
	return "", fmt.Errorf("%s missed it in %d rounds", bug.Checker, huntRounds)
}

// huntInTest wants the test to pass as the source is, and to fail with the bug
// in the words of the right checker.
func (b builder) huntInTest(ctx context.Context, bug overlay.Bug) (proof string, err error) {
	test := func(flags ...string) ([]byte, error) {
		cmd := exec.CommandContext(ctx, "go", slices.Concat([]string{"test", "-vet=off"}, flags, bug.Test)...)
		cmd.Dir = b.root
		return cmd.CombinedOutput()
	}
	if output, err := test(); err != nil {
		return "", fmt.Errorf("its test fails without it: %w\n%s", err, output)
	}
	flag, err := overlay.Write(b.root, b.dir, bug.Edits)
	if err != nil {
		return "", err
	}
	output, err := test(flag)
	found := regexp.MustCompile(`_test\.go:\d+: (.*` + bug.Checker + `.*)`).FindSubmatch(output)
	if err == nil || found == nil {
		return "", fmt.Errorf("%s missed it:\n%s", bug.Checker, output)
	}
	return fmt.Sprintf("in %s: %s", bug.Test[0], found[1]), nil
}
