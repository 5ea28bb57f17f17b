package coordinator

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/raftmr/raftmr/coordinator/schedule"
	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/store"
)

const (
	// tick is how often time limits are checked and unhurried commands logged.
	tick = 100 * time.Millisecond
	// batchBytes bounds one proposal, and the others in its entry. With the
	// scheduler's commands that stays under store.MaxEntryBytes.
	batchBytes = 256 << 10
)

// leader is what a node holds in memory for one term of leading.
//
// Locks are taken in the order machine, then mu.
type leader struct {
	name    id.Node
	cluster id.Cluster
	term    *store.Term[fsm.Effects]
	machine *machine
	log     *slog.Logger
	// count is told what each entry did.
	count func(*fsm.State, fsm.Effects)
	// ctx ends when this leader must stop serving.
	ctx   context.Context
	stop  context.CancelFunc
	began time.Time
	wake  chan struct{}
	// scheduler is used by the loop alone.
	scheduler *schedule.Scheduler

	mu       sync.Mutex
	inbox    []*proposal
	sessions map[id.Worker]*session
	// roster holds the same sessions in order of arrival.
	roster  []*session
	silence map[id.Worker]time.Duration
	// leaving holds the workers that have said that they are draining.
	leaving map[id.Worker]bool
	// milestones close when their job gets past a step that a client waits for.
	milestones map[id.Job]chan struct{}
	winners    map[id.Job]*winnerPages
}

// proposal is a command on its way into the log.
type proposal struct {
	command *wire.Command
	// applied, if set, runs on the loop once the entry has been applied, with
	// both locks held.
	applied func(*fsm.State, *fsm.Refusal)
}

func newLeader(ctx context.Context, term *store.Term[fsm.Effects], m *machine, name id.Node, cluster id.Cluster, log *slog.Logger) *leader {
	l := &leader{
		name: name, cluster: cluster, term: term, machine: m, log: log,
		began: time.Now(), wake: make(chan struct{}, 1), scheduler: schedule.New(),
		sessions: map[id.Worker]*session{}, silence: map[id.Worker]time.Duration{}, leaving: map[id.Worker]bool{},
		milestones: map[id.Job]chan struct{}{}, winners: map[id.Job]*winnerPages{},
	}
	l.ctx, l.stop = context.WithCancel(ctx)
	context.AfterFunc(term.Context(), l.stop)
	return l
}

// nowMS follows the monotonic clock, so a jump of the wall clock trips no limit.
func (l *leader) nowMS() int64 { return l.began.UnixMilli() + time.Since(l.began).Milliseconds() }

// locked runs f with both locks.
func (l *leader) locked(f func(*fsm.State)) {
	l.machine.read(func(state *fsm.State) {
		l.mu.Lock()
		defer l.mu.Unlock()
		f(state)
	})
}

// run leads until the term ends. It keeps one entry in flight, so whatever
// arrives during a commit shares the next.
func (l *leader) run(ready func()) error {
	defer l.stop()
	lead := &wire.Lead{Cluster: string(l.cluster), Leader: string(l.name), Term: l.term.Number()}
	if err := l.commit(nil, []*wire.Command{{Kind: &wire.Command_Lead{Lead: lead}}}); err != nil {
		return err
	}
	ready()
	l.probeAbsentWorkers()
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-l.wake:
		case <-ticker.C:
			l.countSilence()
			l.relievePausedWorkers()
		case <-l.ctx.Done():
			return l.ctx.Err()
		}
		if batch, decided := l.gather(); len(batch)+len(decided) > 0 {
			if err := l.commit(batch, decided); err != nil {
				return err
			}
		}
	}
}

