//go:build !race

package mr_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/raftmr/raftmr/internal/shuffle"
	"github.com/raftmr/raftmr/internal/taskproto"
	"github.com/raftmr/raftmr/mr"
)

const (
	measuredProcess = "MR_TEST_MEASURED_PROCESS"
	budgetBytes     = 32 << 20
	hotValues       = 10 * budgetBytes / 128
)

// streamingHost feeds a map from a generator, and a reducer from that map.
type streamingHost struct {
	dir    string
	digest []byte
}

func piped(write func(io.Writer)) (*os.File, error) {
	reader, writer, err := os.Pipe()
	if err == nil {
		go func() {
			defer writer.Close()
			buffered := bufio.NewWriterSize(writer, 64<<10)
			write(buffered)
			_ = buffered.Flush() // The counts show a short stream.
		}()
	}
	return reader, err
}

func (h *streamingHost) OpenInput(int, int64) (*os.File, error) {
	return piped(func(w io.Writer) {
		var line []byte
		for i := range int64(hotValues) {
			line = append(strconv.AppendInt(line[:0], i, 10), '\n')
			_, _ = w.Write(line)
		}
	})
}

func (h *streamingHost) CreateShuffle() (*os.File, error) {
	return os.Create(filepath.Join(h.dir, "map"))
}

func (h *streamingHost) OpenShuffle() (*os.File, error) {
	file, err := os.Open(filepath.Join(h.dir, "map"))
	if err != nil {
		return nil, err
	}
	extents, err := shuffle.Partition(file, h.digest, 0)
	if err != nil || len(extents) != 1 {
		return nil, errors.Join(err, errors.New("want one extent"))
	}
	return piped(func(w io.Writer) {
		defer file.Close()
		_, _ = w.Write(shuffle.AppendFrameHeader(nil, 0, extents[0].Length))
		_, _ = io.CopyN(w, file, extents[0].Length)
	})
}

func (h *streamingHost) CreateOutput(name string) (*os.File, error) {
	return os.Create(filepath.Join(h.dir, name))
}

func (h *streamingHost) Progress(float64, string) {}

func TestOneKeyOfTenTimesTheBudgetIsReducedWithinIt(t *testing.T) {
	if os.Getenv(measuredProcess) == "" {
		process := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		process.Env = append(os.Environ(), measuredProcess+"=1")
		if output, err := process.CombinedOutput(); err != nil || !strings.Contains(string(output), "peak") {
			t.Fatalf("%v\n%s", err, output)
		} else {
			t.Logf("%s", output)
		}
		return
	}
	type value struct {
		number  int
		padding string
	}
	padding, hot, next := strings.Repeat("x", 128), []byte("hot"), 0
	job := mr.Job[value]{
		Map: func(m *mr.Mapper[value], line []byte) error {
			n, err := strconv.Atoi(string(line))
			m.Emit(hot, value{n, padding})
			return err
		},
		Reduce: func(r *mr.Reducer[value], _ []byte) error {
			for v := range r.Values() {
				if v.number != next {
					return fmt.Errorf("value %d came in place of %d", v.number, next)
				}
				next++
			}
			return nil
		},
	}
	host := &streamingHost{dir: t.TempDir()}
	runner := mr.NewRunner(job, taskproto.Job{Options: mr.Options{MemoryBytes: budgetBytes}, ScratchDir: host.dir})
	defer runner.Close()
	mapped := runner.Run(taskproto.Task{Kind: taskproto.Map, Reducers: 1, Segments: []mr.Segment{{Whole: true}}}, host)
	host.digest = mapped.Digest
	reduced := runner.Run(taskproto.Task{Kind: taskproto.Reduce, Maps: 1, Reducers: 1}, host)
	if mapped.Failure != nil || reduced.Failure != nil || next != hotValues {
		t.Fatalf("got %v, %v and %d values", mapped.Failure, reduced.Failure, next)
	}
	if stats := reduced.Stats; string(stats.HotKey) != "hot" || stats.HotKeyBytes < 10*budgetBytes || stats.Spills < 10 {
		t.Errorf("got %+v", stats)
	}
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		t.Fatal(err)
	}
	peakKiB, _ := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	t.Logf("peak of %d KiB", peakKiB)
	if peakKiB<<10 > budgetBytes*5/4 {
		t.Errorf("the budget is %d KiB", budgetBytes>>10)
	}
}
