package manifest

import (
	"slices"

	"github.com/raftmr/raftmr/internal/fingerprint"
	"github.com/raftmr/raftmr/internal/format"
)

// StdinPattern stands for the client's standard input among a job's patterns.
const StdinPattern = "-"

// Input says what a job reads and how it is cut into map tasks.
type Input struct {
	// Patterns are files, folders, globs and s3:// addresses, as typed.
	Patterns []string
	// Names has, for each pattern, the name of its input, which is "" for --input.
	// It is empty if the job has no named input.
	Names []string
	// Dir is the client's working directory, which relative patterns start from.
	Dir string
	// Stdin is the location of the client's saved standard input, once it is saved.
	Stdin    string
	StdinSum fingerprint.Sum
	// Files is the client's listing. A job that waits for another has none, and
	// its plan task makes one.
	Files []File
	// Overwritten is the job's output if the job replaces what is there. No input file may be in it.
	Overwritten string
	// Empty means that the client did list the input, and found no file.
	Empty bool
	// SplitBytes is the size of a map task's input; 0 sizes it by the input.
	SplitBytes int64
	NoSplit    bool
	// StableSplits cuts each file by itself, so that no other file changes its splits.
	StableSplits bool
	// Encoding names the files' character set; empty leaves bytes unchanged.
	Encoding     string
	SkipBadFiles bool
	// LinesPerSplit, if positive, gives each map task that many lines.
	LinesPerSplit int
	// EvenSplits applies if its Count is positive.
	EvenSplits EvenSplits
	// AllowEmptyFolders accepts a pattern that names a folder with no files.
	AllowEmptyFolders bool
	// Each means that every file is taken whole and as it is stored, and gives one file
	// of the output. That has the file's relative path, with Suffix added.
	Each   bool
	Suffix string
}

// InputNames returns the name of each of the job's inputs once, in order.
func (in Input) InputNames() []string {
	if len(in.Names) == 0 {
		return []string{""}
	}
	return slices.Compact(slices.Sorted(slices.Values(in.Names)))
}

// NameOf returns the name of the input that a listed file belongs to.
func (in Input) NameOf(file File) string {
	if len(in.Names) == 0 {
		return ""
	}
	return in.Names[file.Pattern]
}

// EvenSplits cuts the input into splits of one size, and never packs two files
// into one task.
type EvenSplits struct {
	// Count is the number of splits to aim for.
	Count int
	// MinBytes and MaxBytes, if positive, bound the size. MinBytes wins.
	MinBytes, MaxBytes int64
}

// File is one input file, as it was when listed.
type File struct {
	// Name is its path, starting as the user typed it.
	Name string
	// BaseBytes is the length of the start of Name that its pattern spells out as a
	// folder. The rest is the file's relative path.
	BaseBytes int
	// Location is its absolute path or s3:// address.
	Location string
	// Pattern is the index of the pattern that named it.
	Pattern int
	Size    int64
	// Version changes whenever the content may have.
	Version string
	// Inode and Born, if not 0, tell a local file from one that replaced it, and
	// from another host's file of the same name.
	Inode uint64
	Born  int64
	// LogChecksum is that of the two ends of a local file of plain text, or else 0.
	// Such a file may grow, and be renamed, while the job runs.
	LogChecksum uint64
	// Within is the glob that selects files in an archive, as in data.zip/*.csv.
	Within string
	// Original is set if Location is the job's own copy of something, such as standard
	// input. It identifies that original.
	Original fingerprint.Sum
	// Member is set by the planner if the file is inside an archive. Location,
	// Version, Inode and Born are then the archive's.
	Member *Member
	// Format is set by the planner if the content names a format that the suffix doesn't.
	Format format.Name
}

// Member says where a file is in its archive.
type Member struct {
	ArchiveSize         int64
	Offset, StoredBytes int64
	// Zipped means that the archive is a zip, which has the file's CRC32 and may have Deflated it.
	Zipped, Deflated bool
	CRC32            uint32
}
