// Bytes-per-client sums the sizes of the responses in Apache access logs, common
// or combined, by client address.
//
//	raftmr run ./examples/bytes-per-client --input 'logs/*.gz' --output traffic
//
// A line that isn't a log entry fails the job, unless --skip-bad-records allows it.
package main

import (
	"bytes"
	"errors"

	"github.com/raftmr/raftmr/mr"
)

var job = mr.Job[int64]{
	Map: func(m *mr.Mapper[int64], line []byte) error {
		if len(line) == 0 {
			return nil
		}
		client, size, ok := parse(line)
		if !ok {
			return errNotAnEntry
		}
		m.Emit(client, size)
		return nil
	},
	Combine: mr.Sum[int64],
}

var errNotAnEntry = mr.BadInput(errors.New("a line is not in Apache's common or combined log format; --skip-bad-records leaves such lines out"))

// parse reads: client identity user [time] "request" status size …
func parse(line []byte) (client []byte, size int64, ok bool) {
	space, quote := bytes.IndexByte(line, ' '), nextQuote(line, 0)
	if space > 0 && quote > space && line[quote-2] != ']' {
		quote = bytes.Index(line, []byte(`] "`)) + 2 // An empty user is logged as "".
	}
	if space <= 0 || quote <= space {
		return nil, 0, false
	}
	const status = len(`" 200 `)
	end := nextQuote(line, quote+1)
	if end < 0 || end+status >= len(line) || line[end+1] != ' ' || line[end+status-1] != ' ' {
		return nil, 0, false
	}
	size, ok = parseSize(line[end+status:])
	return line[:space], size, ok
}

// nextQuote returns the index of the first unescaped quote from line[from] on, or -1.
func nextQuote(line []byte, from int) int {
	at := bytes.IndexByte(line[from:], '"')
	if at < 0 {
		return -1
	}
	if at == 0 || line[from+at-1] != '\\' {
		return from + at
	}
	for at = from; at < len(line); at++ {
		switch line[at] {
		case '\\':
			at++
		case '"':
			return at
		}
	}
	return -1
}

// parseSize reads the first field of rest, in which "-" stands for no bytes.
func parseSize(rest []byte) (size int64, ok bool) {
	const maxDigits = 18
	end := 0
	for ; end < min(len(rest), maxDigits) && '0' <= rest[end] && rest[end] <= '9'; end++ {
		size = 10*size + int64(rest[end]-'0')
	}
	if rest[0] == '-' {
		end = 1
	}
	return size, end > 0 && (end == len(rest) || rest[end] == ' ')
}

func main() { mr.Main(job) }
