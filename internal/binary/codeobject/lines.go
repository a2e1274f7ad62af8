package codeobject

import (
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"path"
	"slices"
	"sync"
)

// Frame is a place in the source.
type Frame struct {
	Function     string // demangled
	File         string
	Line, Column int
}

// Lines is the DWARF of a file, flattened.
type Lines struct {
	rows   []lineRow
	scopes []scope  // outer ones first
	parts  sync.Map // what around has given, by window
}

// around gives the rows and the scopes that are near an address, since a library has millions.
func (info *Lines) around(address uint64) *Lines {
	const window = 64 << 10
	part, ok := info.parts.Load(address / window)
	if !ok {
		start, near := address&^(window-1), new(Lines)
		// Frames may go back some rows.
		meets := func(r [2]uint64) bool { return r[0] < start+window && r[1] > start-min(start, window/4) }
		for _, r := range info.rows {
			if meets([2]uint64{r.low, r.high}) {
				near.rows = append(near.rows, r)
			}
		}
		for _, s := range info.scopes {
			if slices.ContainsFunc(s.ranges, meets) {
				near.scopes = append(near.scopes, s)
			}
		}
		part, _ = info.parts.LoadOrStore(address/window, near)
	}
	return part.(*Lines)
}

type lineRow struct {
	low, high uint64
	at        Frame
}

// scope is a function, or an inlined call of one.
type scope struct {
	ranges  [][2]uint64
	name    string
	inlined bool
	depth   int // how many other scopes it lies within
	call    Frame
}

// Frames says where in the source an instruction comes from: the innermost
// inlined function first, then its callers. It is empty without debug information.
func (o *Object) Frames(address uint64) []Frame { return o.debug().Frames(address) }

// Frames is as Object.Frames.
func (info *Lines) Frames(address uint64) []Frame {
	info = info.around(address)
	i := slices.IndexFunc(info.rows, func(r lineRow) bool { return r.low <= address && address < r.high })
	if i < 0 {
		return nil
	}
	// Line 0 marks code that the compiler merged or made up; the line before it is the best guide.
	for i > 0 && info.rows[i].at.Line == 0 && info.rows[i-1].high == info.rows[i].low {
		i--
		address = info.rows[i].low
	}
	frames := []Frame{info.rows[i].at}
	for _, s := range slices.Backward(info.scopes) {
		if !slices.ContainsFunc(s.ranges, func(r [2]uint64) bool { return r[0] <= address && address < r[1] }) {
			continue
		}
		frames[len(frames)-1].Function = Demangle(s.name)
		if !s.inlined {
			break
		}
		frames = append(frames, s.call)
	}
	return frames
}

// Exact says whether an instruction comes from one place in the source. One that the compiler has merged from several has no line, or no column.
func (o *Object) Exact(address uint64) bool {
	return slices.ContainsFunc(o.debug().around(address).rows, func(r lineRow) bool {
		return r.low <= address && address < r.high && r.at.Line != 0 && r.at.Column != 0
	})
}

// LinesWithCode gives, for each file, the lines that have instructions or inlined calls, in order.
func (o *Object) LinesWithCode() map[string][]int {
	lines := map[string][]int{}
	for _, r := range o.debug().rows {
		lines[r.at.File] = append(lines[r.at.File], r.at.Line)
	}
	for _, s := range o.debug().scopes {
		lines[s.call.File] = append(lines[s.call.File], s.call.Line)
	}
	for file, numbers := range lines {
		slices.Sort(numbers)
		lines[file] = slices.Compact(numbers)
	}
	return lines
}

// AddressesOf lists the words of code whose innermost frame passes a test, up to a limit.
func (o *Object) AddressesOf(test func(Frame) bool) (all []uint64) {
	const alignment, most = 4, 1 << 12
	for _, r := range o.debug().rows {
		for at := r.low; at < r.high && len(all) < most && test(r.at); at += alignment {
			all = append(all, at)
		}
	}
	return all
}

