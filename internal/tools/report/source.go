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

// ShortPath makes a path relative, if it is under the current folder.
func ShortPath(path string) string {
	if dir, err := os.Getwd(); err == nil {
		if relative, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(relative) {
			return relative
		}
	}
	return path
}

var confinement atomic.Pointer[struct{ *os.Root }]

// ConfineSources is for a process that runs code from elsewhere. Of the files that such code names,
// only those under a folder are opened afterwards. Its name must be absolute. With nil, none is.
func ConfineSources(folder *os.Root) { confinement.Store(&struct{ *os.Root }{folder}) }

// SourceFile gives the lines of a source file, or nil.
func SourceFile(path string) []string {
	stat, read := os.Stat, os.ReadFile
	if root := confinement.Load(); root != nil {
		if root.Root == nil {
			return nil
		}
		stat, read = root.Stat, root.ReadFile
		if relative, err := filepath.Rel(root.Name(), path); err == nil {
			path = relative
		}
	}
	if info, err := stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	text, _ := read(path)
	return strings.Split(string(text), "\n")
}

// SourceLine is the text of a frame's line, if the file is there.
func SourceLine(f codeobject.Frame) string {
	if lines := SourceFile(f.File); f.Line >= 1 && f.Line <= len(lines) {
		return fmt.Sprintf("%.160s", strings.TrimSpace(lines[f.Line-1]))
	}
	return ""
}
