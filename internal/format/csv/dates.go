package csv

import (
	"bytes"
	"encoding/binary"
	"regexp"
	"strings"
	"time"

	"github.com/raftmr/raftmr/internal/format/digits"
)

// Time returns a cell of the current row as a date, which may have a time of
// day. With no zone it is in UTC. An error is a skippable [*format.Error].
func (t *Table) Time(column int) (time.Time, error) {
	asDay, asMonth, only, ok := parseBothWays(t.wanted[column])
	if !ok {
		return time.Time{}, t.notATime(column)
	} else if only == 0 && asDay.Equal(asMonth) {
		return asDay, nil
	}
	switch order := t.spellingOf(column).DateOrder; {
	case only == DayFirst && order == MonthFirst:
		return time.Time{}, t.contradiction(column, "starts with the day, but the column is read with the month first", t.Advice.DateOrder)
	case only == MonthFirst && order == DayFirst:
		return time.Time{}, t.contradiction(column, "starts with the month, but the column is read with the day first", t.Advice.DateOrder)
	case only != 0, order == DayFirst:
		return asDay, nil
	case order == MonthFirst:
		return asMonth, nil
	}
	return time.Time{}, t.BadCell(column, "may start with the day or with the month", t.Advice.DateOrder)
}

var shortYear = regexp.MustCompile(`^\d\d?[-/.]\d\d?[-/.]\d\d$`)

// notATime names the part of a cell that can't be read.
func (t *Table) notATime(column int) error {
	const asText = ", or read the column as a string and parse it yourself"
	day, _ := cutClock(string(bytes.TrimSpace(t.wanted[column])))
	if _, _, _, ok := parseBothWays([]byte(day)); ok {
		return t.BadCell(column, "is not a date with a time of day and a zone that can be read",
			"write the time as in 15:04:05 or 15:04:05-05:00, since a zone's name such as EST has several meanings"+asText)
	} else if shortYear.MatchString(day) {
		return t.BadCell(column, "is not a date", "write it with a four-digit year, as in 2026-03-31"+asText)
	}
	return t.BadCell(column, "is not a date", "write a day of the calendar, as in 2026-03-31"+asText)
}

// ParseTime reads what [Table.Time] does, unless the order of day and month is in doubt.
func ParseTime(text []byte) (time.Time, bool) {
	asDay, asMonth, _, ok := parseBothWays(text)
	return asDay, ok && asDay.Equal(asMonth)
}

// parseBothWays reads a date with its day first, and with its month first. If
// only one of those fits, it returns that result twice, and says which it was.
func parseBothWays(text []byte) (asDay, asMonth time.Time, only DateOrder, ok bool) {
	text = bytes.TrimSpace(text)
	if at, ok := ISOTime(text); ok {
		return at, at, 0, true
	}
	asDay, dayFits := parseTime(text, DayFirst)
	if dayFits && digits.Count(text) >= 4 { // It starts with its year.
		return asDay, asDay, 0, true
	}
	asMonth, monthFits := parseTime(text, MonthFirst)
	switch {
	case dayFits == monthFits:
		return asDay, asMonth, 0, dayFits
	case dayFits:
		return asDay, asDay, DayFirst, true
	}
	return asMonth, asMonth, MonthFirst, true
}

// ISOTime reads what most programs write: 2026-03-31, or that and a time of day in
// UTC, as in 2026-03-31 12:00:00 or 2026-03-31T12:00:00.5Z. It is several times
// as fast as time.Parse, and allocates nothing.
func ISOTime(text []byte) (time.Time, bool) {
	days, ok := isoDays(text)
	if !ok || len(text) == len(time.DateOnly) {
		return time.Unix(days*secondsPerDay, 0).UTC(), ok
	}
	number := func(part []byte, most int64) int64 {
		n, isNumber := digits.Int(part)
		ok = ok && isNumber && n <= most
		return n
	}
	clock := bytes.TrimSuffix(text[len(time.DateOnly):], []byte{'Z'})
	if len(clock) < len(" 15:04:05") || clock[0] != 'T' && clock[0] != ' ' || clock[3] != ':' || clock[6] != ':' {
		return time.Time{}, false
	}
	seconds, nanos := number(clock[1:3], 23)*3600+number(clock[4:6], 59)*60+number(clock[7:9], 59), int64(0)
	if fraction := clock[9:]; len(fraction) > 0 {
		ok = ok && fraction[0] == '.' && len(fraction) <= 10
		nanos = number(fraction[1:], 1e9)
		for range 10 - len(fraction) {
			nanos *= 10
		}
	}
	return time.Unix(days*secondsPerDay+seconds, nanos).UTC(), ok
}

