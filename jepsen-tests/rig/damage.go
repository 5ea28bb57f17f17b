package rig

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"

	"go.etcd.io/bbolt"
)

// FlipBit damages a file in place, at a fraction of the way through it.
func FlipBit(path string, fraction float64) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	at, one := int64(fraction*float64(info.Size())), []byte{0}
	if _, err := file.ReadAt(one, at); err != nil {
		return err
	}
	_, err = file.WriteAt([]byte{one[0] ^ 1}, at)
	return err
}

// pageStructureBytes covers a bbolt page's header, and then either the fields of
// a meta page or the first four entries of the page's table of contents.
const pageStructureBytes = 80

// PageKind is a kind of page in a bbolt file.
type PageKind string

// These are the kinds of page that hold a log. Only a large log has branches.
const (
	MetaPage   PageKind = "meta"
	BranchPage PageKind = "branch"
	LeafPage   PageKind = "leaf"
)

// DamagePage damages one page of a bbolt file that no process has open, and
// says how. It picks a leaf if the file has no page of the given kind.
func DamagePage(path string, kind PageKind, rng *rand.Rand) (how string, err error) {
	pages, pageBytes, err := pagesInUse(path)
	if err != nil {
		return "", err
	}
	if len(pages[kind]) == 0 {
		kind = LeafPage
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	pageAt := func(number int) []byte { return content[number*pageBytes:][:pageBytes] }
	number := pages[kind][rng.IntN(len(pages[kind]))]
	page := pageAt(number)
	switch draw := rng.IntN(8); draw {
	case 0:
		clear(page)
		how = "zeroed"
	case 1:
		for i := range page {
			page[i] = byte(rng.Uint32())
		}
		how = "filled with noise"
	case 2:
		other := pages[LeafPage][rng.IntN(len(pages[LeafPage]))]
		copy(page, pageAt(other))
		how = fmt.Sprint("overwritten with page ", other)
	default:
		at, bit := rng.IntN(pageStructureBytes), rng.IntN(8)
		if draw == 3 {
			at = rng.IntN(pageBytes)
		}
		page[at] ^= 1 << bit
		how = fmt.Sprintf("flipped in bit %d of byte %d", bit, at)
	}
	return fmt.Sprintf("%s page %d is %s", kind, number, how), os.WriteFile(path, content, 0o600)
}

// pagesInUse returns the numbers of a file's pages, by kind.
func pagesInUse(path string) (pages map[PageKind][]int, pageBytes int, err error) {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: true, PreLoadFreelist: true})
	if err != nil {
		return nil, 0, err
	}
	pages, pageBytes = map[PageKind][]int{}, db.Info().PageSize
	err = db.View(func(tx *bbolt.Tx) error {
		for number := 0; ; number++ {
			page, err := tx.Page(number)
			if page == nil {
				return err
			}
			if kind := PageKind(page.Type); kind != "free" {
				pages[kind] = append(pages[kind], number)
				number += page.OverflowCount
			}
		}
	})
	return pages, pageBytes, errors.Join(err, db.Close())
}
