package record

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/softwave-gpu/softwave/internal/engine"
)

// numbers is variable-length integers yet to be read. After a bad one, there are no more.
type numbers []byte

func (n *numbers) unsigned() uint64 {
	x, size := binary.Uvarint(*n)
	if size <= 0 {
		size = len(*n)
	}
	*n = (*n)[size:]
	return x
}

func (n *numbers) signed() uint64 {
	x := n.unsigned()
	return x>>1 ^ -(x & 1)
}

// change gives the next change, which has no data if there is none.
func (n *numbers) change() change {
	c := change{moment: n.unsigned(), updates: n.unsigned(), address: n.unsigned()}
	size := min(n.unsigned(), uint64(len(*n)))
	c.data, *n = (*n)[:size], (*n)[size:]
	return c
}

// script is the engine.Scheduler of a dispatch that is being replayed. It holds the
// waves to what a journal says, and plays the part of the world outside.
type script struct {
	stepper
	steps, clocks, changes numbers
	pending                change
	buffers                []*buffer
	// overrun is called when a wave steps after the last recorded step.
	overrun func()

	started   map[uint64]engine.Resident
	last      engine.Resident // that had a turn
	idleTurns int             // since a wave took a step or was seen at work
}

// errOutOfOrder is the result of a dispatch whose waves cannot step as its script says.
var errOutOfOrder = errors.New("the waves cannot take their steps in the order given")

// maxIdleTurns is more turns than a group needs to pass barriers on its way to a step.
const maxIdleTurns = 64

func (r *Reader) script(o *order) (s *script, err error) {
	s = &script{started: map[uint64]engine.Resident{}}
	for part, c := range map[*numbers]content{&s.steps: o.Steps, &s.clocks: o.Clocks, &s.changes: o.Changes} {
		if *part, err = r.content(c); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// start readies the script to run on some memory.
func (s *script) start(buffers []*buffer) {
	s.buffers = buffers
	for rest := s.changes; len(rest) > 0; {
		if c := rest.change(); c.updates > 0 {
			if b := bufferAt(buffers, c.address); b != nil && b.region.Remote == nil {
				b.region.Host, b.region.Remote = nil, &contended{buffer: b, script: s}
			}
		}
	}
	s.pending = s.changes.change()
	s.apply(nil)
}

// apply makes the changes that are due. Those within a step wait for the updates of their memory.
func (s *script) apply(at *contended) {
	for c := &s.pending; len(c.data) > 0 && c.moment <= s.moment; *c = s.changes.change() {
		b := bufferAt(s.buffers, c.address)
		if c.moment == s.moment && c.updates > 0 && (at == nil || at.buffer != b || at.updates < c.updates) {
			return
		}
		if b != nil {
			copy(b.data[c.address-b.address:], c.data)
		}
	}
}

// due names the group that must take the next step, unless any may.
func (s *script) due() (uint64, bool) {
	for k := &s.streak; k.count == 0 && len(s.steps) > 0; {
		k.group += s.steps.signed()
		k.wave, k.count = s.steps.unsigned(), s.steps.unsigned()
	}
	return s.streak.group, s.streak.count > 0
}

// Next gives the group whose step is due. If that has yet to start, the next group of the grid does, and runs up to its first step.
func (s *script) Next(t engine.Thread) (engine.Resident, error) {
	if s.last != nil && s.last.Ended() {
		delete(s.started, s.last.Index())
	}
	index, dictated := s.due()
	if s.last = s.started[index]; !dictated {
		s.last = nil
		return nil, nil
	}
	if s.idleTurns++; t.Looped() {
		s.idleTurns = 0
	}
	if s.last == nil {
		if s.last, s.idleTurns = t.Start(), 0; s.last != nil {
			s.started[s.last.Index()] = s.last
		}
	}
	if s.last == nil || s.idleTurns > maxIdleTurns {
		return nil, errOutOfOrder
	}
	return s.last, nil
}

func (s *script) Pass(group uint64, wave int) bool {
	switch next, dictated := s.due(); {
	case !dictated:
		s.overrun()
	case group != next || uint64(wave) != s.streak.wave:
		return false
	default:
		s.streak.count--
	}
	s.moment, s.idleTurns = s.moment+1, 0
	s.apply(nil)
	return true
}

func (s *script) Clock(uint64) uint64 {
	if len(s.clocks) == 0 {
		s.clock += 100 // time goes on, in a dispatch that was stopped
	}
	s.clock += s.clocks.signed()
	return s.clock
}

// contended is memory that was changed between the lanes of one atomic instruction.
type contended struct {
	buffer          *buffer
	script          *script
	moment, updates uint64
}

func (c *contended) ReadAt(p []byte, off int64) (int, error) {
	return copy(p, c.buffer.data[off:]), nil
}

func (c *contended) WriteAt(p []byte, off int64) (int, error) {
	return copy(c.buffer.data[off:], p), nil
}

func (c *contended) Update(off int64, size int, f func(uint64) uint64) (uint64, error) {
	if int(off)+size > len(c.buffer.data) {
		return 0, io.ErrUnexpectedEOF
	}
	if c.moment != c.script.moment {
		c.moment, c.updates = c.script.moment, 0
	}
	c.script.apply(c)
	word := c.buffer.data[off:][:size]
	old := wordOf(word)
	putWord(word, f(old))
	c.updates++
	return old, nil
}
