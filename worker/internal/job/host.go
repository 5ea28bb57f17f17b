package job

import (
	"cmp"
	"context"
	"errors"
	"os"
	"syscall"

	"github.com/raftmr/raftmr/internal/pipe"
	"github.com/raftmr/raftmr/internal/shuffle/transfer"
	"github.com/raftmr/raftmr/internal/taskproto"
)

// A task is its process's host. The calls come on the goroutine that runs it.
var _ taskproto.Host = (*task)(nil)

var errOutOfPlace = ownFault(errors.New("the task process asked for a file that its kind of task doesn't have"))

// serve counts a call's time as the worker's, and remembers why it failed.
func (t *task) serve(allowed bool, open func() (*os.File, error)) (file *os.File, err error) {
	defer t.attempt.Step("opening a file for the task")()
	if err = errOutOfPlace; allowed {
		file, err = open()
	}
	t.refusal = cmp.Or(t.refusal, err)
	return file, err
}

func (t *task) OpenInput(segment int, offset, expect int64) (*os.File, error) {
	return t.serve(t.split != nil, func() (*os.File, error) {
		if t.reader == nil {
			t.reader = t.split.NewReader(t.attempt.ctx, t.attempt.Step)
		}
		t.segment = segment
		return t.reader.Open(segment, offset, expect)
	})
}

func (t *task) CreateOutput(name string) (*os.File, error) {
	return t.serve(t.output != nil, func() (*os.File, error) { return t.output.Create(name) })
}

func (t *task) CreateShuffle() (*os.File, error) {
	return t.serve(t.Kind == taskproto.Run && len(t.Stage.Outputs) > 0 && !t.hasOutput, func() (*os.File, error) {
		t.hasOutput = true
		return t.job.Store().Create(t.Attempt)
	})
}

func (t *task) OpenStageInput(input int) (*os.File, error) {
	return t.serve(input >= 0 && input < len(t.inputs) && t.stopFetch[input] == nil, func() (*os.File, error) {
		theirs, ours, err := pipe.New()
		if err != nil {
			return nil, err
		}
		ctx, cancel := context.WithCancel(t.attempt.ctx)
		done := make(chan struct{})
		go func() {
			defer close(done)
			t.fetch(ctx, input, ours)
		}()
		t.stopFetch[input] = func() {
			cancel()
			ours.Close()
			<-done
		}
		return theirs, nil
	})
}

// fetch ends the stream only once it is whole. If it can't be, the task is
// killed instead, so that it never works on only a part of its input.
func (t *task) fetch(ctx context.Context, input int, stream *os.File) {
	var err error
	if t.gathered != nil {
		_, err = stream.Write(t.gathered[input])
	} else {
		err = t.fetchInto(ctx, t.inputs[input], stream)
	}
	switch {
	case err == nil:
		stream.Close()
	case ctx.Err() == nil && !errors.Is(err, syscall.EPIPE): // Otherwise the task has ended, or closed the stream.
		t.attempt.abort(err)
	}
}

func (t *task) fetchInto(ctx context.Context, input stageInput, stream *os.File) error {
	return t.job.site.Peers.Fetch(ctx, transfer.Request{
		Job: t.job.id, Partitions: input.partitions(),
		Sources: input.Sources, Store: t.job.Store(), Step: t.attempt.Step, Size: &t.attempt.size,
		Outdated: func(ctx context.Context) bool { return t.job.outdated(ctx, input) },
	}, stream)
}

func (t *task) Progress(fraction float64, status string) { t.attempt.setProgress(fraction, status) }

func (t *task) closeStreams() (notes []string, err error) {
	for _, stop := range t.stopFetch {
		stop()
	}
	if t.reader != nil {
		return t.reader.Close()
	}
	return nil, nil
}
