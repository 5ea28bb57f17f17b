package manifest

import (
	"github.com/raftmr/raftmr/internal/fingerprint"
	"github.com/raftmr/raftmr/internal/taskproto"
)

// Reuse says where a job may find work that has already been done.
type Reuse struct {
	// Resume is set for --resume.
	Resume bool
	// Redo is the stage or step that --redo names, if any.
	Redo string
	// Earlier lists the jobs whose checkpoints this one may use, newest first.
	Earlier []Earlier
	// Slots, if not 0, is the size of cluster that those jobs' tasks were made for.
	Slots int
	// Cache is the location of --cache. Only the first CacheStages stages may read it.
	Cache       string
	CacheStages int
}

// Earlier is a job that has kept work for the same output.
type Earlier struct {
	Staging string
	// Stages is how many of its first stages may be reused. It is less than all of them after --redo.
	Stages int
}

// Code hashes what users think of as the job's code and parameters. If that has
// changed, only they can say which results still hold. Executable is the SHA-256 of
// the job's own executable, if it has one.
func (m *Manifest) Code(executable []byte) fingerprint.Sum {
	o := m.Options
	var each string
	if o.Each != nil {
		each = o.Each.Command
	}
	return fingerprint.Of(m.Builtin, executable, m.FilesSHA256, m.Env, m.Zone, o.Params, o.Command, each, o.Python, o.WorkDir)
}

// Settings hashes the other options that can change what a task makes of its input.
// It starts from all of them, so that a new option counts unless it is left out here.
func (m *Manifest) Settings() fingerprint.Sum {
	o := m.Options
	o.Params, o.Command, o.Each, o.Python, o.WorkDir = nil, nil, nil, nil, ""
	// A task that skipped few enough bad records has the same result under any limit.
	o.MemoryBytes, o.Profile, o.SkipBadRecords = 0, false, 0
	return fingerprint.Of(Format, taskproto.Version, o, m.Compress, m.Input.Encoding, m.Input.SkipBadFiles)
}

// Identity hashes all that the job's output depends on. Files is the input's listing.
// Without one, the input is known only by its patterns.
func (m *Manifest) Identity(executable []byte, files []File) []byte {
	in := m.Input
	in.Stdin, in.Files, in.Overwritten, in.Empty = "", nil, "", false
	listing := make([]fingerprint.Sum, len(files))
	for i, file := range files {
		listing[i] = fingerprint.Of(file.Pattern, file.Within, file.Identity())
	}
	sum := fingerprint.Of(m.Code(executable), m.Settings(), m.Options.SkipBadRecords, m.Reducers, in, listing)
	return sum[:]
}

// Identity changes whenever the file's content may have.
func (f File) Identity() fingerprint.Sum {
	if f.Original != (fingerprint.Sum{}) {
		return fingerprint.Of(f.Name, f.Original, f.Member)
	}
	return fingerprint.Of(f.Name, f.Location, f.Size, f.Version, f.Inode, f.Born, f.Member)
}
