package input

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"github.com/raftmr/raftmr/internal/blob"
	"github.com/raftmr/raftmr/internal/manifest"
)

// An archive may unpack to unpackedRatio times its size, but always to
// alwaysUnpackedBytes, and never to more than maxUnpackedBytes. Very repetitive
// logs compress about a hundredfold.
const (
	unpackedRatio       = 1000
	alwaysUnpackedBytes = 1 << 30
	maxUnpackedBytes    = 1 << 40
)

// archiveLister finds the files in one archive.
type archiveLister struct {
	archive manifest.File
	staging Staging
	within  glob
	// count is the number of the job's files so far.
	count *atomic.Int64
	// members is by path, so that a file which was added again replaces the first.
	members  map[string]manifest.File
	unpacked int64
}

func (l *archiveLister) list(ctx context.Context, d decoding, copyName string) (_ []manifest.File, err error) {
	if l.within, err = newGlob(l.archive.Within); err != nil {
		return nil, badf("%s is not a valid glob", l.archive.Within)
	}
	head, err := readHead(ctx, l.archive)
	if err != nil {
		return nil, err
	}
	source := &seeker{storedFile: storedFile{ctx, l.archive, l.staging.Wait}}
	defer source.Close()
	switch containerOf(l.archive.Name, head) {
	case zipArchive:
		err = source.blame(zipArchive, l.listZip(source))
	case tarArchive:
		err = source.blame(tarArchive, l.listTar(source, func() int64 { return source.offset }))
	default:
		err = l.listCompressedTar(ctx, d, copyName)
	}
	if err != nil {
		return nil, err
	}
	var files []manifest.File
	for _, name := range slices.Sorted(maps.Keys(l.members)) {
		file := l.archive // This is the unpacked copy, if one was made.
		file.Name, file.Size, file.Member = l.archive.Name+"/"+name, l.members[name].Size, l.members[name].Member
		file.Within, file.LogChecksum = "", 0
		file.Member.ArchiveSize = l.archive.Size
		files = append(files, file)
	}
	return files, nil
}

// unpackedLimit returns how many bytes the archive may hold.
func (l *archiveLister) unpackedLimit() int64 {
	return max(min(l.archive.Size, maxUnpackedBytes/unpackedRatio)*unpackedRatio, alwaysUnpackedBytes)
}

func (l *archiveLister) errTooLarge() error {
	return &contentError{l.archive.Name, fmt.Errorf("unpacks to more than %s, the limit for an archive of its size; unpack it first", humanize.IBytes(uint64(l.unpackedLimit())))}
}

// admit counts a member against the limits, and returns its path if the job reads it.
func (l *archiveLister) admit(name string, size uint64) (string, error) {
	if l.unpacked += int64(min(size, maxUnpackedBytes+1)); l.unpacked > l.unpackedLimit() {
		return "", l.errTooLarge()
	}
	name = path.Clean("/" + name)[1:]
	keep := l.within.filter().Keep
	for end := len(name); end > 0; end = strings.LastIndexByte(name[:end], '/') {
		if !keep(name[:end]) {
			return "", nil
		}
	}
	if !l.within.selects(name) {
		return "", nil
	} else if l.count.Add(1) > MaxFiles {
		return "", errTooManyFiles(MaxFiles)
	}
	return name, nil
}

func (l *archiveLister) refuse(name, why string) error {
	return &contentError{l.archive.Name, fmt.Errorf("holds %q, which %s; unpack the archive first", name, why)}
}

func (l *archiveLister) listZip(source io.ReaderAt) error {
	archive, err := zip.NewReader(source, l.archive.Size)
	if err != nil {
		return err
	}
	const encryptedFlag = 1
	for _, entry := range archive.File {
		if !entry.Mode().IsRegular() {
			continue
		}
		// Some programs for Windows write its own separator.
		name, err := l.admit(strings.ReplaceAll(entry.Name, `\`, "/"), entry.UncompressedSize64)
		switch {
		case err != nil:
			return err
		case name == "":
			continue
		case entry.Flags&encryptedFlag != 0:
			return l.refuse(name, "is encrypted")
		case entry.Method != zip.Store && entry.Method != zip.Deflate:
			return l.refuse(name, fmt.Sprintf("is compressed by zip's method %d instead of deflate", entry.Method))
		}
		offset, err := entry.DataOffset()
		if err != nil {
			return err
		}
		l.members[name] = manifest.File{Size: int64(entry.UncompressedSize64), Member: &manifest.Member{
			Offset: offset, StoredBytes: int64(entry.CompressedSize64), Zipped: true, Deflated: entry.Method == zip.Deflate, CRC32: entry.CRC32,
		}}
	}
	return nil
}

// listTar leaves out links, whose files are in the archive under another name or not at all.
func (l *archiveLister) listTar(source io.Reader, offset func() int64) error {
	const blockBytes = 512
	for archive, end := tar.NewReader(source), int64(0); ; {
		entry, err := archive.Next()
		if atEnd(err) && offset() < end+blockBytes { // The blocks of zeros that end an archive are missing.
			return io.ErrUnexpectedEOF
		} else if atEnd(err) {
			return nil
		} else if err != nil {
			return err
		}
		if entry.Typeflag == tar.TypeGNUSparse || entry.PAXRecords["GNU.sparse.major"]+entry.PAXRecords["GNU.sparse.map"] != "" {
			return l.refuse(entry.Name, "is a sparse file")
		}
		if end = offset(); entry.Typeflag != tar.TypeReg {
			continue
		}
		end += entry.Size
		if name, err := l.admit(entry.Name, uint64(entry.Size)); err != nil {
			return err
		} else if name != "" {
			l.members[name] = manifest.File{Size: entry.Size, Member: &manifest.Member{Offset: offset(), StoredBytes: entry.Size}}
		}
	}
}

// listCompressedTar also saves the archive decompressed. Otherwise a task would
// have to decompress all that comes before its own files.
func (l *archiveLister) listCompressedTar(ctx context.Context, d decoding, copyName string) error {
	source, err := openStored(ctx, l.archive, 0, 0, l.staging.Wait)
	if err != nil {
		return err
	}
	decoded, err := openText(source, d)
	if err != nil {
		return err
	}
	defer decoded.Close()
	var listErr error
	location, err := l.staging.Save(ctx, copyName, func(to io.Writer) error {
		saved, limit := bufio.NewWriterSize(to, readBytes), l.unpackedLimit()
		limited := &io.LimitedReader{R: io.TeeReader(bufio.NewReaderSize(decoded, readBytes), saved), N: limit}
		if listErr = l.listTar(limited, func() int64 { return limit - limited.N }); listErr == nil {
			_, listErr = io.Copy(io.Discard, limited) // The checksum comes last.
		}
		if limited.N == 0 {
			listErr = l.errTooLarge()
		}
		return saved.Flush() // It repeats an earlier error of writing.
	})
	if err != nil {
		return err
	} else if listErr != nil && !errors.Is(listErr, ErrBad) {
		return source.blame(tarArchive.name, listErr)
	} else if listErr != nil {
		return listErr
	}
	info, err := blob.Stat(ctx, location)
	l.archive.Original = l.archive.Identity()
	l.archive.Location, l.archive.Size, l.archive.Version, l.archive.Inode, l.archive.Born = location, info.Size, info.Version, info.Inode, info.Born
	return err
}
