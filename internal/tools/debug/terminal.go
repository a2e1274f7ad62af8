package debug

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// console runs commands with gdb's names.
type console struct {
	*Session
	out    io.Writer
	format string // what followed the command's slash
}

type command struct {
	names, help string
	run         func(c *console, argument string) error
}

func commands() []command {
	all := []command{
		{"run r", "go to the start of the recording, and continue", func(c *console, _ string) error {
			c.Close()
			return c.report(c.move("continue", false))
		}},
		{"start", "[N]: go to the start of dispatch N, or of the program's first", func(c *console, n string) error {
			number, err := strconv.Atoi(cmp.Or(n, "0"))
			if err != nil || number < 0 {
				return fmt.Errorf("there is no dispatch %s; give a number from info dispatches", n)
			}
			return c.report(c.start(number))
		}},
		{"kill", "end the program; what has been recorded stays, with the kernels that were running", (*console).kill},
		{"break b", "KERNEL, FUNCTION, [FILE:]LINE, *ADDRESS or *FUNCTION+OFFSET, then [if CONDITION]", adding("Breakpoint", (*Session).breakAt)},
		{"watch", "EXPRESSION [if CONDITION]: stop before a write to that global memory or LDS", adding("Watchpoint", (*Session).watch)},
		{"delete d", "[N]: remove one breakpoint or watchpoint, or all", (*console).delete},
		{"who", "EXPRESSION: go back to the last write of that memory", (*console).who},
		{"print p", "[/x, /d, /u or /f] EXPRESSION", (*console).print},
		{"x", "[/COUNT, then x, d, u, f or i, then b, h, w or g] ADDRESS: show memory", (*console).examine},
		{"backtrace bt where", "list the calls, inlined or not", (*console).backtrace},
		{"frame f", "[N]: pick a frame of the backtrace", func(c *console, n string) error { return c.pickFrame(n, 0) }},
		{"up", "pick the caller's frame", func(c *console, _ string) error { return c.pickFrame("", 1) }},
		{"down", "pick the callee's frame", func(c *console, _ string) error { return c.pickFrame("", -1) }},
		{"thread t", "N: pick a wave of info threads", (*console).pickWave},
		{"lane", "N: pick a lane of the wave", (*console).pickLane},
		{"list l", "show the source around the line", (*console).list},
		{"disassemble disas", "show the next instructions", func(c *console, _ string) error {
			c.format = "8i"
			return c.examine("$pc")
		}},
		{"info i", "args, barriers, breakpoints, dispatches, lanes, locals, registers or threads", (*console).info},
	}
	for _, m := range [][3]string{
		{"continue", "c", "to a breakpoint, a watchpoint, a fault or the end"}, {"step", "s", "to the thread's next line, into calls"},
		{"next", "n", "to the thread's next line, over calls"}, {"stepi", "si", "by one of the wave's instructions"}, {"finish", "fin", "out of the function"},
	} {
		motion := func(back bool) func(*console, string) error {
			return func(c *console, _ string) error { return c.report(c.move(m[0], back)) }
		}
		all = append(all, command{m[0] + " " + m[1], "go " + m[2], motion(false)},
			command{"reverse-" + m[0] + " r" + m[1], "the same, backwards", motion(true)})
	}
	return all
}

// Terminal reads commands until quit or the end of the input. It says whether all of them worked.
func (s *Session) Terminal(in io.Reader, out io.Writer, interactive bool) bool {
	c, lines, worked, last := &console{Session: s, out: out}, bufio.NewScanner(in), true, ""
	for {
		if interactive {
			_, _ = io.WriteString(out, "(softwave) ")
		}
		if !lines.Scan() {
			if err := lines.Err(); err != nil {
				c.say("error: cannot read a command: %v", err)
				return false
			}
			return worked
		}
		line := strings.TrimSpace(lines.Text())
		if line == "" && interactive {
			line = last
		}
		if last = line; line == "quit" || line == "q" {
			return worked
		}
		if err := c.execute(line); err != nil {
			c.say("error: %v", err)
			worked = false
		}
	}
}

