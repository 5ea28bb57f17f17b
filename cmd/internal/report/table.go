package report

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

// nameWidth bounds a job's name, which by default is a whole command.
const nameWidth = 40

// table writes rows in aligned columns. The first row is the heading.
func table(w io.Writer, rows [][]string) {
	var aligned strings.Builder
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprint(columns, Line(cell), "\t")
		}
		fmt.Fprintln(columns)
	}
	_ = columns.Flush()
	for line := range strings.Lines(aligned.String()) {
		fmt.Fprintln(w, strings.TrimRight(line, " \n"))
	}
}
