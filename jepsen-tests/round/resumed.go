package round

import (
	"fmt"

	"github.com/raftmr/raftmr/jepsen-tests/workload"
)

// Resumed counts what the clients did with --resume.
type Resumed struct {
	Runs, Killed, Cancelled int
	// Checked counts the runs that succeeded, and Reused the tasks that those took from other runs.
	Checked, Reused int
}

func (r *Resumed) count(series *workload.Series) {
	for _, run := range series.Runs {
		switch r.Runs++; {
		case run.Exit == 0:
			r.Checked, r.Reused = r.Checked+1, r.Reused+run.Reused
		case run.Killed:
			r.Killed++
		case run.Cancelled:
			r.Cancelled++
		}
	}
}

// Add adds other's counts.
func (r *Resumed) Add(other Resumed) {
	*r = Resumed{r.Runs + other.Runs, r.Killed + other.Killed, r.Cancelled + other.Cancelled, r.Checked + other.Checked, r.Reused + other.Reused}
}

func (r Resumed) String() string {
	return fmt.Sprintf("%d runs, %d killed and %d cancelled; %d outputs checked, which reused %d tasks", r.Runs, r.Killed, r.Cancelled, r.Checked, r.Reused)
}
