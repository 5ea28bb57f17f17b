package engine

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/raftmr/raftmr/internal/clip"
	"github.com/raftmr/raftmr/internal/format"
	"github.com/raftmr/raftmr/internal/rows"
	"github.com/raftmr/raftmr/internal/taskproto"
)

// excerptBytes is how much of a bad record an error shows.
const excerptBytes = 120

// rejects is the file in which a task keeps the records that it skips.
type rejects struct {
	mu    sync.Mutex
	count int64
	file  *Output
}

// RejectRow gives up on a record of the current file. If the job may skip one
// more, the record is kept under _rejected/ with its place and the cause.
// Otherwise the task fails.
func (in *Input) RejectRow(row rows.Origin, cause error) {
	in.task.reject(row.Text, cause, func(furthestLine int64) place { return in.placeOf(row.Offset, row.Row, furthestLine) })
}

// RejectValue is [Input.RejectRow] for a record whose place in the input is not known.
func (t *Task) RejectValue(text []byte, cause error) {
	t.reject(text, cause, func(int64) place { return place{} })
}

// FailAt fails the task because of a record of the current file, even if the job skips bad records.
func (in *Input) FailAt(row rows.Origin, cause error) {
	if in.task.Err() == nil {
		in.task.failWith(explain(cause, in.placeOf(row.Offset, row.Row, furthestFailedLine), row.Text))
	}
}

// explain adds a record's place and its start to an error, and then the advice of its format.
func explain(cause error, at place, record []byte) error {
	where := at.String()
	if at.File == "" {
		where = "on the record"
	}
	if len(record) > 0 {
		where += fmt.Sprintf(": %q", clip.Text(string(record[:min(len(record), excerptBytes+utf8.UTFMax)]), excerptBytes))
	}
	if bad, ok := errors.AsType[*format.Error](cause); ok && bad.Advice != "" {
		return fmt.Errorf("%w; %s", locate(cause, where), bad.Advice)
	}
	return locate(cause, where)
}

func (t *Task) reject(record []byte, cause error, placeOf func(furthestLine int64) place) {
	t.rejects.mu.Lock()
	defer t.rejects.mu.Unlock()
	switch limit := t.Options().SkipBadRecords; {
	case t.Err() != nil:
	case limit > 0 && t.info.Kind == taskproto.Sample: // The task that owns the record will meet it again.
	case t.rejects.count < limit && t.info.Stage.Rejects != "":
		t.keepRejected(record, cause, placeOf(furthestSkippedLine))
	case t.rejects.count > 0:
		t.failWith(locate(explain(cause, placeOf(furthestFailedLine), record), fmt.Sprintf("one bad record more than the %d that a task may skip", limit)))
	default:
		t.failWith(explain(cause, placeOf(furthestFailedLine), record))
	}
}

// keepRejected writes one line of JSON.
func (t *Task) keepRejected(record []byte, cause error, at place) {
	reason, _, _ := strings.Cut(cause.Error(), "\n")
	t.Count(taskproto.SkippedGroup, taskproto.SkippedName, 1)
	if at.File == "" {
		t.Note("skipped a record: " + reason)
	} else {
		t.Note(fmt.Sprintf("skipped the record %v: %s", at, reason))
	}
	if t.rejects.count++; t.rejects.file == nil {
		t.rejects.file = &Output{task: t, name: numbered(t.info.Stage.Rejects, t) + ".jsonl", buffer: make([]byte, 0, extraBufferBytes)}
	}
	out := t.rejects.file
	out.put(openJSON(struct {
		place
		Reason string `json:"reason"`
	}{at, reason}))
	// The record is encoded in pieces, as it may take a quarter of the task's memory.
	if !utf8.Valid(record) {
		out.put([]byte(`,"record_base64":"`))
		encoder := base64.NewEncoder(base64.StdEncoding, out)
		_, _ = encoder.Write(record) // A failed write fails the task.
		_, record = encoder.Close(), nil
	} else {
		out.put([]byte(`,"record":"`))
	}
	for len(record) > 0 {
		n := min(len(record), extraBufferBytes)
		for n < len(record) && !utf8.RuneStart(record[n]) {
			n++
		}
		out.put(openJSON(string(record[:n]))[1:])
		record = record[n:]
	}
	out.put([]byte("\"}\n"))
}

// openJSON encodes a value, and leaves out its closing quote or brace.
func openJSON(value any) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err) // Strings and numbers always encode.
	}
	return text.Bytes()[:text.Len()-len("}\n")]
}
