package debug

import (
	"encoding/binary"
	"fmt"
	"math/bits"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

var le = binary.LittleEndian

// framePointer is the SGPR from which compilers count a function's variables.
const framePointer = 33

// waveID names a wave in every run of its dispatch.
type waveID struct {
	group  uint64
	number int
}

// wavefront is one of a run's, and what the debugger has seen it do.
type wavefront struct {
	run    *run
	group  *engine.Group
	number int
	id     waveID

	// site is the last instruction that it came to. before and line are the one before that,
	// and the last earlier one in the user's own source, both in the same call; or nil.
	site, before, line *site
	// solid is the last before site that is no scalar load, wait or hint. Compilers put those among the instructions of other lines.
	solid *site
	in    *isa.Inst
	calls []call
}

// call is one that has not returned.
type call struct {
	site, line *site
	next       uint64
	frame      uint32
}

func wavesOf(g *engine.Group) []*wavefront { return g.State.([]*wavefront) }

func (w *wavefront) words() wave.State { return w.group.Waves[w.number] }

func (w *wavefront) exec() uint64 { return w.words().Active(w.group.Lanes) }

func (w *wavefront) firstLane() int { return bits.TrailingZeros64(w.exec()) % w.group.Lanes }

func (w *wavefront) vectorRegisters() int { return w.group.Registers }

func (w *wavefront) vector(register, lane int) (uint32, bool) {
	if register >= 0 && register < w.vectorRegisters() {
		return w.words().Vector(register, w.group.Lanes)[lane], true
	}
	return 0, false
}

func (w *wavefront) arrive(pc uint64, in *isa.Inst) {
	if w.before = w.site; w.site != nil && w.site.own >= 0 {
		w.line = w.site
	}
	if w.in != nil && w.in.Format != isa.SMEM && (w.in.Format != isa.SOPP || w.in.Flow != isa.Continue || w.in.Barrier != isa.NoBarrier) {
		w.solid = w.site
	}
	switch last := len(w.calls) - 1; {
	case w.in != nil && w.in.Flow == isa.Call:
		w.calls = append(w.calls, call{w.site, w.line, w.site.pc + uint64(w.in.Size), w.words()[framePointer]})
		w.before, w.solid, w.line = nil, nil, nil
	case last >= 0 && pc == w.calls[last].next && w.in != nil && w.in.Flow == isa.IndirectJump:
		w.before, w.solid, w.line, w.calls = w.calls[last].site, w.calls[last].site, w.calls[last].line, w.calls[:last]
	}
	w.site, w.in = w.run.code.site(pc), in
}

// entersLine says that the wave has just come to another line of the user's
// source. Without debug information, each instruction is a line.
func (w *wavefront) entersLine() bool {
	s := w.site
	if s.own < 0 || !s.inBody {
		return s.frames[0].File == ""
	}
	if w.line == nil {
		return true
	}
	now, before := s.frames[s.own], w.line.frames[w.line.own]
	return now.Line != before.Line || now.File != before.File
}

// depth is how many calls the wave is in, inlined or not, less those within the toolchain's headers.
func (w *wavefront) depth() int {
	n := len(w.site.frames) - max(w.site.own, 0)
	for _, c := range w.calls {
		n += len(c.site.frames)
	}
	return n
}

func (w *wavefront) status() wave.Status {
	if _, status := w.group.Resume(w.number); w != w.run.wave {
		return status
	}
	return wave.Runnable
}

// here is the instruction that the wave runs next, or the barrier at which it waits.
func (w *wavefront) here() *site {
	if pc, _ := w.group.Resume(w.number); w != w.run.wave && w.status() == wave.Runnable {
		return w.run.code.site(pc)
	}
	return w.site
}

// frame is a line of a backtrace.
type frame struct {
	codeobject.Frame
	site   *site
	inline int    // its index in site.frames
	base   uint32 // the frame pointer
	// current says that the wave's registers are this frame's.
	current, kernel bool
}

// frames is the backtrace, innermost first.
func (w *wavefront) frames() (all []frame) {
	add := func(s *site, base uint32) {
		current := len(all) == 0
		for i, f := range s.frames {
			all = append(all, frame{Frame: f, site: s, inline: i, base: base, current: current})
		}
	}
	add(w.here(), w.words()[framePointer])
	for i := len(w.calls) - 1; i >= 0; i-- {
		add(w.calls[i].site, w.calls[i].frame)
	}
	all[len(all)-1].kernel = true
	return all
}

func (w *wavefront) place(lane int) engine.Place { return w.group.Place(w.number, lane, 0) }

// laneOf is the lane that holds a thread of the group, or -1.
func (w *wavefront) laneOf(thread [3]uint32) int {
	for lane := range w.threads() {
		if w.place(lane).Thread == thread {
			return lane
		}
	}
	return -1
}

// threads is how many of the wave's lanes are threads.
func (w *wavefront) threads() int {
	size := w.group.Size
	return min(int(size[0]*size[1]*size[2])-w.number*w.group.Lanes, w.group.Lanes)
}

func (w *wavefront) String() string {
	return fmt.Sprintf("group %s, wave %d", report.Triple(w.group.ID), w.number)
}
