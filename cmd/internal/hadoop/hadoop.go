// Package hadoop turns the arguments of "hadoop jar hadoop-streaming.jar" into
// a client.Spec.
//
// A setting that would change Hadoop's part files is never ignored. It either
// takes effect, or the job is refused with an error that names the setting.
package hadoop

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/raftmr/raftmr/client"
)

// Exit statuses of Hadoop's client.
const (
	ExitFailed       = 1 // wrong usage, a missing file to ship, or a job that failed
	ExitFileNotFound = 2 // a missing file that Hadoop looks for only when it submits the job
	ExitInvalid      = 3
	ExitNotLaunched  = 5 // any other failure to start, such as a missing input or an existing output
	ExitInterrupted  = 6
)

// Error is an error that has its own exit status. Any other error means ExitFailed.
type Error struct {
	Status int
	Err    error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

func invalid(format string, args ...any) error {
	return &Error{ExitInvalid, fmt.Errorf(format, args...)}
}

// ErrHelp means that the arguments ask for the usage text.
var ErrHelp = errors.New("help requested")

// CommandLine is the result of translating Hadoop's arguments.
type CommandLine struct {
	client.Spec
	// Background means that the client doesn't wait for the job.
	Background bool
	// Notes tell the user of arguments that won't do what they seem to.
	Notes []string
}

// Parse reads a command line, and the -conf files that it names.
func Parse(arguments []string) (*CommandLine, error) {
	args, err := scan(arguments)
	if err != nil {
		return nil, err
	}
	if args.has("help") || args.has("info") {
		return nil, ErrHelp
	}
	for _, required := range []string{"input", "output"} {
		if !args.has(required) {
			return nil, fmt.Errorf("-%s is required", required)
		}
	}
	props, err := readProperties(args)
	if err != nil {
		return nil, err
	}
	p := &parser{args: args, props: props, job: &CommandLine{Background: args.has("background")}}
	p.refuseProperties()
	p.paths()
	p.s3()
	p.files()
	p.commands()
	p.splits()
	p.compression()
	p.policy()
	p.priority()
	p.reserve(client.StageMap, "mapreduce.map.cpu.vcores", propMapMemory)
	p.reserve(client.StageReduce, "mapreduce.reduce.cpu.vcores", propReduceMemory)
	p.environment()
	p.noteRepeats()
	for _, flag := range []string{"libjars", "mapdebug", "reducedebug"} {
		if args.has(flag) {
			p.note("-%s is ignored", flag)
		}
	}
	if p.err != nil {
		return nil, p.err
	}
	return p.job, nil
}

// parser fills in a job. It records the first error and carries on, so that
// the code for each setting needs no error handling.
type parser struct {
	args  flagValues
	props properties
	job   *CommandLine
	err   error
}

func (p *parser) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

func (p *parser) note(format string, args ...any) {
	p.job.Notes = append(p.job.Notes, fmt.Sprintf(format, args...))
}

// blockBytes is the block size that Hadoop assumes for local files and S3.
const blockBytes = 32 << 20

// splits asks for the splits that Hadoop's input formats would make.
func (p *parser) splits() {
	p.job.EvenSplits = client.EvenSplits{
		Count:    max(p.number(propMaps, 2, 0), 1),
		MinBytes: int64(p.number(propMinSplit, 0, 0)),
		MaxBytes: blockBytes,
	}
	// To Hadoop, an empty folder is an input with no records, and a CSV file is plain text.
	p.job.AllowEmptyFolders, p.job.Header = true, "none"
	if p.inputFormat() == classNLineInput {
		p.job.LinesPerSplit = p.number(propLinesPerMap, 1, 1)
	} else {
		// Only NLineInputFormat ignores this property.
		p.job.Delimiter = p.text("textinputformat.record.delimiter", "")
	}
	p.job.LoneCR = p.job.Delimiter == ""
}

func (p *parser) compression() {
	if p.boolean(propCompress, false) {
		codec := p.class(propCodec, p.text(propCodec, classDefaultCodec), classDefaultCodec, classDeflateCodec, classGzipCodec, classZstdCodec)
		p.job.Compress = codecs[codec]
	}
}

func (p *parser) policy() {
	timeout := time.Duration(min(p.number(propTimeout, 600_000, 0), 1<<40)) * time.Millisecond
	p.job.TaskTimeout = cmp.Or(timeout, client.Unlimited)
	p.job.Name = p.text(propName, "")
	p.job.Stages = map[string]client.StageSpec{
		client.StageMap:    p.stagePolicy(propMapAttempts, propMapSpeculative, "mapreduce.job.running.map.limit"),
		client.StageReduce: p.stagePolicy(propReduceAttempts, propReduceSpeculative, "mapreduce.job.running.reduce.limit"),
	}
}

// stagePolicy reads one stage's settings from the properties with the given names.
func (p *parser) stagePolicy(attempts, speculative, runningLimit string) client.StageSpec {
	return client.StageSpec{
		MaxAttempts: p.number(attempts, 4, 1),
		NoBackups:   !p.boolean(speculative, true),
		// To Hadoop, a negative limit is no limit.
		MaxRunning: max(p.number(runningLimit, 0, math.MinInt32), 0),
	}
}
