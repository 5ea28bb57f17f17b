package command

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/raftmr/raftmr/internal/pipe"
	"github.com/raftmr/raftmr/mr"
)

// ends holds the two ends of a pipe.
type ends struct{ r, w *os.File }

func (e ends) close() {
	e.r.Close()
	e.w.Close()
}

// run starts the command once. feed writes its input, on another goroutine,
// and consume gets its output in blocks of whole lines. file names that input
// in messages, and is empty for a combiner or reducer.
func (a *attempt) run(file string, env environment, feed func(stdin io.Writer) error, consume func(block []byte) error) error {
	var stdin, stdout, stderr ends
	for _, e := range []*ends{&stdin, &stdout, &stderr} {
		open := pipe.New
		if e == &stderr {
			open = os.Pipe
		}
		var err error
		if e.r, e.w, err = open(); err != nil {
			return err
		}
		defer e.close()
	}
	// The input is opened and read while the command starts.
	var helpers sync.WaitGroup
	var feedErr error
	helpers.Go(func() {
		feedErr = feed(stdin.w)
		stdin.w.Close()
	})
	cmd, err := a.program.start(a.dir, slices.Concat(a.env, env), stdin.r, stdout.w, stderr.w)
	if err != nil {
		stdin.w.Close()
		helpers.Wait()
		return fmt.Errorf("starting the %s: %w%s", a.role, err, a.startHint())
	}
	// stdin.r stays open in this process, so that we can see how much the command has not read.
	stdout.w.Close()
	stderr.w.Close()

	logged := make(chan symptoms)
	go func() { logged <- a.readStderr(stderr.r) }()
	stopWatching := a.watchReading(stdin.r)
	wait := sync.OnceValue(cmd.Wait)
	var consuming atomic.Bool
	stopWatchingExit := a.watchExit(wait, &consuming, stdout.r, stderr.r)

	consumeErr := a.stdout.each(stdout.r, func(block []byte) error {
		a.task.Progress()
		consuming.Store(true)
		defer consuming.Store(false)
		return consume(block)
	})
	if consumeErr != nil {
		// The command's own children end when they find their pipes closed.
		_ = cmd.Process.Kill() // This fails if the command has already ended.
		stdout.close()
		stderr.close()
	}
	exitErr := wait()
	stopWatching()
	stdin.w.Close()
	seen := <-logged
	if cutOff := stopWatchingExit(); cutOff && errors.Is(consumeErr, os.ErrClosed) {
		consumeErr = nil
	}
	helpers.Wait()

	if errors.Is(feedErr, os.ErrClosed) || pending(stdin.r) > 0 {
		a.leftUnread, feedErr = true, nil
	}
	who := "the " + a.role
	if file != "" {
		who += " of " + file
	}
	if err := errors.Join(consumeErr, feedErr); err != nil {
		return fmt.Errorf("%s: %w", who, err)
	}
	if exit, ok := errors.AsType[*exec.ExitError](exitErr); ok {
		if a.hadoop != nil && a.hadoop.IgnoreExitStatus {
			return nil
		}
		return fmt.Errorf("%s failed with %w: %s%s", who, exit, a.text, a.hint(exit, seen))
	}
	if seen.binaryInput && a.hadoop == nil {
		return mr.BadInput(fmt.Errorf("%s lost lines: grep holds back input that isn't UTF-8 text. Use grep -a, or name the input's --encoding", who))
	}
	return exitErr
}

// watchInterval is how often the task checks whether a command has read more of its input.
const watchInterval = 200 * time.Millisecond

// watchReading reports progress while a command takes bytes from its input.
// The task's own writes don't show that, as a slow command can take a long time
// over what the pipe already holds.
func (a *attempt) watchReading(stdin *os.File) (stop func()) {
	done, stopped := make(chan struct{}), make(chan struct{})
	// Most commands on small files end before this starts.
	timer := time.AfterFunc(watchInterval, func() {
		defer close(stopped)
		for ticks, last := time.Tick(watchInterval), 0; ; {
			if now := pending(stdin); now != last {
				last = now
				a.task.Progress()
			}
			select {
			case <-done:
				return
			case <-ticks:
			}
		}
	})
	return func() {
		if close(done); !timer.Stop() {
			<-stopped
		}
	}
}
