// Package corpus makes input for the demo and the benchmark. The same seed
// always gives the same bytes.
package corpus

import (
	"bufio"
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"os"
	"path/filepath"
)

// Line appends one line, with its end, to dst.
type Line func(dst []byte, random *rand.Rand) []byte

// Write makes dir, with files that hold about totalBytes of lines between them.
func Write(dir string, files int, totalBytes int64, seed uint64, line Line) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for i := range files {
		path := filepath.Join(dir, fmt.Sprintf("%05d.txt", i))
		if err := writeFile(path, totalBytes/int64(files), rand.New(rand.NewPCG(seed, uint64(i))), line); err != nil {
			return err
		}
	}
	return nil
}

func writeFile(path string, size int64, random *rand.Rand, line Line) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	w := bufio.NewWriterSize(file, 1<<20)
	for written := int64(0); written < size; {
		n, err := w.Write(line(w.AvailableBuffer(), random))
		if err != nil {
			return err
		}
		written += int64(n)
	}
	if err := w.Flush(); err != nil {
		return err
	}
	return file.Close()
}

// Alphabets for ZipfText.
const (
	Latin    = "abcdefghijklmnopqrstuvwxyz"
	Cyrillic = "абвгдежзийклмнопрстуфхцчшщыэюя"
)

// ZipfText gives lines of made-up words. As in real text, the word of rank n
// comes up in proportion to 1/n, and common words are short.
func ZipfText(alphabet string, vocabulary int, seed uint64) Line {
	random, letters := rand.New(rand.NewPCG(seed, 0)), []rune(alphabet)
	words, taken := make([]string, 0, vocabulary), map[string]bool{}
	for len(words) < vocabulary {
		word := make([]rune, 2+bits.Len(uint(len(words)))/4+random.IntN(6))
		for i := range word {
			word[i] = letters[random.IntN(len(letters))]
		}
		if !taken[string(word)] {
			taken[string(word)], words = true, append(words, string(word))
		}
	}
	span := math.Log(float64(vocabulary + 1))
	return func(dst []byte, random *rand.Rand) []byte {
		for range 6 + random.IntN(10) {
			rank := min(int(math.Exp(random.Float64()*span)), vocabulary)
			dst = append(append(dst, words[rank-1]...), ' ')
		}
		dst[len(dst)-1] = '\n'
		return dst
	}
}
