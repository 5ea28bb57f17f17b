package hadoop

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// addsUp lists the flags that take one value at a time and use all that they are given.
var addsUp = []string{"D", "jobconf", "cmdenv", "conf", "additionalconfspec", "files", "archives", "libjars"}

// noteRepeats tells the user of each value that another one overrides. Hadoop
// keeps a flag's first value, and the last value of a property or a variable.
func (p *parser) noteRepeats() {
	for _, flag := range slices.Sorted(maps.Keys(p.args)) {
		if flagArity[flag] == one && !slices.Contains(addsUp, flag) && differ(p.args[flag]) {
			p.note("-%s has several values; as in Hadoop, the first one counts", flag)
		}
	}
	p.noteRepeatedNames("-D", slices.Concat(p.args["D"], p.args["jobconf"]), newNames)
	p.noteRepeatedNames("-cmdenv", p.args["cmdenv"], nil)
}

// noteRepeatedNames takes NAME=VALUE settings, and the present name for each old one.
func (p *parser) noteRepeatedNames(flag string, settings []string, renamed map[string]string) {
	values := map[string][]string{}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		name = strings.TrimSpace(name)
		name = cmp.Or(renamed[name], name)
		values[name] = append(values[name], value)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if differ(values[name]) {
			p.note("%s %s has several values; as in Hadoop, the last one counts", flag, name)
		}
	}
}

func differ(values []string) bool { return slices.Min(values) != slices.Max(values) }
