package taskproto

// Header says how to treat the first record of each input file.
type Header string

// The values of --header. With HeaderUnset a first record is data, and CSV
// files are not split.
const (
	HeaderUnset  Header = ""
	HeaderNone   Header = "none"
	HeaderSkip   Header = "skip"
	HeaderRepeat Header = "repeat"
)

// Options are the settings of a job that its tasks need.
type Options struct {
	Params map[string]string
	// MemoryBytes bounds the engine's memory in one task process.
	MemoryBytes int64
	// Delimiter ends a record. Empty means LF or CRLF.
	Delimiter string
	// LoneCR makes a CR with no LF end a record too, as in Hadoop.
	LoneCR bool
	Header Header
	// KeyFields is how many tab-separated fields of a command's line are its key.
	KeyFields int
	// PartitionFields is how many of a key's fields choose its reducer; 0 means all.
	PartitionFields int
	// SkipBadRecords is how many records may fail in one map task and be left out.
	SkipBadRecords int64
	// Command is set for a job made of commands.
	Command *Command
}
