package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/hashicorp/raft"
	"go.etcd.io/bbolt"
)

var (
	mutationSeed  = flag.Uint64("mutation-seed", 1, "seed of TestEveryMutationOfTheLogIsFoundOrHarmless")
	mutationCount = flag.Int("mutations", 40, "random bit flips for each page in TestEveryMutationOfTheLogIsFoundOrHarmless")
)

var pageSize = os.Getpagesize()

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return data
}

// overwrite changes a file in place, which is much faster than replacing it.
func overwrite(t *testing.T, path string, offset int, data []byte) {
	t.Helper()
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	check(t, err)
	defer f.Close()
	_, err = f.WriteAt(data, int64(offset))
	check(t, err)
}

// writeHistory fills a state folder with appends, votes, a truncation and a
// compaction. It returns the log file as it was after each step.
func writeHistory(t *testing.T, dir string, entries uint64, largest int) (versions [][]byte) {
	check(t, createState(dir, nil, nil))
	log, err := openLog(dir, mustReadLog(t, dir).sum, bbolt.Options{NoSync: true})
	check(t, err)
	step := func(err error) {
		check(t, err)
		var used int64
		check(t, log.db.View(func(tx *bbolt.Tx) error { used = tx.Size(); return nil }))
		versions = append(versions, readFile(t, filepath.Join(dir, logFile))[:used])
	}
	for term := range uint64(2) { // the second term replaces the first one's entries
		step(log.SetUint64(keyTerm, term+2))
		step(log.Set([]byte("LastVoteCand"), fmt.Append(nil, "candidate ", term)))
		step(log.DeleteRange(entries/2, entries))
		for index := max(1, term*entries/2); index <= entries; index++ {
			data := bytes.Repeat([]byte{byte(index)}, largest/int(1+index%8*10))
			step(log.StoreLogs([]*raft.Log{{Index: index, Term: term + 2, Data: data}}))
		}
	}
	check(t, log.Close())
	return versions
}

// pageKinds asks bbolt what each page of a whole log file is.
func pageKinds(t *testing.T, path string) (kinds []string) {
	db, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true, PreLoadFreelist: true})
	check(t, err)
	defer db.Close()
	check(t, db.View(func(tx *bbolt.Tx) error {
		for {
			page, err := tx.Page(len(kinds))
			if page == nil {
				return err
			}
			kinds = append(kinds, page.Type)
			for i := 0; i < page.OverflowCount && page.Type != "free"; i++ {
				kinds = append(kinds, "overflow")
			}
		}
	}))
	return kinds
}

// mutationsOf returns damaged versions of one page, by description.
func mutationsOf(number int, versions [][]byte, random *rand.Rand) map[string][]byte {
	pageOf := func(file []byte, number int) []byte { return bytes.Clone(file[number*pageSize:][:pageSize]) }
	file := versions[len(versions)-1]
	noise := make([]byte, pageSize)
	for i := range noise {
		noise[i] = byte(random.Uint32())
	}
	mutations := map[string][]byte{
		"zeros": make([]byte, pageSize), "ones": bytes.Repeat([]byte{0xff}, pageSize), "noise": noise,
		"another page": pageOf(file, random.IntN(len(file)/pageSize)),
	}
	flip := func(bit int) {
		page := pageOf(file, number)
		page[bit/8] ^= 1 << (bit % 8)
		mutations[fmt.Sprint("bit ", bit)] = page
	}
	for bit := range 8 * 32 { // the header and the first element
		flip(bit)
	}
	used := len(bytes.TrimRight(pageOf(file, number), "\x00"))
	for range *mutationCount {
		flip(random.IntN(8 * max(used, 1)))
		flip(random.IntN(8 * 256))
	}
	for i, earlier := range versions[:len(versions)-1] {
		if len(earlier) > number*pageSize && !bytes.Equal(pageOf(earlier, number), pageOf(versions[i+1], number)) {
			mutations[fmt.Sprint("version ", i)] = pageOf(earlier, number)
		}
	}
	return mutations
}

// readThroughBolt returns what the library would be given, from a copy of a log
// file. It then deletes it all, which makes bbolt rewrite or free every page.
func readThroughBolt(t *testing.T, scratch string, file []byte, entries uint64) (found []any) {
	overwrite(t, filepath.Join(scratch, logFile), 0, file)
	log, err := openLog(scratch, 0, bbolt.Options{NoSync: true, NoGrowSync: true})
	check(t, err)
	defer log.Close()
	for index := uint64(1); index <= entries; index++ {
		var e raft.Log
		check(t, log.GetLog(index, &e))
		found = append(found, e)
	}
	for _, key := range []string{"CurrentTerm", "LastVoteCand"} {
		value, err := log.Get([]byte(key))
		check(t, err)
		found = append(found, value)
	}
	check(t, log.DeleteRange(0, math.MaxUint64))
	return found
}

