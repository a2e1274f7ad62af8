package debug

import (
	"cmp"
	"debug/dwarf"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// This file is the commands that only show something.

// letter is the first of some letters that follows the command's slash, or zero.
func (c *console) letter(of string) byte {
	if i := strings.IndexAny(c.format, of); i >= 0 {
		return c.format[i]
	}
	return 0
}

func (c *console) print(expression string) error {
	v, err := c.evaluate(expression)
	if err == nil {
		sc, _ := c.scope()
		c.say("%s = %s", expression, sc.show(v, c.letter("xduf")))
	}
	return err
}

func (c *console) examine(expression string) error {
	v, err := c.evaluate(expression)
	if err != nil {
		return err
	}
	sc, _ := c.scope()
	n, err := sc.scalar(v)
	if err != nil {
		return err
	}
	count, _ := strconv.Atoi(strings.TrimRight(c.format, "xdufibhwg"))
	format, size := cmp.Or(c.letter("xdufi"), 'x'), map[byte]int64{'b': 1, 'h': 2, 0: 4, 'w': 4, 'g': 8}[c.letter("bhwg")]
	var t dwarf.Type = &dwarf.IntType{BasicType: basic("int", size)}
	if format == 'f' {
		t = &dwarf.FloatType{BasicType: basic("float", size)}
	}
	const perLine, most = 4, 1 << 16
	for left, at := min(max(count, 1), most), n.bits; left > 0; {
		if format == 'i' {
			text, size := c.run.code.instruction(at)
			c.say("%#x\t%s", at, text)
			left, at = left-1, at+size
			continue
		}
		line := fmt.Sprintf("%#x", at)
		for range min(left, perLine) {
			line += "\t" + sc.show(value{typ: t, inMemory: true, at: locate(ir.Global, at)}, format)
			left, at = left-1, at+uint64(size)
		}
		c.say("%s", line)
	}
	return nil
}

func (c *console) backtrace(string) error {
	if c.wave == nil {
		return errNotStarted
	}
	for i, f := range c.wave.frames() {
		c.say("#%d  %s", i, c.describe(f))
	}
	return nil
}

func (c *console) list(string) error {
	if c.wave == nil {
		return errNotStarted
	}
	f := c.wave.frames()[c.frame]
	lines := c.timeline.Sources().File(f.File)
	if f.Line == 0 || f.Line > len(lines) {
		return errors.New("the source is not here; disassemble shows the instructions")
	}
	for n := max(f.Line-5, 1); n <= min(f.Line+5, len(lines)); n++ {
		c.say("%s%d\t%s", mark(n == f.Line), n, lines[n-1])
	}
	return nil
}

func mark(chosen bool) string {
	if chosen {
		return "* "
	}
	return "  "
}

// registerNames lists the wave's, without their $.
func (w *wavefront) registerNames() []string {
	names, scalars := []string{"pc", "exec", "vcc", "scc", "m0"}, wave.VCC
	if k := w.run.code.Metadata; k != nil {
		scalars = min(scalars, k.SGPRs)
	}
	for i := range scalars {
		names = append(names, fmt.Sprint("s", i))
	}
	for i := range w.vectorRegisters() {
		names = append(names, fmt.Sprint("v", i))
	}
	return names
}

// whereIs gives a wave's innermost frame in the user's own source.
func (c *console) whereIs(w *wavefront) string {
	frames := w.frames()
	own := slices.IndexFunc(frames, func(f frame) bool { return f.inline == f.site.own })
	return c.describe(frames[max(own, 0)])
}

// barriers lists, for each group in which any wave waits, who is at which barrier and who has yet to come.
func (c *console) barriers() {
	quiet := true
	for _, g := range c.run.groups {
		waves := wavesOf(g)
		if !slices.ContainsFunc(waves, func(w *wavefront) bool { return w.status() == wave.Waiting }) {
			continue
		}
		var places []string
		at := map[string][]string{}
		for _, w := range waves {
			place := map[wave.Status]string{wave.Waiting: "waiting in ", wave.Runnable: "not there yet, in "}[w.status()] + c.whereIs(w)
			if w.status() == wave.Ended {
				place = "ended"
			}
			if at[place] == nil {
				places = append(places, place)
			}
			at[place] = append(at[place], strconv.Itoa(w.number))
		}
		quiet = false
		c.say("group %s", report.Triple(g.ID))
		for _, place := range places {
			c.say("  wave %s: %s", strings.Join(at[place], ", "), place)
		}
	}
	if quiet {
		c.say("No wave waits at a barrier.")
	}
}

func (c *console) info(what string) error {
	sc, err := c.scope()
	switch is := func(name string) bool { return what != "" && strings.HasPrefix(name, what) }; {
	case is("breakpoints"), is("watchpoints"):
		for _, p := range c.points {
			c.say("%d  %s", p.number, p.describe(c.code()))
		}
	case is("dispatches"):
		for i, d := range c.timeline.Dispatches {
			c.say("%s%d  %s", mark(c.run != nil && c.run.index == i), d.Number, cmp.Or(codeobject.Demangle(d.Kernel), "(the runtime's own)"))
		}
	case err != nil:
		return err
	case is("locals"), is("args"):
		for _, v := range sc.variables() {
			if v.parameter == is("args") {
				c.say("%s = %s", v.name, sc.show(v.value, 0))
			}
		}
	case is("lanes"):
		for lane := range c.wave.threads() {
			c.say("%s%d  thread %s, %s", mark(lane == c.lane), lane, report.Triple(c.wave.place(lane).Thread), [...]string{"inactive", "active"}[c.wave.exec()>>lane&1])
		}
	case is("registers"):
		for _, name := range c.wave.registerNames() {
			v, _ := sc.register(name)
			c.say("%-5s %-18s %s", name, sc.show(v, 'x'), sc.show(v, 0))
		}
	case is("threads"), is("waves"):
		for i, w := range c.waves() {
			c.say("%s%d  %v, %v: %s", mark(w == c.wave), i+1, w, w.status(), c.whereIs(w))
		}
	case is("barriers"):
		c.barriers()
	default:
		return errors.New("info shows args, barriers, breakpoints, dispatches, lanes, locals, registers or threads")
	}
	return nil
}
