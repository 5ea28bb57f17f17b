package taskproto

import "github.com/raftmr/raftmr/mr/jobs/command/streaming"

// Command is a job made of other programs, lines in and lines out.
type Command struct {
	// Shell commands, unless Hadoop is set. An empty one passes its input on.
	Mapper, Combiner, Reducer string
	// Hadoop, if set, runs the commands by Hadoop Streaming's rules.
	Hadoop *streaming.Settings
}