func TestEveryMutationOfTheLogIsFoundOrHarmless(t *testing.T) {
	t.Parallel()
	t.Logf("-mutation-seed %d", *mutationSeed)
	for name, test := range map[string]struct {
		entries uint64
		largest int
		kinds   []string
	}{
		"inline": {4, 20, []string{"meta", "leaf"}},
		"tree":   {24, pageSize * 3 / 2, []string{"meta", "leaf", "branch", "overflow"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, scratch, random := t.TempDir(), t.TempDir(), rand.New(rand.NewPCG(*mutationSeed, 0))
			check(t, createState(scratch, nil, nil))
			path := filepath.Join(dir, logFile)
			versions := writeHistory(t, dir, test.entries, test.largest)
			whole := versions[len(versions)-1]
			want, err := readState(dir)
			check(t, err)
			wantThroughBolt := readThroughBolt(t, scratch, whole, test.entries)

			found, harmless := map[string]int{}, map[string]int{}
			for number, kind := range pageKinds(t, path) {
				for how, page := range mutationsOf(number, versions, random) {
					overwrite(t, path, number*pageSize, page)
					got, err := readState(dir)
					if errors.Is(err, ErrDamaged) {
						found[kind]++
						continue
					}
					harmless[kind]++
					mutated := bytes.Clone(whole)
					copy(mutated[number*pageSize:], page)
					if err != nil || !reflect.DeepEqual(got, want) || !reflect.DeepEqual(readThroughBolt(t, scratch, mutated, test.entries), wantThroughBolt) {
						t.Fatalf("%s page %d with %s is not called damaged, and gives another log (%v)", kind, number, how, err)
					}
				}
				overwrite(t, path, 0, whole)
			}
			t.Logf("found %v, harmless %v", found, harmless)
			for _, kind := range test.kinds {
				if found[kind] == 0 {
					t.Errorf("no damage was found in any %s page", kind)
				}
			}
			if found["free"] > 0 || harmless["free"] == 0 {
				t.Error("changes to free pages must be tried, and be harmless")
			}
		})
	}
}

// A log from before there were seals has fewer checks, but each flipped bit
// must still leave its entries as they were, or be found.
func TestFlippedBitsInAFormat1LogAreFoundOrHarmless(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS("testdata/format-1/data/raft-n1+474aca49bcbca396")))
	want, err := readState(dir)
	check(t, err)
	path := filepath.Join(dir, logFile)
	const fixturePageSize = 4096
	whole := readFile(t, path)
	for at, original := range whole {
		if page := whole[at:min(len(whole), (at/fixturePageSize+1)*fixturePageSize)]; len(bytes.TrimRight(page, "\x00")) == 0 {
			continue
		}
		overwrite(t, path, at, []byte{original ^ 1<<(at%8)})
		if got, err := readState(dir); !errors.Is(err, ErrDamaged) && (err != nil || !reflect.DeepEqual(got.entries, want.entries)) {
			t.Fatalf("a flip in byte %d is not called damage, and gives other entries (%v)", at, err)
		}
		overwrite(t, path, at, []byte{original})
	}
}

// The checks must pass every shape of tree that bbolt makes.
func TestWholeLogIsNeverCalledDamaged(t *testing.T) {
	t.Parallel()
	dir, random := t.TempDir(), rand.New(rand.NewPCG(*mutationSeed, 0))
	check(t, createState(dir, nil, nil))
	log, err := openLog(dir, mustReadLog(t, dir).sum, bbolt.Options{NoSync: true})
	check(t, err)
	first, next := uint64(1), uint64(1) // the log holds first up to, but not including, next
	for step := range 150 {
		switch cut := first + random.Uint64N(next-first+1); random.IntN(8) {
		case 0:
			check(t, log.DeleteRange(0, cut-1))
			first = cut
		case 1:
			check(t, log.DeleteRange(cut, math.MaxUint64))
			next = cut
		default:
			var batch []*raft.Log
			for range 1 + random.IntN(200) {
				batch = append(batch, &raft.Log{Index: next, Data: make([]byte, random.IntN(1<<random.IntN(14)))})
				next++
			}
			check(t, log.StoreLogs(batch))
		}
		check(t, log.Close())
		stored := mustReadLog(t, dir)
		if count := uint64(len(stored.entries)); count != next-first || count > 0 && stored.entries[0].Index != first {
			t.Fatalf("step %d: the log has %d entries, want %d from index %d", step, count, next-first, first)
		}
		log, err = openLog(dir, stored.sum, bbolt.Options{NoSync: true})
		check(t, err)
	}
	check(t, log.Close())
}

func mustReadLog(t *testing.T, dir string) storedLog {
	t.Helper()
	stored, err := readLog(dir)
	check(t, err)
	return stored
}

// newerMeta returns the offset of the meta page that describes the last transaction.
func newerMeta(file []byte) int {
	const transactionAt = 64
	if binary.NativeEndian.Uint64(file[pageSize+transactionAt:]) > binary.NativeEndian.Uint64(file[transactionAt:]) {
		return pageSize
	}
	return 0
}
