package hadoop

// The properties in this file can't change a job's result, and often come from a
// site's configuration for other machines. So none of them ever fails a job.

import (
	"strconv"
	"strings"
)

// priorities puts NORMAL level with a job that has no priority.
var priorities = map[string]int32{"VERY_HIGH": 2, "HIGH": 1, "NORMAL": 0, "DEFAULT": 0, "LOW": -1, "VERY_LOW": -2}

func (p *parser) priority() {
	var named bool
	if p.job.Priority, named = priorities[strings.ToUpper(strings.TrimSpace(p.props[propPriority].value))]; !named {
		p.job.Priority = p.advice(propPriority)
	}
}

// reserve reads what a stage's tasks need from the properties with the given names.
// Hadoop's defaults, one core and -1 MB, ask for nothing special.
func (p *parser) reserve(stage, vcores, memoryMB string) {
	spec := p.job.Stages[stage]
	if cores := p.advice(vcores); cores > 1 {
		spec.ReserveCPUs = int(cores)
	}
	spec.ReserveMemoryBytes = int64(max(0, p.advice(memoryMB))) << 20
	p.job.Stages[stage] = spec
}

// advice returns a property that is a number. It is 0 if unset, or with a note if it is anything else.
func (p *parser) advice(name string) int32 {
	prop, set := p.props[name]
	n, err := strconv.ParseInt(strings.TrimSpace(prop.value), 10, 32)
	if err == nil {
		return int32(n)
	}
	if set {
		p.note("%s is ignored, as %q is not a value that it can have", prop.name, prop.value)
	}
	return 0
}
