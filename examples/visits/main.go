// Visits turns page views into visits, with a secondary sort: each user's views
// reach Reduce in time order, so none has to be held in memory.
//
//	raftmr run ./examples/visits --input views.tsv --output visits --param gap=30m
//
// Input lines are user<TAB>time<TAB>page, with RFC 3339 times. A visit ends when
// its user is idle for longer than gap. Output lines are
// user<TAB>start<TAB>views<TAB>first page<TAB>last page.
package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/raftmr/raftmr/mr"
	"github.com/raftmr/raftmr/mr/keys"
)

var (
	gap time.Duration
	key []byte
)

var job = mr.Job[string]{
	Check: func(params map[string]string) (err error) {
		gap, err = time.ParseDuration(cmp.Or(params["gap"], "30m"))
		return err
	},
	Map:    mapView,
	Group:  keys.FirstText,
	Reduce: reduceUser,
}

func mapView(m *mr.Mapper[string], line []byte) error {
	user, rest, _ := bytes.Cut(line, []byte("\t"))
	stamp, page, ok := bytes.Cut(rest, []byte("\t"))
	if !ok {
		return mr.BadInput(errors.New("a line is not user<TAB>time<TAB>page"))
	}
	var at time.Time
	if err := at.UnmarshalText(stamp); err != nil {
		return mr.BadInput(err)
	}
	key = keys.AppendInt(keys.AppendText(key[:0], user), at.UnixMicro())
	m.Emit(key, string(page))
	return nil
}

type visit struct {
	start, end  time.Time
	views       int
	first, last string
}

func reduceUser(r *mr.Reducer[string], group []byte) error {
	user, _ := keys.CutText(group)
	var v visit
	finish := func() {
		r.Emit(user, fmt.Sprintf("%s\t%d\t%s\t%s", v.start.Format(time.RFC3339), v.views, v.first, v.last))
		r.Count("visits", "total", 1)
	}
	for key, page := range r.Pairs() {
		micros, _ := keys.CutInt(key[len(group):])
		at := time.UnixMicro(micros).UTC()
		if v.views > 0 && at.Sub(v.end) > gap {
			finish()
			v.views = 0
		}
		if v.views == 0 {
			v.start, v.first = at, page
		}
		v.end, v.last, v.views = at, page, v.views+1
	}
	finish()
	return nil
}

func main() { mr.Main(job) }