// gather takes the waiting proposals, and asks the scheduler what follows them.
func (l *leader) gather() (batch []*proposal, decided []*wire.Command) {
	l.locked(func(state *fsm.State) {
		situation := schedule.Situation{NowMS: l.nowMS()}
		count, size := 0, 0
		for ; count < len(l.inbox) && size < batchBytes; count++ {
			size += proto.Size(l.inbox[count].command)
			if result := l.inbox[count].command.GetFinish(); result != nil {
				situation.Finishing = append(situation.Finishing, result)
			}
		}
		batch, l.inbox = l.inbox[:count], slices.Clone(l.inbox[count:])
		for _, s := range l.roster {
			if s.paused == "" {
				situation.Available = append(situation.Available, s.worker)
			}
		}
		decision := l.scheduler.Decide(state, situation)
		for _, held := range decision.Recalls {
			l.sessions[id.Worker(held.Attempt.GetWorker())].recall(held.Ref())
		}
		decided = decision.Commands
	})
	return batch, decided
}

// commit logs one entry and acts on it. After an error the entry's fate is
// unknown, so this leader's memory may be behind the state, and it must stop.
func (l *leader) commit(batch []*proposal, decided []*wire.Command) error {
	entry := &wire.Entry{Format: fsm.Format, NowMs: l.nowMS()}
	for _, p := range batch {
		entry.Commands = append(entry.Commands, p.command)
	}
	entry.Commands = append(entry.Commands, decided...)
	encoded, err := proto.Marshal(entry)
	if err != nil {
		return err
	}
	effects, err := l.term.Apply(l.ctx, encoded)
	if err != nil {
		return err
	}
	l.locked(func(state *fsm.State) {
		l.scheduler.Observe(entry, effects)
		l.count(state, effects)
		l.dispatch(effects)
		for position, p := range batch {
			if p.applied != nil {
				p.applied(state, effects.Refusals[position])
			}
		}
		if len(batch)+len(effects.Assigned)+len(effects.Ended) > 0 {
			l.hurry()
		}
	})
	return nil
}

// dispatch tells workers and waiting clients what an entry did.
func (l *leader) dispatch(effects fsm.Effects) {
	for _, ended := range effects.Ended {
		if s := l.sessions[id.Worker(ended.Attempt.GetWorker())]; s != nil {
			s.drop(ended.Ref())
		}
		if phase := ended.Attempt.GetPhase(); phase != wire.Phase_PHASE_MAP && phase != wire.Phase_PHASE_REDUCE {
			l.passMilestone(ended.Job.ID())
		}
	}
	for _, assigned := range effects.Assigned {
		if s := l.sessions[id.Worker(assigned.Attempt.GetWorker())]; s != nil && assigned.Attempt.GetOutcome() == wire.Outcome_OUTCOME_UNSPECIFIED {
			s.assign(assigned)
		}
	}
	for _, job := range effects.Retired {
		for _, s := range l.roster {
			s.forget(job)
		}
		l.passMilestone(job)
		delete(l.winners, job)
	}
}

// relievePausedWorkers lets them forget a job before its clean-up. That may be
// what frees the disk of the only worker left to do it.
func (l *leader) relievePausedWorkers() {
	l.locked(func(state *fsm.State) {
		for _, s := range l.roster {
			if s.paused == "" || len(s.held) > 0 {
				continue
			}
			for job := range s.jobs {
				if state.Job(job).GetState().Ended() {
					s.forget(job)
				}
			}
		}
	})
}

func (l *leader) passMilestone(job id.Job) {
	if milestone := l.milestones[job]; milestone != nil {
		close(milestone)
		delete(l.milestones, job)
	}
}

// hurry makes the loop run now, not at the next tick.
func (l *leader) hurry() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// propose logs a command and waits for applied to have run. After an error the
// command may still take effect.
func (l *leader) propose(ctx context.Context, command *wire.Command, applied func(*fsm.State, *fsm.Refusal)) error {
	done := make(chan struct{})
	l.mu.Lock()
	l.inbox = append(l.inbox, &proposal{command, func(state *fsm.State, refusal *fsm.Refusal) {
		applied(state, refusal)
		close(done)
	}})
	l.mu.Unlock()
	l.hurry()
	select {
	case <-done:
		return nil
	case <-l.ctx.Done():
		return errDeposed()
	case <-ctx.Done():
		return ctx.Err()
	}
}
