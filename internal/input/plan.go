package input

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"fmt"

	"golang.org/x/text/encoding"

	"github.com/raftmr/raftmr/internal/format"
	"github.com/raftmr/raftmr/internal/manifest"
	"github.com/raftmr/raftmr/internal/plan"
	"github.com/raftmr/raftmr/internal/taskproto"
)

// Plan is the result of a job's first planning task: its stages, and its input cut into splits.
type Plan struct {
	// Plan has the number of Tasks filled in for each stage that reads files.
	plan.Plan
	// Notes are lines for the user. They are not encoded.
	Notes []string
	// Listed is the input's listing before archives were opened. It is not encoded.
	Listed []manifest.File
	// Slots is the size of cluster for which splits were joined.
	Slots int
	// Sources are as the job's program named them.
	Sources []*Source

	listing
	// listed says that the plan, not the manifest, holds the listing.
	listed bool
}

// listing is a set of input files, and the settings by which they are read.
type listing struct {
	input   manifest.Input
	options taskproto.Options
	charset encoding.Encoding
	// builtin means that the tasks run in raftmr's own executable, which links every format.
	builtin bool
	// vouched means that a file need not look like text: the user has said what it
	// is, or the job takes it whole.
	vouched bool
}

func emptyPlan(job *manifest.Manifest) (*Plan, error) {
	charset, err := charsetByName(job.Input.Encoding)
	listed := len(job.Input.Files) == 0 && !job.Input.Empty
	vouched := job.Options.Format != "" || job.Options.Delimiter != ""
	return &Plan{listing: listing{input: job.Input, options: job.Options, charset: charset, builtin: job.Builtin != "", vouched: vouched}, listed: listed}, err
}

// Files returns the input files.
func (p *listing) Files() []manifest.File { return p.input.Files }

// Bytes returns the stored size of the input.
func (p *listing) Bytes() int64 {
	var total int64
	for _, file := range p.input.Files {
		total += file.Size
	}
	return total
}

// formatOf returns the format in which a file is read.
func (p *listing) formatOf(file manifest.File) format.Name {
	return cmp.Or(p.options.Format, file.Format, p.options.FormatOf(file.Name))
}

// Splits returns how many tasks read each source.
func (p *Plan) Splits() (counts []int) {
	for _, source := range p.Sources {
		counts = append(counts, source.Maps())
	}
	return counts
}

type encodedPlan struct {
	Plan    plan.Plan
	Files   []manifest.File
	Sources []encodedSource
	Vouched bool
	Slots   int
}

type encodedSource struct {
	Spec   taskproto.Source
	Pieces []piece
	Ends   []int
	Joined int
}

// Encode returns the plan as bytes, about 15 for each map task.
func (p *Plan) Encode() []byte {
	encoded := encodedPlan{Plan: p.Plan, Vouched: p.vouched, Slots: p.Slots}
	for _, source := range p.Sources {
		encoded.Sources = append(encoded.Sources, encodedSource{source.spec, source.pieces, source.ends, source.joined})
	}
	if p.listed {
		encoded.Files = p.input.Files
	}
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(encoded); err != nil {
		panic(err) // Plain data always encodes.
	}
	return data.Bytes()
}

// DecodePlan undoes Encode for the job that the plan was made for.
func DecodePlan(data []byte, job *manifest.Manifest) (*Plan, error) {
	var encoded encodedPlan
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&encoded); err != nil {
		return nil, fmt.Errorf("decoding the plan: %w", err)
	}
	p, err := emptyPlan(job)
	if err != nil {
		return nil, err
	}
	p.Plan, p.vouched, p.Slots = encoded.Plan, encoded.Vouched, encoded.Slots
	if len(encoded.Files) > 0 {
		p.input.Files = encoded.Files
	}
	for _, e := range encoded.Sources {
		source := p.addSource(e.Spec)
		source.pieces, source.ends, source.joined = e.Pieces, e.Ends, e.Joined
	}
	return p, nil
}
