package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/raftmr/raftmr/client"
	"github.com/raftmr/raftmr/internal/wire"
)

// byteSize is a flag such as 64MiB.
type byteSize int64

func (*byteSize) Type() string { return "size" }

func (s *byteSize) String() string {
	if *s == 0 {
		return ""
	}
	return strings.ReplaceAll(humanize.IBytes(uint64(*s)), " ", "")
}

func (s *byteSize) Set(text string) error {
	size, err := humanize.ParseBytes(text)
	if err != nil || size == 0 || size > math.MaxInt64/2 {
		return errors.New("want a size such as 64MiB")
	}
	*s = byteSize(size)
	return nil
}

// reducerCount is a number or "auto", kept as client.Spec.Reducers has it.
type reducerCount int

func (*reducerCount) Type() string { return "number" }

func (*reducerCount) String() string { return "" }

func (r *reducerCount) Set(text string) error {
	count, err := strconv.Atoi(text)
	if text == "auto" {
		count = client.AutoReducers
	} else if err != nil || count < 0 || count > wire.MaxReduces {
		return fmt.Errorf("want auto, or a number from 0 to %d", wire.MaxReduces)
	}
	*r = reducerCount(cmp.Or(count, client.MapOnly))
	return nil
}

// escapedText is text with Go's backslash escapes, and \0.
type escapedText string

var bareZero = regexp.MustCompile(`^\\0($|[^0-7])`)

func (*escapedText) Type() string { return "text" }

func (e *escapedText) String() string { return string(*e) }

func (e *escapedText) Set(text string) error {
	if text == "" {
		return errors.New("it is empty")
	}
	var plain []byte
	for text != "" {
		switch {
		case text[0] != '\\':
			plain, text = append(plain, text[0]), text[1:]
		case bareZero.MatchString(text):
			plain, text = append(plain, 0), text[2:]
		default:
			char, multibyte, rest, err := strconv.UnquoteChar(text, 0)
			if err != nil {
				return errors.New(`its escapes can be \n, \r, \t, \0, \xHH, \uHHHH and \\`)
			}
			if text = rest; multibyte {
				plain = append(plain, string(char)...)
			} else {
				plain = append(plain, byte(char))
			}
		}
	}
	*e = escapedText(plain)
	return nil
}

// choiceOf is a flag that takes one of a few words.
type choiceOf[Word ~string] struct {
	value *Word
	words []Word
}

func choice[Word ~string](value *Word, words ...Word) pflag.Value {
	return choiceOf[Word]{value, words}
}

func (choiceOf[Word]) Type() string { return "word" }

func (c choiceOf[Word]) String() string { return string(*c.value) }

func (c choiceOf[Word]) Set(text string) error {
	if !slices.Contains(c.words, Word(text)) {
		return fmt.Errorf("want one of %s", c.words)
	}
	*c.value = Word(text)
	return nil
}
