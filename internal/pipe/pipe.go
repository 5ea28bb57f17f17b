// Package pipe makes the pipes that carry bulk data to and from task processes.
package pipe

import "os"

// New is os.Pipe with as much room as the system allows, so that the two ends
// take turns seldom.
func New() (r, w *os.File, err error) {
	if r, w, err = os.Pipe(); err == nil {
		enlarge(w)
	}
	return r, w, err
}
