package staging

import (
	"errors"
	"maps"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/raftmr/raftmr/internal/blob"
	"github.com/raftmr/raftmr/internal/id"
)

func TestCommitPublishesTheWinnersAndMayBeRepeated(t *testing.T) {
	eachStore(t, func(t *testing.T, fresh func(*testing.T) place) {
		p, ctx := fresh(t), t.Context()
		created, _ := p.finished("")
		if done, err := Done(ctx, created.Output); done || err != nil || len(p.files("out")) > 0 {
			t.Fatalf("before commit: done %v, %v, files %q", done, err, p.files("out"))
		}
		for range 2 {
			check(t, created.Commit(ctx, winners))
		}
		if done, err := Done(ctx, created.Output); !done || !settle(t, created.Area) || !settle(t, created.Area) {
			t.Errorf("after commit: done %v, %v, or not settled as published", done, err)
		}
		for range 2 {
			check(t, created.Cleanup(ctx, true))
		}
		p.holdsOnly(outputOf(""))
	})
}

func TestCrashAtEachStepOfCommit(t *testing.T) {
	for _, then := range []string{"retry", "settle"} {
		t.Run(then, func(t *testing.T) {
			eachStore(t, func(t *testing.T, fresh func(*testing.T) place) {
				outcomes := make(map[bool]bool)
				for crashAt, crashed := int32(1), true; crashed; crashAt++ {
					p := fresh(t)
					created, _ := p.finished("")
					crashed = child{Do: "commit", Created: *created, CrashAt: crashAt}.crashes(t)

					visible := p.files("out")
					_, published := visible["out/_SUCCESS"]
					if (published || p.bucket == nil && len(visible) > 0) && !maps.Equal(visible, outputOf("")) {
						t.Fatalf("a crash at step %d shows %q", crashAt, visible)
					}
					if crashed {
						outcomes[published] = true
					}
					if then == "retry" {
						check(t, created.Commit(t.Context(), winners))
						published = true
					}
					if settle(t, created.Area) != published {
						t.Fatalf("a crash at step %d was not settled as published=%v", crashAt, published)
					}
					check(t, created.Cleanup(t.Context(), published))
					p.holdsOnly(map[bool]tree{true: outputOf("")}[published])
				}
				if len(outcomes) != 2 {
					t.Errorf("the crashes did not fall on both sides of publishing: %v", outcomes)
				}
			})
		})
	}
}

func TestCrashAtEachStepOfCleanup(t *testing.T) {
	eachStore(t, func(t *testing.T, fresh func(*testing.T) place) {
		for crashAt, crashed := int32(1), true; crashed; crashAt++ {
			p := fresh(t)
			created, _ := p.finished("")
			// Half way: on S3, some parts are visible.
			if !(child{Do: "commit", Created: *created, CrashAt: 4}).crashes(t) {
				t.Fatal("the commit finished")
			}
			crashed = child{Do: "cleanup", Created: *created, CrashAt: crashAt}.crashes(t)
			check(t, created.Cleanup(t.Context(), false))
			p.holdsOnly(nil)
		}
	})
}

// atStep runs f once, within the nth step from now. It reports whether it did.
func atStep(t *testing.T, n int32, f func()) (reached func() bool) {
	var steps atomic.Int32
	step = func(string) {
		if steps.Add(1) == n {
			f()
		}
	}
	t.Cleanup(func() { step = func(string) {} })
	return func() bool { return steps.Swap(n) >= n }
}

func TestCommitFrozenAtEachStepCannotChangeWhatWasSettled(t *testing.T) {
	for _, cleaned := range []bool{false, true} {
		eachStore(t, func(t *testing.T, fresh func(*testing.T) place) {
			for n := int32(1); ; n++ {
				p := fresh(t)
				created, _ := p.finished("")
				var published bool
				var meanwhile error
				reached := atStep(t, n, func() {
					if published, meanwhile = created.Settle(t.Context()); cleaned {
						meanwhile = errors.Join(meanwhile, created.Cleanup(t.Context(), published))
					}
				})
				err := created.Commit(t.Context(), winners)
				if !reached() {
					return
				}
				check(t, meanwhile)
				if err == nil && !published {
					t.Errorf("step %d: the commit succeeded after it was settled as unpublished", n)
				}
				if !cleaned {
					check(t, created.Cleanup(t.Context(), published))
				}
				p.holdsOnly(map[bool]tree{true: outputOf("")}[published])
			}
		})
	}
}

func TestTwoAttemptsAtOneCommitBothSucceed(t *testing.T) {
	eachStore(t, func(t *testing.T, fresh func(*testing.T) place) {
		for n := int32(1); ; n++ {
			p := fresh(t)
			created, _ := p.finished("")
			var second error
			reached := atStep(t, n, func() { second = created.Commit(t.Context(), winners) })
			first := created.Commit(t.Context(), winners)
			if !reached() {
				return
			}
			check(t, errors.Join(first, second, created.Cleanup(t.Context(), true)))
			p.holdsOnly(outputOf(""))
		}
	})
}

