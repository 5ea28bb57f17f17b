package python

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"unsafe"

	"github.com/raftmr/raftmr/internal/engine"
	"github.com/raftmr/raftmr/internal/taskproto"
	pythonpackage "github.com/raftmr/raftmr/python"
)

// kind says what a message is. The module raftmr._channel has the same list, and explains each.
type kind uint8

// These go to Python.
const (
	kindOpen kind = iota + 1
	kindInput
	kindEnd
	kindGoOn
	kindSide
	kindConvert
	kindEndTask
)

// These come from Python.
const (
	kindGraph kind = iota + 16
	kindNeedInput
	kindOutput
	kindDone
	kindFailure
	kindProgress
	kindOrigins
)

// A message is its kind, the number of the call that it concerns, the length of its payload, and the payload.
const headerBytes = 1 + 4 + 4

// interpreter is a Python process that runs the job's script. It and this process take turns.
type interpreter struct {
	process *exec.Cmd
	socket  *os.File
	reader  *bufio.Reader
	files   *fileServer
	// message is the last one that was sent, whose memory is reused.
	message []byte
	// graph is the script's pipeline, as JSON.
	graph string
	// sides holds the side inputs that Python has, and says which the current task has used.
	sides map[*sideInput]bool
	// calls counts the calls that have been opened.
	calls uint32
}

// startInterpreter returns once the script has described its pipeline.
func startInterpreter(job taskproto.Job, host taskproto.Host) (*interpreter, error) {
	command, err := interpreterCommand(*job.Options.Python, func() { host.Progress(0, "waiting for another task to install the dependencies") })
	if err != nil {
		return nil, err
	}
	library := filepath.Join(job.ScratchDir, "python")
	if err := os.CopyFS(library, pythonpackage.Source); err != nil && !errors.Is(err, os.ErrExist) {
		return nil, err
	}
	script := job.Options.Python.Script
	if job.Options.WorkDir != "" {
		if script, err = filepath.Abs(script); err != nil {
			return nil, err
		}
	}
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	ourFiles, theirFiles, err := socketPair()
	if err != nil {
		return nil, errors.Join(err, ours.Close(), theirs.Close())
	}
	defer theirFiles.Close()
	files := new(fileServer)
	go files.serve(ourFiles)
	// Python writes no cache files, which would count as changes to the shipped ones.
	process := exec.Command(command, "-u", "-B", filepath.Join(library, "raftmr", "_start.py"), script)
	process.Dir = job.Options.WorkDir
	process.Env = append(process.Environ(), "PYTHONHASHSEED=0", "PYTHONUTF8=1")
	process.Stdout, process.Stderr, process.ExtraFiles = os.Stderr, os.Stderr, []*os.File{theirs, theirFiles}
	err = process.Start()
	if theirs.Close(); err != nil {
		ours.Close()
		return nil, noPython(err)
	}
	p := &interpreter{process: process, socket: ours, files: files, reader: bufio.NewReaderSize(ours, 4<<10), sides: map[*sideInput]bool{}}
	if err = p.checkVersion(); err == nil {
		err = p.greet(job.Options)
	}
	if err != nil {
		p.stop()
		return nil, err
	}
	return p, nil
}

const (
	// The oldest Python that the package runs on is 3.10.
	oldestMinor  = 10
	pythonAdvice = "install Python 3.10 or later on it, or name an interpreter with --python"
)

func noPython(cause error) error {
	return unfit("this worker can't start Python: %v; "+pythonAdvice, cause)
}

// checkVersion reads the line that the process sends first.
func (p *interpreter) checkVersion() error {
	line, err := p.reader.ReadString('\n')
	if err != nil {
		p.stop()
		return unfit("%s on this worker ended without running any Python (%v); "+pythonAdvice, p.process.Path, p.process.ProcessState)
	}
	var major, minor int
	if _, err := fmt.Sscanf(line, "%d.%d", &major, &minor); err != nil || cmp.Or(major-3, minor-oldestMinor) < 0 {
		return unfit("%s on this worker is Python %s; "+pythonAdvice, p.process.Path, strings.TrimSpace(line))
	}
	return nil
}