const secondsPerDay = 24 * 60 * 60

// daysBefore has the days of a common year before each month, and then all of them.
var daysBefore = [...]uint32{0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365}

// isoDays reads the date at the start of text, as days since 1970. It leaves the year 0 to time.Parse.
func isoDays(text []byte) (days int64, ok bool) {
	if len(text) < len(time.DateOnly) || text[4] != '-' || text[7] != '-' {
		return 0, false
	}
	le := binary.LittleEndian
	n, ok := digits.Eight(uint64(le.Uint32(text)) | uint64(le.Uint16(text[5:]))<<32 | uint64(le.Uint16(text[8:]))<<48)
	year, month, day := n/10000, n/100%100, n%100
	if !ok || year == 0 || month-1 >= 12 || day == 0 {
		return 0, false
	}
	if day > daysBefore[month]-daysBefore[month-1] && (month != 2 || day != 29 || leapYearsThrough(year) == leapYearsThrough(year-1)) {
		return 0, false
	}
	// From March on, the year's own leap day has passed.
	const daysBefore1970 = 719162
	return int64((year-1)*365+leapYearsThrough(year-1+(month+13)/16)+daysBefore[month-1]+day-1) - daysBefore1970, true
}

func leapYearsThrough(year uint32) uint32 { return year/4 - year/100 + year/400 }

// These are layouts for time.Parse. A year of two digits is accepted only
// beside a month's name, where spreadsheets write it and it can't be the day.
var (
	yearFirstLayouts = []string{"2006-1-2", "2006/1/2", "2006.1.2", "20060102"}
	clearLayouts     = []string{
		"2 Jan 2006", "2 January 2006", "2-Jan-2006", "2-Jan-06", "Jan 2, 2006", "January 2, 2006",
		"Jan 2 2006", "January 2 2006", "Mon, 2 Jan 2006", "Monday, January 2, 2006",
	}
	// Only countries that put the day first write dates with points.
	orderedLayouts = [...][]string{DayFirst: {"2/1/2006", "2-1-2006", "2.1.2006", "2. 1. 2006"}, MonthFirst: {"1/2/2006", "1-2-2006"}}
	clockLayouts   = []string{
		"15:04:05Z07:00", "15:04:05", "15:04", "15:04Z07:00", "15:04:05Z0700", "15:04:05Z07", "15:04:05 Z07:00", "15:04:05 Z0700",
		"15:04:05 UTC", "15:04:05 GMT", "3:04:05 PM", "3:04 PM",
	}
)

// cutClock separates a date from the time of day after it, if there is one.
func cutClock(text string) (day, clock string) {
	colon := strings.IndexByte(text, ':')
	if colon < 0 {
		return text, ""
	}
	cut := strings.LastIndexAny(text[:colon], " T")
	return strings.TrimRight(text[:max(cut, 0)], ", "), strings.ToUpper(text[cut+1:])
}

// parseTime reads a date and, if there is one, the time of day after it.
func parseTime(text []byte, order DateOrder) (time.Time, bool) {
	day, clock := cutClock(string(text))
	date, ok := parseAny(day, yearFirstLayouts, orderedLayouts[order], clearLayouts)
	if !ok || clock == "" {
		return date, ok
	}
	at, ok := parseAny(clock, clockLayouts)
	_, zone := at.Zone()
	location := time.UTC
	if zone != 0 {
		location = time.FixedZone("", zone)
	}
	return time.Date(date.Year(), date.Month(), date.Day(), at.Hour(), at.Minute(), at.Second(), at.Nanosecond(), location), ok
}

func parseAny(text string, lists ...[]string) (time.Time, bool) {
	for _, layouts := range lists {
		for _, layout := range layouts {
			if parsed, err := time.ParseInLocation(layout, text, time.UTC); err == nil {
				return parsed, true
			}
		}
	}
	return time.Time{}, false
}
