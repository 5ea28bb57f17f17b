package manifest

// Input says what a job reads and how it is cut into map tasks.
type Input struct {
	// Patterns are files, folders, globs and s3:// addresses, as typed.
	Patterns []string
	// Dir is the client's working directory, which relative patterns start from.
	Dir string
	// Files is the client's listing. A job that waits for another has none, and
	// its plan task makes one.
	Files []File
	// Empty means that the client did list the input, and found no file.
	Empty bool
	// SplitBytes is the size of a map task's input; 0 sizes it by the input.
	SplitBytes int64
	NoSplit    bool
	// Encoding names the files' character set; empty leaves bytes unchanged.
	Encoding     string
	SkipBadFiles bool
	// Hadoop, if set, reads and splits files by Hadoop's rules.
	Hadoop *HadoopInput
}

// HadoopInput holds the settings of Hadoop's FileInputFormat.
type HadoopInput struct {
	// Maps is the hint mapreduce.job.maps.
	Maps                         int
	MinSplitBytes, MaxSplitBytes int64
	// LinesPerMap, if positive, selects NLineInputFormat.
	LinesPerMap int
}

// File is one input file, as it was when listed.
type File struct {
	// Name is its path, starting as the user typed it.
	Name string
	// Location is its absolute path or s3:// address.
	Location string
	Size     int64
	// Version changes whenever the content may have.
	Version string
	// Inode and Born, if not 0, tell a local file from one that replaced it, and
	// from another host's file of the same name.
	Inode uint64
	Born  int64
}
