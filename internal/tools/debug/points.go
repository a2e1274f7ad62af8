package debug

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// point is a breakpoint or a watchpoint.
type point struct {
	number    int // zero for that of `who`
	text      string
	condition *expression // nil for none
	// A breakpoint on a line has that, and the file as it was given.
	line *sourceLine
	file string

	// A breakpoint is hit when a wave comes to a site that it holds, from one that it does not.
	holds func(c *code, s *site) bool
	// A watchpoint is on some bytes, which in LDS belong to one group of one dispatch.
	watched  value
	dispatch int
	group    uint64
}

func (s *Session) add(p *point, condition string) (_ *point, err error) {
	if condition != "" {
		if p.condition, err = parse(condition); err != nil {
			return nil, err
		}
		p.text += " if " + condition
	}
	s.lastPoint++
	p.number, s.points = s.lastPoint, append(s.points, p)
	return p, nil
}

// breakAt adds a breakpoint at FUNCTION, LINE, FILE:LINE, *ADDRESS or *FUNCTION+OFFSET.
func (s *Session) breakAt(where, condition string) (*point, error) {
	p := &point{text: where}
	colon := strings.LastIndexByte(where, ':')
	switch line, err := strconv.Atoi(where[colon+1:]); {
	case where == "":
		return nil, errors.New("say where: a kernel, a function, FILE:LINE or *ADDRESS")
	case err == nil:
		file := where[:max(colon, 0)]
		if colon < 0 && s.wave != nil {
			file = s.wave.frames()[s.frame].File
		}
		return s.breakAtLine(where, file, line, endingWith(file), condition)
	case where[0] == '*':
		name, number, relative := strings.Cut(where[1:], "+")
		if !relative {
			number = name
		}
		at, err := strconv.ParseUint(number, 0, 64)
		if err != nil {
			return nil, fmt.Errorf("%q is no address; give *0x1234 or *FUNCTION+0x10", where)
		}
		p.holds = func(c *code, s *site) bool {
			if !relative || c.Object == nil {
				return s.pc == at
			}
			f, _ := c.Object.FunctionAt(s.pc - c.Base)
			return s.pc-c.Base-f.Address == at && named(codeobject.Demangle(f.Name), name)
		}
	default:
		in := func(f codeobject.Frame) bool { return named(f.Function, where) }
		p.holds = func(_ *code, s *site) bool { return s.inBody && slices.ContainsFunc(s.frames, in) }
	}
	return s.add(p, condition)
}

func (s *Session) breakAtLine(text, file string, number int, pick func([]string) []string, condition string) (*point, error) {
	if number < 1 {
		return nil, fmt.Errorf("there is no line %d", number)
	}
	line := &sourceLine{number: number, pick: pick, found: map[*codeobject.Object]*resolvedLine{}}
	p, err := s.add(&point{text: text, file: file, line: line, holds: line.holds}, condition)
	if err == nil && p.condition != nil {
		line.names = p.condition.names()
	}
	return p, err
}

// named says whether a demangled function has a name, with or without its namespace, template and parameters.
func named(function, name string) bool {
	bare := function[:strings.IndexAny(function+"(", "<(")]
	return function == name || bare == name || strings.HasSuffix(bare, "::"+name) || strings.HasSuffix(bare, " "+name)
}

// watch adds a watchpoint on the memory that an expression names now.
func (s *Session) watch(text, condition string) (*point, error) {
	v, err := s.evaluate(text)
	if err != nil {
		return nil, err
	}
	if !v.inMemory || v.at.space == ir.Private {
		return nil, fmt.Errorf("%s is not in global memory or LDS; watch an element, as in out[3] or lds[5]", text)
	}
	return s.add(&point{text: text, watched: v, dispatch: s.run.index, group: s.wave.id.group}, condition)
}

func (s *Session) remove(gone func(*point) bool) int {
	before := len(s.points)
	s.points = slices.DeleteFunc(s.points, gone)
	return before - len(s.points)
}