func TestTwoJobsWithOneOutputGiveOneWinner(t *testing.T) {
	eachStore(t, func(t *testing.T, fresh func(*testing.T) place) {
		// Step 0 lets the two race freely.
		for n := int32(0); ; n++ {
			p := fresh(t)
			a, _ := p.finished("A")
			b, _ := p.finished("B")
			var errB error
			var racing sync.WaitGroup
			commitB := func() { errB = b.Commit(t.Context(), winners) }
			reached := atStep(t, n, commitB)
			if n == 0 {
				racing.Go(commitB)
			}
			errA := a.Commit(t.Context(), winners)
			racing.Wait()
			if !reached() {
				return
			}
			if (errA == nil) == (errB == nil) || settle(t, a.Area) != (errA == nil) || settle(t, b.Area) != (errB == nil) {
				t.Fatalf("step %d: %v; %v", n, errA, errB)
			}
			wantError(t, errors.Join(errA, errB), ErrOutputExists, "/out")
			check(t, errors.Join(a.Cleanup(t.Context(), errA == nil), b.Cleanup(t.Context(), errB == nil)))
			p.holdsOnly(outputOf(map[bool]string{true: "A", false: "B"}[errA == nil]))
		}
	})
}

func TestCommitReplacesNothing(t *testing.T) {
	eachStore(t, func(t *testing.T, fresh func(*testing.T) place) {
		for _, name := range []string{"out/part-0", "out/notes", "out/_SUCCESS", "out"} {
			p := fresh(t)
			created, _ := p.finished("")
			if name == "out" && p.bucket != nil {
				continue // An object doesn't stand in the way of a prefix.
			}
			p.put(name, "precious")
			wantError(t, created.Commit(t.Context(), winners), ErrOutputExists)
			if settle(t, created.Area) {
				t.Errorf("%s was taken for the job's own", name)
			}
			check(t, created.Cleanup(t.Context(), false))
			p.holdsOnly(tree{name: "precious"})
		}
	})
}

func TestOutputThatWasMovedAwayIsNotPublishedAgain(t *testing.T) {
	p := localPlace(t)
	created, _ := p.finished("")
	check(t, created.Commit(t.Context(), winners))
	check(t, os.Rename(created.Output, p.root+"/taken"))
	check(t, created.Commit(t.Context(), winners))
	if !settle(t, created.Area) || len(p.files("out")) > 0 {
		t.Errorf("not settled as published, or published again: %q", p.files("out"))
	}
}

func TestCommitRefusesClashingOrMissingFiles(t *testing.T) {
	eachStore(t, func(t *testing.T, fresh func(*testing.T) place) {
		p := fresh(t)
		created, _ := p.finished("")
		wantError(t, created.Commit(t.Context(), []id.Attempt{2, 3}), ErrDamaged, "part-1")
		wantError(t, created.Commit(t.Context(), []id.Attempt{1, 99}), nil, "attempt 99")
		check(t, created.Cleanup(t.Context(), false))
		p.holdsOnly(nil)
	})
}

func TestNoLateAttemptBringsStagingBack(t *testing.T) {
	eachStore(t, func(t *testing.T, fresh func(*testing.T) place) {
		p, ctx := fresh(t), t.Context()
		created, job := p.finished("")
		frozen := job.NewOutput(ctx, 5, blob.Unwatched)
		f, err := frozen.Create("part-0")
		check(t, err)
		check(t, errors.Join(created.Commit(ctx, winners), created.Cleanup(ctx, true)))

		_, _ = f.WriteString("too late")
		f.Close()
		wantError(t, frozen.Finish(), nil)
		_ = frozen.Discard()
		wantError(t, attempt(ctx, job, 6, tree{"deep/part-0": "too late"}), nil)
		wantError(t, attempt(ctx, job, 7, nil), nil)
		_, err = job.WritePlan(ctx, 8, []byte("too late"))
		wantError(t, err, nil)
		_, err = created.Open(ctx, created.ManifestSHA256)
		wantError(t, err, ErrNotVisible)
		_, _ = created.Settle(ctx)
		_ = created.Commit(ctx, winners)
		p.holdsOnly(outputOf(""))
	})
}

func TestCommitsThatRaceFreelyPublishOneOutput(t *testing.T) {
	eachStore(t, func(t *testing.T, fresh func(*testing.T) place) {
		p := fresh(t)
		created, _ := p.finished("")
		// A commit may fail on meeting another, but never for good.
		check(t, inParallel(3, func(int) error {
			err := created.Commit(t.Context(), winners)
			if errors.As(err, new(*LostOutputError)) || errors.Is(err, ErrOutputExists) || errors.Is(err, ErrDamaged) {
				return err
			}
			return nil
		}))
		check(t, errors.Join(created.Commit(t.Context(), winners), created.Cleanup(t.Context(), true)))
		p.holdsOnly(outputOf(""))
	})
}