func socketPair() (ours, theirs *os.File, err error) {
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	syscall.CloseOnExec(ends[0])
	syscall.CloseOnExec(ends[1])
	return os.NewFile(uintptr(ends[0]), "Python"), os.NewFile(uintptr(ends[1]), "raftmr"), nil
}

func (p *interpreter) greet(options taskproto.Options) error {
	settings := map[string]any{"params": options.Params, "skip_bad_records": options.SkipBadRecords > 0, "profile": options.Profile, "printed": options.Printed}
	if err := p.sendJSON(kindOpen, 0, settings); err != nil {
		return err
	}
	reply, payload, err := p.receive(nil)
	if err == nil && reply == kindFailure {
		return decodeFailure(payload).err()
	}
	p.graph = payload
	return err
}

// send sends a message whose payload fill appends.
func (p *interpreter) send(k kind, call uint32, fill func(dst []byte) []byte) error {
	p.message = binary.LittleEndian.AppendUint32(append(p.message[:0], byte(k)), call)
	if p.message = append(p.message, 0, 0, 0, 0); fill != nil {
		p.message = fill(p.message)
	}
	binary.LittleEndian.PutUint32(p.message[headerBytes-4:], uint32(len(p.message)-headerBytes))
	if _, err := p.socket.Write(p.message); err != nil {
		return p.explainExit()
	}
	return nil
}

func (p *interpreter) sendJSON(k kind, call uint32, value any) error {
	payload, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return p.send(k, call, func(dst []byte) []byte { return append(dst, payload...) })
}

// receive returns the next message that is not just a sign of progress.
func (p *interpreter) receive(t *engine.Task) (kind, string, error) {
	for {
		var header [headerBytes]byte
		if _, err := io.ReadFull(p.reader, header[:]); err != nil {
			return 0, "", p.explainExit()
		}
		// Records point into the payload, so each has memory of its own.
		payload := make([]byte, binary.LittleEndian.Uint32(header[headerBytes-4:]))
		if _, err := io.ReadFull(p.reader, payload); err != nil {
			return 0, "", p.explainExit()
		}
		if t != nil {
			t.Progress()
		}
		if k := kind(header[0]); k != kindProgress {
			return k, unsafe.String(unsafe.SliceData(payload), len(payload)), nil
		}
	}
}

// explainExit returns the error for a process whose socket has closed.
func (p *interpreter) explainExit() error {
	p.stop()
	hint := "; its last words are in the task's log"
	if p.process.ProcessState.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL {
		hint = taskproto.KilledHint
	}
	return fmt.Errorf("the Python process ended without warning (%v)%s", p.process.ProcessState, hint)
}

// stop ends the process, if it has not ended by itself.
func (p *interpreter) stop() {
	if p.process.ProcessState == nil {
		p.socket.Close()
		_ = p.process.Process.Kill() // It fails only if the process has ended.
		_ = p.process.Wait()         // The state says how it ended.
	}
}

// failure is an exception in Python.
type failure struct {
	// Message is the traceback, or only its last line if the record is to be skipped.
	Message string
	// Index is that of the record at fault in the current batch, or pipeline.NoRecord.
	Index  int
	Record string
	// Skippable means that Python has left the record out, and goes on.
	Skippable bool
	// BadInput means that another attempt would fail too.
	BadInput bool `json:"bad_input"`
}

func decodeFailure(payload string) (f failure) {
	if err := json.Unmarshal([]byte(payload), &f); err != nil {
		f.Message = err.Error()
	}
	return f
}

func (f failure) err() error {
	if f.BadInput {
		return engine.BadInput(errors.New(f.Message))
	}
	return errors.New(f.Message)
}