func (c *console) execute(line string) error {
	name, argument, _ := strings.Cut(line, " ")
	name, c.format, _ = strings.Cut(name, "/")
	if name == "" || name[0] == '#' {
		return nil
	}
	for _, known := range commands() {
		if name == "help" {
			c.say("%-24s %s", strings.ReplaceAll(known.names, " ", ", "), known.help)
		} else if strings.Contains(" "+known.names+" ", " "+name+" ") {
			return known.run(c, strings.TrimSpace(argument))
		}
	}
	if name == "help" {
		return nil
	}
	return fmt.Errorf("there is no command %q; help lists them", name)
}

// say writes a line. Names come from the recording, and must not steer a terminal.
func (c *console) say(format string, args ...any) {
	_, _ = fmt.Fprintln(c.out, report.Printable(fmt.Sprintf(format, args...)))
}

// report says where a motion has ended.
func (c *console) report(at *stop, err error) error {
	if err != nil {
		return err
	}
	if at.text != "" {
		c.say("%s", at.text)
	}
	if at.reason != "step" {
		c.sayThread()
	}
	c.sayFrame()
	return nil
}

func (c *console) sayThread() {
	c.say("[dispatch %d, %v, lane %d: thread %s]", c.timeline.Dispatches[c.run.index].Number, c.wave, c.lane, report.Triple(c.wave.place(c.lane).Thread))
}

func (c *console) sayFrame() {
	f := c.wave.frames()[c.frame]
	c.say("%s", c.describe(f))
	if text := c.timeline.Sources().Line(f.Frame); text != "" {
		c.say("%d\t%s", f.Line, text)
	} else if f.Line == 0 {
		text, _ := c.run.code.instruction(f.site.pc)
		c.say("%#x\t%s", f.site.pc, text)
	}
}

func (s *Session) describe(f frame) string {
	if f.Line == 0 {
		return s.run.code.Offset(f.site.pc)
	}
	return fmt.Sprintf("%s at %s:%d", f.Function, report.ShortPath(f.File), f.Line)
}

func adding(kind string, add func(s *Session, where, condition string) (*point, error)) func(*console, string) error {
	return func(c *console, argument string) error {
		where, condition, _ := strings.Cut(argument, " if ")
		p, err := add(c.Session, strings.TrimSpace(where), strings.TrimSpace(condition))
		if err == nil {
			c.say("%s %d: %s", kind, p.number, p.describe(c.code()))
		}
		return err
	}
}

func (c *console) kill(string) error {
	if c.Kill == nil {
		return errors.New("this is a recording, and there is no program to kill")
	}
	c.Kill()
	return nil
}

func (c *console) delete(number string) error {
	if c.remove(func(p *point) bool { return number == "" || strconv.Itoa(p.number) == number }) == 0 && number != "" {
		return fmt.Errorf("there is no breakpoint %s; info breakpoints lists them", number)
	}
	return nil
}

func (c *console) who(expression string) error {
	others, last, check := c.points, c.lastPoint, c.Check
	defer func() { c.points, c.lastPoint, c.Check = others, last, check }()
	c.points, c.Check = nil, false
	p, err := c.watch(expression, "")
	if err != nil {
		return err
	}
	p.number = 0
	return c.report(c.move("continue", true))
}

func (c *console) pickFrame(number string, by int) error {
	if c.wave == nil {
		return errNotStarted
	}
	n, err := strconv.Atoi(number)
	if number == "" {
		n, err = c.frame+by, nil
	}
	if err != nil || n < 0 || n >= len(c.wave.frames()) {
		return fmt.Errorf("the frames are 0 to %d", len(c.wave.frames())-1)
	}
	c.frame = n
	c.sayFrame()
	return nil
}

func (c *console) pickWave(number string) error {
	n, _ := strconv.Atoi(number)
	return c.report(&stop{}, c.pick(n))
}

func (c *console) pickLane(number string) error {
	if c.wave == nil {
		return errNotStarted
	}
	n, err := strconv.Atoi(number)
	if err != nil || n < 0 || n >= c.wave.threads() {
		return fmt.Errorf("the lanes are 0 to %d", c.wave.threads()-1)
	}
	c.lane = n
	c.sayThread()
	return nil
}
