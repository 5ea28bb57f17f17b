package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/raftmr/raftmr/cmd/internal/corpus"
)

// sparkSession is a running Spark, which does one job for each line it is sent.
type sparkSession struct {
	cmd     *exec.Cmd
	orders  io.WriteCloser
	replies *bufio.Reader
	log     string
	warmed  map[string]bool
}

func (b *bench) startSpark() (s *sparkSession, err error) {
	s = &sparkSession{cmd: exec.Command("python3", "-B", b.program("spark.py")), log: filepath.Join(b.scratch, "spark.log"), warmed: map[string]bool{}}
	log, err := os.Create(s.log)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	s.cmd.Dir, s.cmd.Stderr = b.scratch, log
	s.cmd.Env = append(os.Environ(), "LITERAL="+corpus.RareLiteral, fmt.Sprint("THREADS=", slots), "SPARK_LOCAL_IP=127.0.0.1", "SPARK_LOCAL_DIRS="+b.scratch,
		"PYTHONPATH="+b.program("python"), "PYTHONDONTWRITEBYTECODE=1")
	if s.orders, err = s.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	replies, err := s.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	s.replies = bufio.NewReader(replies)
	return s, s.cmd.Start()
}

func (s *sparkSession) do(job, input, output string) error {
	err := json.NewEncoder(s.orders).Encode([]string{job, input, output})
	if err == nil {
		_, err = s.replies.ReadString('\n')
	}
	if err != nil {
		log, _ := os.ReadFile(s.log)
		return fmt.Errorf("spark: %w\n%s", err, log)
	}
	return nil
}

func (s *sparkSession) close() {
	if s != nil {
		_ = s.orders.Close()
		_ = s.cmd.Wait()
	}
}

// warmSpark is timed in a session that has already run the job on the first file.
func (b *bench) warmSpark(job string) contender {
	return b.sparkAfter("Spark, warm", job, func(_ context.Context, input string) (string, error) { return filepath.Join(input, "00000.txt"), nil })
}

// sparkWarmedOn is timed in a session that has already run the job on an input like this one, but of one file's size.
func (b *bench) sparkWarmedOn(name, job string, input dataset) contender {
	return b.sparkAfter(name, job, func(ctx context.Context, _ string) (string, error) {
		return b.prepare(ctx, input.sized(1, input.bytes/inputFiles))
	})
}

func (b *bench) sparkAfter(name, job string, warmUpInput func(ctx context.Context, input string) (string, error)) contender {
	return contender{
		name: name, missing: sparkJars() == "",
		before: func(ctx context.Context, input string) (err error) {
			if b.spark == nil {
				if b.spark, err = b.startSpark(); err != nil {
					return err
				}
			}
			if b.spark.warmed[job] {
				return nil
			}
			b.spark.warmed[job] = true
			output := filepath.Join(b.scratch, "warm-up")
			defer os.RemoveAll(output)
			if input, err = warmUpInput(ctx, input); err != nil {
				return err
			}
			return b.spark.do(job, input, output)
		},
		run: func(_ context.Context, input, output string) (usage, error) {
			return measure(nil, []int{b.spark.cmd.Process.Pid}, func() error { return b.spark.do(job, input, output) })
		},
	}
}

// coldSpark is timed from the start of its process to the job's end.
func (b *bench) coldSpark(job string) contender {
	return contender{name: "Spark, cold", missing: sparkJars() == "", run: func(_ context.Context, input, output string) (usage, error) {
		s, err := b.startSpark()
		if err != nil {
			return usage{}, err
		}
		defer s.close()
		return measure(nil, []int{s.cmd.Process.Pid}, func() error { return s.do(job, input, output) })
	}}
}
