package job

import (
	"context"
	"errors"
	"slices"
	"strings"
	"syscall"

	"github.com/raftmr/raftmr/internal/blob"
	"github.com/raftmr/raftmr/internal/clip"
	"github.com/raftmr/raftmr/internal/commit"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/input"
	"github.com/raftmr/raftmr/internal/shuffle/transfer"
	"github.com/raftmr/raftmr/internal/staging"
	"github.com/raftmr/raftmr/internal/taskproto"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/worker/internal/process"
)

// errStopped is the cause that ends an attempt which the task table has stopped.
var errStopped = errors.New("the attempt was stopped")

// verdict is an error whose outcome is already known.
type verdict struct {
	error
	outcome wire.Outcome
	// transient marks a system error that is likely to pass by itself.
	transient bool
}

func (v verdict) Unwrap() error { return v.error }

func ownFault(err error) error { return verdict{error: err, outcome: wire.Outcome_OUTCOME_USER_ERROR} }
func fatal(err error) error    { return verdict{error: err, outcome: wire.Outcome_OUTCOME_FATAL} }
func clusterFault(err error) error {
	return verdict{error: err, outcome: wire.Outcome_OUTCOME_SYSTEM_ERROR}
}
func declined(err error) error  { return verdict{error: err, outcome: wire.Outcome_OUTCOME_DECLINED} }
func transient(err error) error { return verdict{err, wire.Outcome_OUTCOME_SYSTEM_ERROR, true} }

// passingErrnos are what a network file system gives while its server is away,
// and a busy machine while it is short of something.
var passingErrnos = []syscall.Errno{
	syscall.EIO, syscall.ESTALE, syscall.ETIMEDOUT, syscall.ENOTCONN, syscall.EHOSTDOWN, syscall.EHOSTUNREACH,
	syscall.EAGAIN, syscall.ENOMEM, syscall.EMFILE, syscall.ENFILE,
}

// persistent reports whether a system error is one that waiting won't mend. It
// looks at the text, since that is all that a task process sends of its errors.
func persistent(err error) bool {
	if v, ok := errors.AsType[verdict](err); ok {
		return !v.transient
	}
	return !blob.Transient(err) && !slices.ContainsFunc(passingErrnos, func(errno syscall.Errno) bool { return strings.Contains(err.Error(), errno.Error()) })
}

// outcomeOf blames the cluster for whatever nobody else is known to have caused.
func outcomeOf(err error) wire.Outcome {
	if v, ok := errors.AsType[verdict](err); ok {
		return v.outcome
	}
	var blame taskproto.Blame
	if failure, ok := errors.AsType[*taskproto.Failure](err); ok {
		blame = failure.Blame
	}
	switch {
	case errors.Is(err, errStopped):
		return wire.Outcome_OUTCOME_STOPPED
	case errors.As(err, new(*transfer.MissingError)), errors.As(err, new(*commit.LostOutputError)):
		return wire.Outcome_OUTCOME_FETCH_FAILED
	case blame == taskproto.BlameUnfit, errors.Is(err, input.ErrNotShared), errors.Is(err, staging.ErrNotVisible):
		return wire.Outcome_OUTCOME_DECLINED
	case blame == taskproto.BlameInput, errors.Is(err, input.ErrBad), errors.Is(err, commit.ErrOutputExists), errors.Is(err, staging.ErrDamaged):
		return wire.Outcome_OUTCOME_FATAL
	case blame == taskproto.BlameCode, errors.As(err, new(*process.ExitError)), errors.Is(err, commit.ErrBadName):
		return wire.Outcome_OUTCOME_USER_ERROR
	default:
		return wire.Outcome_OUTCOME_SYSTEM_ERROR
	}
}

// reading adds the name of the input to a map's error.
type reading struct {
	error
	name string
}

func (r reading) Unwrap() error { return r.error }

// failed makes the result of an attempt that ended in err. Its message has the
// cause, then the input's name and what the task printed, unless the cause
// already tells them.
func failed(a *Attempt, err error) *wire.Result {
	where, _ := errors.AsType[reading](err)
	if cause := context.Cause(a.ctx); cause != nil {
		err = cause
	}
	result := &wire.Result{Job: a.assignment.GetJob(), Attempt: uint32(a.id()), Outcome: outcomeOf(err)}
	result.Persistent = result.Outcome == wire.Outcome_OUTCOME_SYSTEM_ERROR && persistent(err)
	var gone []id.Attempt
	if missing, ok := errors.AsType[*transfer.MissingError](err); ok {
		gone = missing.Attempts
		for _, host := range missing.Unreachable {
			result.Unreachable = append(result.Unreachable, string(host))
		}
	} else if lost, ok := errors.AsType[*commit.LostOutputError](err); ok {
		gone = lost.Attempts
	}
	for _, attempt := range gone[:min(len(gone), maxMissing)] {
		result.Missing = append(result.Missing, uint32(attempt))
	}
	message, room := clip.Middle(strings.TrimSpace(err.Error()), maxCauseBytes), maxMessageBytes
	if result.Outcome == wire.Outcome_OUTCOME_STOPPED {
		// The task table puts its reason for stopping the attempt first.
		message, room = "", maxMessageBytes-maxStatusBytes
	}
	if result.Outcome == wire.Outcome_OUTCOME_USER_ERROR || result.Outcome == wire.Outcome_OUTCOME_STOPPED {
		if !strings.Contains(message, where.name) {
			message += "\ninput: " + clip.Text(where.name, maxNameBytes)
		}
		room -= len(message) + len("\nstderr:\n")
		printed := strings.ToValidUTF8(a.Log.Excerpt(room), "") // a cut may split a character
		if lastLine := printed[strings.LastIndexByte(printed, '\n')+1:]; !strings.Contains(message+"\n", lastLine+"\n") {
			message += "\nstderr:\n" + printed
		}
	}
	result.Message = message
	return result
}
