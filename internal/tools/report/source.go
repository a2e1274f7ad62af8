package report

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
)

// WithLines drops the frames that have no line.
func WithLines(frames []codeobject.Frame) []codeobject.Frame {
	return slices.DeleteFunc(frames, func(f codeobject.Frame) bool { return f.Line == 0 })
}

var toolchainHeader = regexp.MustCompile(`/include/(hip|c\+\+|x86_64-linux-gnu)/|/clang/[0-9.]+/include/`)

// Own gives the innermost frame that is not in a header of HIP or of the compiler.
// If there is none it gives the outermost, and false.
func Own(frames []codeobject.Frame) (f codeobject.Frame, ok bool) {
	for _, f = range frames {
		if !toolchainHeader.MatchString(f.File) {
			return f, true
		}
	}
	return f, false
}

var libraryFile = regexp.MustCompile(`^/usr/(local/)?(include|lib)/|^/opt/rocm|/include/(thrust|rocprim|hipcub|rocwmma|ck|ck_tile|ATen|c10)/|/(site|dist)-packages/|/lib/python3[^/]*/|^<`)

// OfLibrary says whether a source file is the toolchain's or an installed library's, and so is not where a user would fix a bug.
func OfLibrary(path string) bool {
	return toolchainHeader.MatchString(path) || libraryFile.MatchString(path)
}

var libraryName = regexp.MustCompile(`.*/(?:include|(?:site|dist)-packages)/([^/]+)/|.*/lib/(python3)`)

// LibraryOf names the library of such a file.
func LibraryOf(path string) string {
	if m := libraryName.FindStringSubmatch(path); m != nil {
		return m[1] + m[2]
	}
	return filepath.Base(path)
}

// ShortPath makes a path relative, if it is under the current folder.
func ShortPath(path string) string {
	if dir, err := os.Getwd(); err == nil {
		if relative, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(relative) {
			return relative
		}
	}
	return path
}

// Sources says which of the files that debug information names may be opened.
// Its zero value opens none, which suits code from elsewhere.
type Sources struct {
	anywhere bool
	folder   *os.Root
	last     *atomic.Pointer[sourceFile] // that has been read; the next line is mostly in the same one
}

type sourceFile struct {
	info  os.FileInfo
	lines []string
}

// AllSources may open any file. It is for the user's own program.
func AllSources() Sources { return Sources{anywhere: true, last: new(atomic.Pointer[sourceFile])} }

// SourcesUnder opens only the files under a folder, whose name must be absolute.
func SourcesUnder(folder *os.Root) Sources {
	return Sources{folder: folder, last: new(atomic.Pointer[sourceFile])}
}

// File gives the lines of a source file, or nil. They must not be changed.
func (s Sources) File(path string) []string {
	stat, read := os.Stat, os.ReadFile
	switch {
	case s.folder != nil:
		stat, read = s.folder.Stat, s.folder.ReadFile
		if relative, err := filepath.Rel(s.folder.Name(), path); err == nil {
			path = relative
		}
	case !s.anywhere:
		return nil
	}
	info, err := stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	if last := s.last.Load(); last != nil && os.SameFile(last.info, info) && last.info.ModTime().Equal(info.ModTime()) && last.info.Size() == info.Size() {
		return last.lines
	}
	text, _ := read(path)
	lines := strings.Split(string(text), "\n")
	s.last.Store(&sourceFile{info, lines})
	return lines
}

// Line is the text of a frame's line, if the file is there.
func (s Sources) Line(f codeobject.Frame) string {
	if lines := s.File(f.File); f.Line >= 1 && f.Line <= len(lines) {
		return fmt.Sprintf("%.160s", strings.TrimSpace(lines[f.Line-1]))
	}
	return ""
}

// From is the text of a frame's line from its column on, if both are known.
func (s Sources) From(f codeobject.Frame) string {
	if lines := s.File(f.File); f.Line >= 1 && f.Line <= len(lines) && f.Column >= 1 && f.Column <= len(lines[f.Line-1]) {
		return lines[f.Line-1][f.Column-1:]
	}
	return ""
}
