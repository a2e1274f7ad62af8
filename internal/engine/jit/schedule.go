package jit

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/interp"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

const (
	// maxLoop bounds a loop's values, so that the CPU can overlap its rounds.
	maxLoop = 32
	// maxPointers bounds the addresses that a loop reads from, each of which takes a register.
	maxPointers = 5
)

// The stages of values that have none yet.
const (
	open    = -2 - iota // in the open loop
	waiting             // to follow it
	unread              // in memory, to be read by the first loop that needs it
)

// scheduler makes loops as long as it can: other operations go before the open
// loop if they do not depend on it, and pure uniform ones wait for its end.
type scheduler struct {
	*compiler
	loop, after, unread, pointers []*ir.Value
	size                          int // of the loop, less its reads
	checks                        bool
}

func inLoop(v *ir.Value) bool {
	return v.Op == ir.Ballot || !v.Uniform && (v.Op == ir.Require || v.Op.LaneLocal() && vectorForm(v))
}

func (c *compiler) schedule(values []*ir.Value) {
	s, checksLeft := scheduler{compiler: c}, 0
	for _, v := range values {
		if v.Op.Checks() {
			checksLeft++
		}
	}
	for _, v := range values {
		h := &c.held[v.ID]
		if h.place, h.inMemory = interp.Home(v, c.block.Lanes); h.inMemory {
			h.stage = -1
		}
		if h.inMemory || transparent(v) || v.Op == ir.Result {
			continue
		}
		s.add(v)
		if !v.Op.Checks() {
			continue
		}
		// The loops after the last check may write registers.
		if checksLeft--; checksLeft == 0 && s.checks {
			s.close()
		}
	}
	s.readAll()
	s.close()
}

func (s *scheduler) add(v *ir.Value) {
	needsLoop, needsEnd := false, false
	eachInput(v, func(a *ir.Value) {
		at := s.held[a.ID].stage
		needsLoop = needsLoop || at <= open
		needsEnd = needsEnd || at == waiting || at == open && a.Uniform
	})
	switch {
	case inLoop(v):
		if needsEnd || s.size >= maxLoop {
			s.close()
		}
		eachInput(v, s.read)
		s.held[v.ID].stage, s.loop, s.size = open, append(s.loop, v), s.size+1
		s.checks = s.checks || v.Op == ir.Require
	case needsLoop && v.Uniform && v.Op.LaneLocal():
		s.held[v.ID].stage, s.after = waiting, append(s.after, v)
	default:
		if eachInput(v, s.read); v.Op.Changes() {
			s.readAll()
			needsLoop = needsLoop || len(s.pointers) > 0
		}
		if needsLoop || v.Op == ir.Consult && s.checks {
			s.close()
		}
		s.single(v)
	}
}

// read brings a value into the open loop, if it is still in memory.
func (s *scheduler) read(v *ir.Value) {
	h := &s.held[v.ID]
	if h.stage != unread {
		return
	}
	pointer := pointerOf(v.Args[0])
	if !slices.Contains(s.pointers, pointer) && len(s.pointers) == maxPointers {
		s.close()
	}
	if !slices.Contains(s.pointers, pointer) {
		s.pointers = append(s.pointers, pointer)
	}
	h.stage, s.loop = open, append(s.loop, v)
}

func (s *scheduler) readAll() {
	for _, v := range s.unread {
		s.read(v)
	}
	s.unread = nil
}

func (s *scheduler) single(v *ir.Value) {
	at := len(s.stages)
	s.held[v.ID].stage, s.stages = at, append(s.stages, stage{single: v})
	if v.Op.Checks() {
		s.lastCheck = at
	}
	if s.readInLoops(v) {
		at = unread
	}
	for _, r := range v.Results {
		if r == nil {
			continue
		}
		if s.held[r.ID].stage = at; at == unread {
			s.unread = append(s.unread, r)
		}
	}
}

func (s *scheduler) close() {
	for _, v := range s.loop {
		s.held[v.ID].stage = len(s.stages)
	}
	if s.checks {
		s.lastCheck = len(s.stages)
	}
	if len(s.loop) > 0 {
		s.stages = append(s.stages, stage{loop: s.loop, pointers: s.pointers})
	}
	for _, v := range s.after {
		s.single(v)
	}
	*s = scheduler{compiler: s.compiler, unread: s.unread}
}
