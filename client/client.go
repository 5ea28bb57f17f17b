// Package client submits, watches and cancels raftmr jobs, on a cluster or
// without one.
//
//	c := client.New(client.Config{})
//	defer c.Close()
//	job, err := c.Submit(ctx, client.Spec{Job: "wordcount", Inputs: []string{"books"}, Output: "counts"})
//	if err == nil {
//		job, err = c.Wait(ctx, job.ID)
//	}
//
// Without a cluster, the calling process is the coordinator and the worker. It
// starts its own executable again for each task process. This package takes
// such a process over while it is initialized, so main never runs in it.
package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/raftmr/raftmr/client/internal/embedded"
	coordinators "github.com/raftmr/raftmr/coordinator/client"
	"github.com/raftmr/raftmr/internal/access"
	"github.com/raftmr/raftmr/internal/certs"
	"github.com/raftmr/raftmr/internal/machine"
	"github.com/raftmr/raftmr/internal/wire"
)

// Config says where jobs run. With the zero Config they run on this machine.
type Config struct {
	// Cluster holds the HOST:PORT of any coordinator, or of several.
	Cluster []string
	// Certs is the cluster's folder of certificates. A cluster on loopback needs
	// none, if its processes were started without --certs too.
	Certs string
	// Slots is how many tasks run at once without a cluster. It defaults to one for each core.
	Slots int
	// OnTaskLog, if set, gets what tasks print as they print it, but only without
	// a cluster. It is called from many goroutines, and the task waits for it.
	OnTaskLog func(TaskLog)
	// OnNotice, if set, gets sentences for the user from Submit, such as what a job
	// resumes from or what it waits for.
	OnNotice func(string)
}

// TaskLog is some of what one attempt has printed.
type TaskLog struct {
	// Job is the job's id, and Stage is the stage's name, or "plan".
	Job, Stage string
	// Task is the task's index in its stage. Attempt counts the earlier attempts at it.
	Task, Attempt int
	// Lines are without their ends. They may hold any bytes, control characters too.
	Lines []string
}

// echo adapts OnTaskLog for the private cluster's worker.
func (config Config) echo() func(*wire.Assignment, []string) {
	if config.OnTaskLog == nil {
		return nil
	}
	return func(a *wire.Assignment, lines []string) {
		config.OnTaskLog(TaskLog{Job: a.GetJob(), Stage: a.GetStageName(), Task: int(a.GetTask()), Attempt: int(a.GetNumber()), Lines: lines})
	}
}

func (config Config) notice(format string, args ...any) {
	if config.OnNotice != nil {
		config.OnNotice(fmt.Sprintf(format, args...))
	}
}

func (config Config) privateSlots() (int, error) {
	if config.Slots < 0 {
		return 0, &UsageError{errors.New("--slots must be at least 1")}
	}
	return cmp.Or(config.Slots, machine.Measure().CPUs), nil
}

// Client runs jobs in the place that its Config names. It is safe for concurrent use.
type Client struct {
	config Config
	// busy counts the calls in progress, which Close waits for.
	busy sync.WaitGroup

	mu     sync.Mutex
	closed bool
	// connection is nil until a call needs it.
	connection *connection
	// submitted holds, by id, the jobs that this client has submitted and not yet seen end.
	submitted map[string]*submission
}

// connection leads to a cluster, which may be a private one in this process.
type connection struct {
	*coordinators.Client
	// life is a context that ends when the connection is closed, or when a private cluster fails.
	life  context.Context
	close func()
	// privateDir is a private cluster's folder, which is removed when the cluster is.
	privateDir string
}

// New returns a client, which connects or starts its own worker when first needed. Close it.
func New(config Config) *Client {
	return &Client{config: config, submitted: map[string]*submission{}}
}

// private reports whether jobs run on a cluster that ends with this client.
func (c *Client) private() bool { return len(c.config.Cluster) == 0 }

// Close ends the client's calls. Jobs on a cluster go on. Without a cluster,
// unfinished jobs are stopped, and keep only what a later run could resume from.
func (c *Client) Close() error {
	c.mu.Lock()
	conn := c.connection
	c.closed, c.connection = true, nil
	c.mu.Unlock()
	if conn == nil {
		return nil
	}
	conn.close()
	c.busy.Wait()
	var err error
	for _, job := range c.submitted {
		if c.private() {
			err = errors.Join(err, job.abandon(context.Background()))
		}
		job.staged.Release()
	}
	return err
}

// call runs f with the connection. If that ends first, so does f's context, and
// the error says why.
func (c *Client) call(ctx context.Context, f func(context.Context, *connection) (Status, error)) (Status, error) {
	conn, err := c.acquire()
	if err != nil {
		return Status{}, err
	}
	defer c.busy.Done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(conn.life, cancel)()
	status, err := f(ctx, conn)
	if err != nil && conn.life.Err() != nil {
		err = context.Cause(conn.life)
	}
	return status, err
}

// acquire connects if need be. Unless it fails, the caller must call c.busy.Done.
func (c *Client) acquire() (conn *connection, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, net.ErrClosed
	}
	if c.connection == nil {
		if c.connection, err = c.connect(); err != nil {
			return nil, err
		}
	}
	c.busy.Add(1)
	return c.connection, nil
}

func (c *Client) connect() (*connection, error) {
	if c.private() {
		slots, err := c.config.privateSlots()
		if err != nil {
			return nil, err
		}
		cluster, err := embedded.Start(slots, c.config.echo())
		if err != nil {
			return nil, err
		}
		return &connection{Client: cluster.Client, life: cluster.Life, close: cluster.Close, privateDir: cluster.Dir}, nil
	}
	remote, err := access.Connect(c.config.Cluster, c.config.Certs, certs.Client)
	if _, mistyped := errors.AsType[access.AddressError](err); mistyped {
		return nil, &UsageError{err}
	} else if err != nil {
		return nil, err
	}
	life, end := context.WithCancelCause(context.Background())
	return &connection{Client: remote, life: life, close: func() { end(net.ErrClosed); remote.Close() }}, nil
}