// pointAt is a stop if a wave has hit a breakpoint, a watchpoint or a finding.
func (s *Session) pointAt(w *wavefront) *stop {
	for _, p := range s.points {
		var found *stop
		switch writes := w.run.store != nil; {
		case writes && p.holds == nil:
			found = p.written(w)
		case !writes && p.holds != nil && p.entered(w):
			found = p.reached(w)
		}
		if found != nil {
			return found
		}
	}
	if w.run.store != nil {
		return nil
	}
	return s.findingAt(w)
}

// entered says that a wave has just come into a breakpoint's code.
func (p *point) entered(w *wavefront) bool {
	holds := func(s *site) bool { return s != nil && p.holds(w.run.code, s) }
	return holds(w.site) && !holds(w.before) && !holds(w.solid)
}

// describe gives the breakpoint as it was asked for, and the line that it has moved to in some code.
func (p *point) describe(c *code) string {
	if p.line != nil && c != nil {
		if n := p.line.in(c).number; n != 0 && n != p.line.number {
			return fmt.Sprintf("%s, moved to line %d", p.text, n)
		}
	}
	return p.text
}

// admits says whether a lane meets the condition. One that cannot be evaluated stops the run, and says why.
func (p *point) admits(w *wavefront, lane int) (ok bool, complaint string) {
	if p.condition == nil {
		return true, ""
	}
	sc := &scope{w, lane, max(w.site.own, 0)}
	truth, err := sc.truth(p.condition)
	if errors.Is(err, errNoLocation) {
		return true, "\nIts condition cannot be evaluated: " + sc.lacking(p.condition) + " has been optimized out, so the compiler keeps it nowhere in this line." +
			" Write the condition with blockIdx, blockDim and threadIdx, which are always known, or build with -O0 -g."
	} else if err != nil {
		return true, "\nIts condition cannot be evaluated: " + err.Error()
	}
	return truth, ""
}

// lacking names the first of an expression's variables that has no value.
func (sc *scope) lacking(e *expression) string {
	for _, name := range e.names() {
		if v, err := sc.name(name); err == nil && !v.known() {
			return name
		}
	}
	return "a variable"
}

func (p *point) reached(w *wavefront) *stop {
	for lane := range w.group.Lanes {
		if w.exec()>>lane&1 == 0 {
			continue
		}
		if ok, complaint := p.admits(w, lane); ok {
			return &stop{lane: lane, reason: "breakpoint", text: fmt.Sprintf("Breakpoint %d: %s%s", p.number, p.describe(w.run.code), complaint)}
		}
	}
	return nil
}

// written is a stop if the store that a wave is about to make covers any watched byte.
func (p *point) written(w *wavefront) *stop {
	st, watched, size := w.run.store, p.watched.at, uint64(p.watched.size())
	if watched.space == ir.Shared && (w.run.index != p.dispatch || w.id.group != p.group) {
		return nil
	}
	for lane := w.group.Lanes - 1; lane >= 0; lane-- { // the highest writes last
		for i, offset := range st.Offsets {
			at := locate(st.Space, st.At(lane)+uint64(offset))
			if st.Mask>>lane&1 == 0 || at.space != watched.space || st.Skips(lane, offset) ||
				at.address >= watched.address+size || at.address+uint64(st.Size) <= watched.address {
				continue
			}
			ok, complaint := p.admits(w, lane)
			if !ok {
				continue
			}
			sc := &scope{w, lane, 0}
			text := fmt.Sprintf("Watchpoint %d: %s", p.number, p.text)
			if p.number == 0 {
				text = "The last write of " + p.text
			}
			text += "\nOld value = " + sc.show(p.watched, 0)
			if st.data != nil && at == watched && size <= uint64(st.Size*(len(st.data)-i)) {
				next := value{typ: p.watched.typ}
				for _, lanes := range st.data[i:] {
					next.bytes = append(next.bytes, le.AppendUint32(nil, lanes[lane])[:st.Size]...)
				}
				text += "\nNew value = " + sc.show(next, 0)
			}
			return &stop{lane: lane, reason: "data breakpoint", text: text + complaint}
		}
	}
	return nil
}
