package taskproto

// Command is a job made of other programs, lines in and lines out.
type Command struct {
	// Shell commands; an empty one passes its input on.
	Mapper, Combiner, Reducer string
}
