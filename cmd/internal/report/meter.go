package report

import "sort"

const (
	// A speed is measured over the last rateWindowMS, and shown once it covers rateLeastMS.
	rateWindowMS = 20_000
	rateLeastMS  = 1500
	// The window is cut into this many periods, to see whether the speed is steady.
	ratePeriods = 3
)

// meter measures how fast a stage has lately advanced.
type meter struct {
	stage   uint32
	samples []sample
}

type sample struct {
	atMS     int64
	fraction float64
}

// speed takes a sample and returns the fraction done per second. It returns 0 unless
// the stage has advanced steadily, since a jump or a halt says nothing of the time left.
func (m *meter) speed(now sample) float64 {
	// Lost work, or a new leader that has yet to hear of progress, sets a stage back.
	if n := len(m.samples); n > 0 && now.fraction < m.samples[n-1].fraction {
		m.samples = nil
	}
	m.samples = append(m.samples, now)
	for len(m.samples) > 2 && now.atMS-m.samples[1].atMS >= rateWindowMS {
		m.samples = m.samples[1:]
	}
	oldest := m.samples[0]
	windowMS, done := now.atMS-oldest.atMS, now.fraction-oldest.fraction
	if windowMS < rateLeastMS || done == 0 {
		return 0
	}
	for period := range int64(ratePeriods) {
		start, end := oldest.atMS+windowMS*period/ratePeriods, oldest.atMS+windowMS*(period+1)/ratePeriods
		if m.fractionAt(end)-m.fractionAt(start) < done/ratePeriods/2 {
			return 0
		}
	}
	// A stage that has stood still for longer than it should have needed is overdue.
	if leftMS := int64(min((1-now.fraction)/done, 1) * float64(windowMS)); m.fractionAt(now.atMS-leftMS) == now.fraction {
		return 0
	}
	return done * 1000 / float64(windowMS)
}

func (m *meter) fractionAt(ms int64) float64 {
	return m.samples[sort.Search(len(m.samples), func(i int) bool { return m.samples[i].atMS > ms })-1].fraction
}
