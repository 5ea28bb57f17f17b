// Package checkpoint stores the results of tasks, so that they need not run again.
// One kind of store serves a job's own checkpoints, those of earlier jobs, and --cache:
//
//	_stage-3/FINGERPRINT        the record of a task of stage 3: its digest and stats;
//	                            or the records of many tasks that were too cheap to copy
//	_stage-3/FINGERPRINT.out    its stage output
//	_stage-3/FINGERPRINT.0      its first file of the job's output, and so on
//	_plan/FINGERPRINT           what a planning task read
//	job, kept                   notes about the job; see [Note]
//
// Nothing is synced or locked. A record is written last, and has the checksums of
// its files and of itself, so a checkpoint that is damaged, half written or mixed
// with another's counts as missing. The underscores keep a store that lies within
// a job's input folder from being read as input.
package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/raftmr/raftmr/internal/blob"
	"github.com/raftmr/raftmr/internal/fingerprint"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/plan"
)

// ErrDamaged means that a checkpoint is not what was written.
var ErrDamaged = errors.New("the checkpoint is damaged")

// Planning takes the place of a stage's number in the key of a planning task.
const Planning = -1

const outputSuffix = ".out"

// Key names a checkpoint.
type Key struct {
	Stage       int
	Fingerprint fingerprint.Sum
}

func stageFolder(stage int) string {
	if stage == Planning {
		return "_plan"
	}
	return "_stage-" + strconv.Itoa(stage)
}

func (k Key) name() string { return stageFolder(k.Stage) + "/" + k.Fingerprint.String() }

// Record is the result of a task or, for "raftmr each", of one of its files.
type Record struct {
	Fingerprint fingerprint.Sum
	Task        id.Task
	// Made is when the result was finished, and WorkMS is how long it took to make.
	Made   time.Time
	WorkMS int64
	// Digest and Stats are as in the task's result. Stats is an encoded wire.Stats.
	Digest, Stats []byte
	// Output is the task's stage output, which may be empty. It is nil if the task was too
	// cheap to copy. The record then still lets the tasks that read it be reused.
	Output *File
	// Parts are its files of the job's output.
	Parts []*File

	// Inputs holds what a planning task read. It then planned the stages with the
	// given names, of which the first has the number FirstStage.
	Inputs     [][]byte
	FirstStage int
	Stages     []plan.Labels
}

// File is one file of a checkpoint.
type File struct {
	// Name is a part's path within the job's output.
	Name string
	// From is the local file that Save copies. If it is empty, so is the copy.
	From string
	// These are set by Save. Stored is the file's name in the store.
	Stored   string
	Size     int64
	Checksum uint64
}

// Save stores records under one key, with their files. It calls moved whenever data moves.
func (s *Store) Save(ctx context.Context, key Key, records []Record, moved func()) error {
	var files []*File
	add := func(file *File, suffix string) *File {
		files = append(files, &File{Name: file.Name, From: file.From, Stored: key.name() + suffix})
		return files[len(files)-1]
	}
	records = slices.Clone(records)
	for i := range records {
		record := &records[i]
		record.Parts = slices.Clone(record.Parts)
		for n, part := range record.Parts {
			record.Parts[n] = add(part, "."+strconv.Itoa(len(files)))
		}
		if record.Output != nil {
			record.Output = add(record.Output, outputSuffix)
		}
	}
	if err := s.prepare(stageFolder(key.Stage)); err != nil {
		return err
	}
	var copies errgroup.Group
	copies.SetLimit(blob.ParallelRequests)
	names := []string{key.name()}
	for _, file := range files {
		names = append(names, file.Stored)
		copies.Go(func() error { return s.putFile(ctx, file, moved) })
	}
	err := copies.Wait()
	if err == nil {
		err = s.putValue(ctx, key.name(), records)
	}
	return s.finishWriting(ctx, err, names...)
}

// Load returns the records under a key. Their files may be gone or damaged.
func (s *Store) Load(ctx context.Context, key Key) ([]*Record, error) {
	return getValue[[]*Record](ctx, s, key.name())
}

// Copy writes a file's content to w. If it fails, what w has received must not be used.
func (s *Store) Copy(ctx context.Context, w io.Writer, file *File, moved func()) error {
	r, err := blob.Open(ctx, blob.Info{Location: s.path(file.Stored)}, 0, 0)
	if err != nil {
		return err
	}
	defer r.Close()
	sum := checksum{moved: moved}
	if _, err := io.CopyBuffer(io.MultiWriter(w, &sum), struct{ io.Reader }{r}, copyBuffer(file.Size)); err != nil {
		return err
	}
	if sum.size != file.Size || sum.value() != file.Checksum {
		return fmt.Errorf("%w: a file fails its checksum", ErrDamaged)
	}
	return nil
}

func copyBuffer(size int64) []byte { return make([]byte, min(max(size, 0)+1, 256<<10)) }

// checksum is two CRCs, which together have 64 bits and run at the speed of memory.
type checksum struct {
	size             int64
	ieee, castagnoli uint32
	moved            func()
}

func (c *checksum) Write(data []byte) (int, error) {
	c.size += int64(len(data))
	c.ieee, c.castagnoli = crc32.Update(c.ieee, crc32.IEEETable, data), crc32.Update(c.castagnoli, crc32.MakeTable(crc32.Castagnoli), data)
	c.moved()
	return len(data), nil
}

func (c *checksum) value() uint64 { return uint64(c.ieee)<<32 | uint64(c.castagnoli) }
