package build

import (
	"bytes"
	"context"
	"crypto/sha256"
	"debug/buildinfo"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// stamp describes all that went into an executable. While it matches, the go command
// need not run, which takes longer to find that nothing has changed than a small job takes.
//
// A build gets no stamp if there is any doubt about its inputs, and Go then decides.
type stamp struct {
	// Settings is the hash of the inputs that are not files.
	Settings digest
	// Files may or may not exist. Folders hold the packages that a user may edit.
	Files, Folders []string
	// State is the hash of the attributes of those files, and of the source files in those folders.
	State digest
}

type digest [sha256.Size]byte

// timeResolution is the coarsest step of any file system's clock. A file that
// changed more recently than this could change again and keep its times.
var timeResolution = 2 * time.Second

var (
	// sourceName matches the files that can take part in a build without cgo.
	sourceName = regexp.MustCompile(`\.(go|s|S|sx|h|syso|pgo)$`)
	// plainFlags matches a GOFLAGS that brings no other file or program into a build.
	plainFlags = regexp.MustCompile(`^(\s*--?(mod|modcacherw|tags|buildvcs|trimpath|p|count|v)(=\S*)?(\s+|$))*$`)
)

// hashSettings covers the job's own text, the source that raftmr carries, and what tells Go how to build.
func hashSettings(src *source, goPath, platform string) digest {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q", slices.Concat([]string{goPath, platform, classicMain, classicPackage}, buildFlags, src.added))
	for _, setting := range slices.Sorted(slices.Values(os.Environ())) {
		if strings.HasPrefix(setting, "GO") || strings.HasPrefix(setting, "HOME=") || strings.HasPrefix(setting, "XDG_CONFIG_HOME=") {
			fmt.Fprintf(hash, "%q", setting)
		}
	}
	for _, file := range src.files {
		fmt.Fprintf(hash, "%q %d %s", file.path, len(file.text), file.text)
	}
	buffer := make([]byte, 32<<10)
	_ = walkCarried(func(name string, file io.Reader) error { // These files are in memory.
		fmt.Fprintf(hash, "%q", name)
		_, err := io.CopyBuffer(hash, file, buffer)
		return err
	})
	return digest(hash.Sum(nil))
}

// newStamp describes the inputs of a go build command that has yet to run, less
// those in tempDir. It returns nil if it can't be sure of them.
func newStamp(ctx context.Context, b goBuild, src *source, tempDir string, settings digest) *stamp {
	began := time.Now()
	s := &stamp{Settings: settings}
	if !s.addToolchain(b.command(ctx, "env", "-json")) || !s.addPackages(b.command(ctx, slices.Concat([]string{"list", "-deps", listedFields}, b.args)...), tempDir) {
		return nil
	}
	s.addModuleFiles(src.dir)
	slices.Sort(s.Files)
	s.Files = slices.Compact(s.Files)
	state, lastChange := s.look()
	if s.State = state; lastChange.After(began.Add(-timeResolution)) {
		return nil
	}
	return s
}

// matches reports whether a build with these settings would have the same inputs now.
func (s *stamp) matches(settings digest) bool {
	if s == nil || s.Settings != settings {
		return false
	}
	state, _ := s.look()
	return state == s.State
}

func (s *stamp) addToolchain(goEnv *exec.Cmd) bool {
	// A wrapper around go may choose a toolchain by rules of its own.
	if info, err := buildinfo.ReadFile(goEnv.Path); err != nil || info.Path != "cmd/go" {
		return false
	}
	var env map[string]string
	output, err := goEnv.Output()
	if err != nil || json.Unmarshal(output, &env) != nil {
		return false
	}
	root, tools := env["GOROOT"], env["GOTOOLDIR"]
	s.Files = append(s.Files, goEnv.Path, env["GOENV"], filepath.Join(root, "VERSION"), filepath.Join(root, "go.env"),
		filepath.Join(tools, "compile"), filepath.Join(tools, "asm"), filepath.Join(tools, "link"))
	// In a workspace, even a module that is not linked may change which versions are.
	return plainFlags.MatchString(env["GOFLAGS"]) && (env["GOWORK"] == "" || env["GOWORK"] == "off")
}

const listedFields = "-json=Dir,Standard,Module,GoFiles,SFiles,HFiles,EmbedFiles"

// listedPackage is what go list prints.
type listedPackage struct {
	Dir      string
	Standard bool
	Module   *struct {
		Version, Dir string
		Replace      *struct{ Version string }
	}
	GoFiles, SFiles, HFiles, EmbedFiles []string
}

// released reports whether a package belongs to Go or to the module cache. Its folder then holds nothing else.
func (p listedPackage) released() bool {
	m := p.Module
	return p.Standard || m != nil && m.Version != "" && m.Dir != "" && (m.Replace == nil || m.Replace.Version != "")
}

func (s *stamp) addPackages(goList *exec.Cmd, tempDir string) bool {
	output, err := goList.Output()
	for packages := json.NewDecoder(bytes.NewReader(output)); err == nil && packages.More(); {
		var p listedPackage
		switch err = packages.Decode(&p); {
		case err != nil, strings.HasPrefix(p.Dir, tempDir+"/"):
		case p.released():
			for _, name := range slices.Concat([]string{"."}, p.GoFiles, p.SFiles, p.HFiles, p.EmbedFiles) {
				s.Files = append(s.Files, filepath.Join(p.Dir, name))
			}
		case len(p.EmbedFiles) > 0: // Its patterns may come to match other files.
			return false
		default:
			s.Folders = append(s.Folders, p.Dir)
			s.addModuleFiles(p.Dir)
		}
	}
	return err == nil
}

// addModuleFiles adds the files that would decide which module dir is in, and what that requires.
func (s *stamp) addModuleFiles(dir string) {
	for last := ""; dir != last; last, dir = dir, filepath.Dir(dir) {
		for _, name := range []string{"go.mod", "go.sum", "go.work", "vendor/modules.txt"} {
			s.Files = append(s.Files, filepath.Join(dir, name))
		}
	}
}

// look hashes the present attributes of the stamp's files, and finds when the last of them
// changed. It uses the inode's change time, which no program can set back.
func (s *stamp) look() (state digest, lastChange time.Time) {
	paths := slices.Clone(s.Files)
	for _, dir := range s.Folders {
		entries, _ := os.ReadDir(dir) // A folder that has gone differs by having no files.
		for _, entry := range entries {
			if sourceName.MatchString(entry.Name()) {
				paths = append(paths, filepath.Join(dir, entry.Name()))
			}
		}
	}
	hash := sha256.New()
	var line []byte
	for _, path := range paths {
		// NFS is sure to give current attributes only for a file that has just been opened.
		var stat unix.Stat_t
		if fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0); err == nil {
			_, _ = unix.Fstat(fd, &stat), unix.Close(fd)
		}
		line = append(append(line[:0], path...), 0)
		for _, n := range []int64{int64(stat.Ino), stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano()} {
			line = binary.AppendVarint(line, n)
		}
		hash.Write(line)
		if changed := time.Unix(stat.Ctim.Unix()); changed.After(lastChange) {
			lastChange = changed
		}
	}
	return digest(hash.Sum(nil)), lastChange
}
