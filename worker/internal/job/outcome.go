package job

import (
	"context"
	"errors"
	"strings"

	"github.com/raftmr/raftmr/internal/input"
	"github.com/raftmr/raftmr/internal/staging"
	"github.com/raftmr/raftmr/internal/taskproto"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/worker/internal/exchange"
	"github.com/raftmr/raftmr/worker/internal/process"
)

// verdict is an error whose outcome is already known.
type verdict struct {
	error
	outcome wire.Outcome
}

func ownFault(err error) error     { return verdict{err, wire.Outcome_OUTCOME_FAILED} }
func fatal(err error) error        { return verdict{err, wire.Outcome_OUTCOME_FATAL} }
func clusterFault(err error) error { return verdict{err, wire.Outcome_OUTCOME_FAULTED} }
func declined(err error) error     { return verdict{err, wire.Outcome_OUTCOME_DECLINED} }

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
	case errors.As(err, new(*exchange.MissingError)):
		return wire.Outcome_OUTCOME_STARVED
	case errors.Is(err, input.ErrNotShared), errors.Is(err, staging.ErrNotVisible):
		return wire.Outcome_OUTCOME_DECLINED
	case blame == taskproto.BlameInput, errors.Is(err, input.ErrBad), errors.Is(err, staging.ErrOutputExists), errors.Is(err, staging.ErrDamaged):
		return wire.Outcome_OUTCOME_FATAL
	case blame == taskproto.BlameCode, errors.As(err, new(*process.ExitError)), errors.Is(err, staging.ErrBadName):
		return wire.Outcome_OUTCOME_FAILED
	default:
		return wire.Outcome_OUTCOME_FAULTED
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
	if missing, ok := errors.AsType[*exchange.MissingError](err); ok {
		for _, attempt := range missing.Attempts[:min(len(missing.Attempts), maxMissing)] {
			result.Missing = append(result.Missing, uint32(attempt))
		}
	}
	message := clip(strings.TrimSpace(err.Error()), maxCauseBytes)
	if result.Outcome == wire.Outcome_OUTCOME_FAILED {
		if !strings.Contains(message, where.name) {
			message += "\ninput: " + clip(where.name, maxNameBytes)
		}
		room := maxMessageBytes - len(message) - len("\nstderr:\n")
		printed := strings.ToValidUTF8(a.Log.Excerpt(room), "") // a cut may split a character
		if lastLine := printed[strings.LastIndexByte(printed, '\n')+1:]; !strings.Contains(message+"\n", lastLine+"\n") {
			message += "\nstderr:\n" + printed
		}
	}
	result.Message = message
	return result
}