// ReadLines keeps what it could read of damaged DWARF: reports are still useful without it.
func ReadLines(file *elf.File) (info *Lines) {
	info = new(Lines)
	defer func() { _ = recover() }() // debug/dwarf is not hardened against corrupt input
	data, err := file.DWARF()
	if err != nil {
		return info
	}
	contents := func(name string) []byte {
		var data []byte
		if s := cmp.Or(file.Section(".debug_"+name), file.Section(".zdebug_"+name)); s != nil {
			data, _ = s.Data() // it has just been read
		}
		return data
	}
	sections := lineSections{contents("line"), contents("str"), contents("line_str")}
	var files []string
	var open []int // the depths, among all entries, of the scopes around this one
	// If a unit ends inside a number, debug/dwarf gives null entries for ever.
	const mostNulls = 1 << 16
	for r, nulls, depth := data.Reader(), 0, 0; ; {
		e, err := r.Next()
		if e == nil || err != nil || nulls > mostNulls {
			return info
		}
		within := depth
		if nulls, depth = nulls+1, depth-1; e.Tag != 0 {
			if nulls, depth = 0, within; e.Children {
				depth++
			}
		}
		for len(open) > 0 && open[len(open)-1] >= within {
			open = open[:len(open)-1]
		}
		switch e.Tag {
		case dwarf.TagCompileUnit:
			files = info.readLines(data, e, &sections)
		case dwarf.TagSubprogram, dwarf.TagInlinedSubroutine:
			ranges, err := data.Ranges(e)
			if err != nil || len(ranges) == 0 {
				continue
			}
			s := scope{ranges: ranges, name: functionName(data, e), inlined: e.Tag == dwarf.TagInlinedSubroutine, depth: len(open)}
			open = append(open, within)
			if n, ok := e.Val(dwarf.AttrCallFile).(int64); ok && n >= 0 && n < int64(len(files)) {
				s.call.File = files[n]
			}
			line, _ := e.Val(dwarf.AttrCallLine).(int64)
			column, _ := e.Val(dwarf.AttrCallColumn).(int64)
			s.call.Line, s.call.Column = int(line), int(column)
			info.scopes = append(info.scopes, s)
		}
	}
}

// readLines adds the rows of a unit, and gives the paths of its files.
func (info *Lines) readLines(data *dwarf.Data, unit *dwarf.Entry, sections *lineSections) (paths []string) {
	at, _ := unit.Val(dwarf.AttrStmtList).(int64)
	paths, ok := sections.fileNames(at)
	if !ok {
		return nil
	}
	r, err := data.LineReader(unit)
	if r == nil || err != nil {
		return nil
	}
	pathOf := map[*dwarf.LineFile]string{}
	for i, f := range r.Files() {
		if i == len(paths) {
			paths = append(paths, cmp.Or(f, new(dwarf.LineFile)).Name)
		}
		if f != nil {
			paths[i] = path.Clean(paths[i])
			pathOf[f] = paths[i]
		}
	}
	last := dwarf.LineEntry{EndSequence: true}
	for e := last; r.Next(&e) == nil; last = e {
		if !last.EndSequence && e.Address > last.Address {
			info.rows = append(info.rows, lineRow{last.Address, e.Address, Frame{File: pathOf[last.File], Line: last.Line, Column: last.Column}})
		}
	}
	return paths
}

// functionName follows an inlined or out-of-line instance back to the declaration that has the name.
func functionName(data *dwarf.Data, e *dwarf.Entry) string {
	for range 4 {
		for _, attr := range []dwarf.Attr{dwarf.AttrLinkageName, dwarf.AttrName} {
			if name, ok := e.Val(attr).(string); ok {
				return name
			}
		}
		if e = cmp.Or(referred(data, e, dwarf.AttrAbstractOrigin), referred(data, e, dwarf.AttrSpecification)); e == nil {
			break
		}
	}
	return ""
}
