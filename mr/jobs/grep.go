package jobs

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/raftmr/raftmr/mr"
)

// Grep writes the records that match the parameter "pattern", a regular
// expression in Go's syntax, in the order of the input.
func Grep() mr.Program {
	var pattern *regexp.Regexp
	var filter *prefilter
	return mr.Job[mr.None]{
		MapOnly: true,
		Check: func(params map[string]string) (err error) {
			expression, ok := params["pattern"]
			if !ok {
				return errors.New("grep needs a pattern: pass --param pattern=REGEXP")
			}
			if pattern, err = regexp.Compile(expression); err != nil {
				return fmt.Errorf("grep's pattern is not a regular expression: %w", err)
			}
			filter, err = newPrefilter(expression)
			return err
		},
		MapBlock: func(m *mr.Mapper[mr.None], block *mr.Block) error {
			filter.startBlock()
			for record := range block.Search(filter.find) {
				if filter.matches(record, pattern) {
					m.Emit(record, mr.None{})
				}
			}
			return nil
		},
	}
}
