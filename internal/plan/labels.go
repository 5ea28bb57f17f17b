package plan

import (
	"regexp"
	"strings"
)

// Labels are the names by which --redo finds one stage. The first is the stage's own,
// and any others are those of the steps that it runs.
type Labels []string

// Labels returns those of each stage.
func (p *Plan) Labels() (all []Labels) {
	for _, stage := range p.Stages {
		name := stage.Name
		if stage.Round.Loop != "" {
			name = stage.Round.Loop + ": " + name
		}
		all = append(all, append(Labels{name}, stage.Steps...))
	}
	return all
}

// Match reports whether a label contains the text. A line number must match whole. The
// text may name a step as errors do, as in "map at job.py:7".
func (l Labels) Match(text string) bool {
	pattern := regexp.QuoteMeta(strings.ToValidUTF8(strings.Replace(text, " at ", " ", 1), "?"))
	return regexp.MustCompile(pattern + `(\D|$)`).MatchString(strings.Join(l, "\n"))
}
