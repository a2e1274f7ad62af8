package debug

import (
	"maps"
	"slices"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// This file finds the instructions that a breakpoint on a line stands for.

// sourceLine is a line that a user has asked for.
type sourceLine struct {
	number int
	// pick gives those of a code object's files that are meant.
	pick func(files []string) []string
	// names are the variables of the breakpoint's condition.
	names []string
	found map[*codeobject.Object]*resolvedLine
}

// resolvedLine is what that comes to in one code object.
type resolvedLine struct {
	files  []string
	number int // the first from the one asked for that has code, or zero
	// choosy says that some of its instructions have the condition's variables in place, so that the others are passed over.
	choosy bool
}

func (r *resolvedLine) has(f codeobject.Frame) bool {
	return r.number != 0 && f.Line == r.number && slices.Contains(r.files, f.File)
}

func (l *sourceLine) in(c *code) *resolvedLine {
	if r := l.found[c.Object]; r != nil {
		return r
	}
	r := new(resolvedLine)
	if l.found[c.Object] = r; c.Object == nil {
		return r
	}
	lines := c.Object.LinesWithCode()
	r.files = l.pick(slices.Sorted(maps.Keys(lines)))
	for _, file := range r.files {
		if i, _ := slices.BinarySearch(lines[file], l.number); i < len(lines[file]) && (r.number == 0 || lines[file][i] < r.number) {
			r.number = lines[file][i]
		}
	}
	if len(l.names) > 0 {
		r.choosy = slices.ContainsFunc(c.Object.AddressesOf(r.has), func(at uint64) bool { return c.locates(c.site(c.Base+at), l.names) })
	}
	return r
}

func (l *sourceLine) holds(c *code, s *site) bool {
	r := l.in(c)
	return slices.ContainsFunc(s.frames, r.has) && (!r.choosy || c.locates(s, l.names))
}

// endingWith picks the files whose paths are, or end with, what the user typed. If that is nothing, it picks the user's own.
func endingWith(typed string) func([]string) []string {
	return func(files []string) []string {
		return slices.DeleteFunc(files, func(file string) bool {
			if typed == "" {
				_, own := report.Own([]codeobject.Frame{{File: file}})
				return !own
			}
			return file != typed && !strings.HasSuffix(file, "/"+strings.TrimPrefix(typed, "./"))
		})
	}
}

// sharedParts counts the last parts of two paths that are the same.
func sharedParts(a, b string) (n int) {
	x, y := strings.Split(a, "/"), strings.Split(b, "/")
	for n < min(len(x), len(y)) && x[len(x)-1-n] == y[len(y)-1-n] {
		n++
	}
	return n
}

// nearestTo picks the files for an editor's path. The recording may have been made in another folder, so they are those
// that end most like it. One that is here too, and has another text, is not among them.
func nearestTo(path string, sources report.Sources) func([]string) []string {
	return func(files []string) (best []string) {
		most, text := 1, sources.File(path)
		for _, file := range files {
			n := sharedParts(file, path)
			if n < most {
				continue
			}
			if other := sources.File(file); text != nil && other != nil && !slices.Equal(text, other) {
				continue
			}
			if n > most {
				most, best = n, nil
			}
			best = append(best, file)
		}
		return best
	}
}
