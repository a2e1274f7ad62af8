// Package order works out which of a process's kernels and copies must follow
// which, from its calls on streams and events. It takes no account of when they
// ran, so its answers are the same in every run.
package order

import (
	"maps"
	"math"
)

// Op is the work that one call has put in a stream. A nil Op is ordered with every other.
type Op struct {
	// Stream is the same for all the work of a stream, and Number rises with each Op.
	Stream any
	Number uint64
	// Alone says that it follows all that was submitted before it.
	Alone bool
	// after is what it follows. If it is Alone, it has only the floor, since a buffer keeps its last writer for as long as it lives.
	after clock
	doubt doubt
}

// doubt is a call that may have put later work after the Ops up to a number, in a way that is not followed.
type doubt struct {
	upTo uint64
	call string
}

// Doubt names a call that may order two Ops of which neither Follows the other. It is empty if there is none.
func (o *Op) Doubt(p *Op) string {
	if o.Number < p.Number {
		o, p = p, o
	}
	if p.Number <= o.doubt.upTo {
		return o.doubt.call
	}
	return ""
}

// Follows says whether p must have ended before o begins, or is o.
func (o *Op) Follows(p *Op) bool {
	return o == nil || p == nil || o.Alone && p.Number <= o.Number || o.after.has(p.Stream, p.Number)
}

// Settled is a Number up to which all work had ended when o was submitted.
func (o *Op) Settled() uint64 { return o.after.floor }

// clock is a set of Ops: all up to floor, and each stream's up to a number. It never changes.
type clock struct {
	floor uint64
	last  map[any]uint64
}

func (c clock) has(stream any, number uint64) bool {
	return number <= c.floor || number <= c.last[stream]
}

func (c clock) join(other clock) clock {
	sum := clock{max(c.floor, other.floor), map[any]uint64{}}
	for _, part := range []clock{c, other} {
		for stream, number := range part.last {
			if !sum.has(stream, number) {
				sum.last[stream] = number
			}
		}
	}
	return sum
}

// Stream names one.
type Stream struct {
	// Handle is zero for a device's null stream, and for a thread's default stream.
	Handle uint64
	// Device is the caller's. It matters for default streams, and when a stream is created.
	Device uint64
	// Thread is zero but for a thread's default stream.
	Thread int
}

func (s Stream) key() Stream {
	if s.Handle != 0 {
		return Stream{Handle: s.Handle}
	}
	return s
}

func (s Stream) null() bool { return s.Handle == 0 && s.Thread == 0 }

type stream struct {
	done        clock // what has ended once the stream is idle
	passed      clock // what has ended once the latest of its work may start
	loose       int   // how many launches in any order it has had since other work
	device      uint64
	nonBlocking bool
	lanes       []*stream // stand for the chains of nodes in its graphs, and for its launches in any order
}

// follow makes all the stream's later work follow its work so far, and some other.
func (s *stream) follow(c clock) {
	s.done = s.done.join(c)
	s.passed, s.loose = s.done, 0
}

func (s *stream) lane(i int) *stream {
	if i == len(s.lanes) {
		s.lanes = append(s.lanes, new(stream))
	}
	return s.lanes[i]
}

// Model is the streams and events of a process. What one of the host's threads has waited for counts for all.
type Model struct {
	count uint64
	host  clock
	doubt doubt
	// callsBack says that there has been a doubt since the host last saw every stream idle.
	callsBack bool
	open      map[any]uint64 // the last Op of each stream, unless the host has seen it end
	streams   map[Stream]*stream
	events    map[uint64]clock
}

// NewModel makes a model in which nothing has happened.
func NewModel() *Model {
	return &Model{open: map[any]uint64{}, streams: map[Stream]*stream{}, events: map[uint64]clock{}}
}

// Concurrent says whether there is a stream besides the first device's null stream.
func (m *Model) Concurrent() bool {
	return len(m.streams) > 1 || len(m.streams) == 1 && m.streams[Stream{}] == nil
}

// current gives a stream, which has first waited for those that it implicitly follows.
func (m *Model) current(name Stream) *stream {
	if m.streams[name.key()] == nil {
		m.Create(name, false)
	}
	s := m.streams[name.key()]
	if name.null() {
		for _, other := range m.streams {
			if !other.nonBlocking && other.device == s.device {
				if s.done = s.done.join(other.done); other != s {
					s.passed = s.passed.join(other.done)
				}
			}
		}
	} else if null := m.streams[Stream{Device: s.device}]; null != nil && !s.nonBlocking {
		s.done, s.passed = s.done.join(null.done), s.passed.join(null.done)
	}
	return s
}

// Create makes a stream. One that is not made so is taken to wait for the null stream.
func (m *Model) Create(name Stream, nonBlocking bool) {
	m.streams[name.key()] = &stream{device: name.Device, nonBlocking: nonBlocking}
}

// Destroy waits for a stream, as the runtime does, and forgets it.
func (m *Model) Destroy(name Stream) {
	if name.Handle != 0 {
		m.SawStream(name)
		delete(m.streams, name.key())
	}
}

// Submit puts work in a stream.
func (m *Model) Submit(name Stream) *Op {
	s := m.current(name)
	m.count++
	s.done, s.passed, s.loose = s.done.join(m.host), s.done, 0
	s.done.last[s], m.open[s] = m.count, m.count
	alone := true
	for other, number := range m.open {
		alone = alone && s.done.has(other, number)
	}
	if alone {
		return &Op{s, m.count, true, clock{floor: s.done.floor}, m.doubt}
	}
	return &Op{s, m.count, false, s.done, m.doubt}
}

// SubmitAnyOrder puts a kernel in a stream that need not wait for the kernels before it.
// It is taken to follow the one that was as many launches earlier as a queue runs at once.
func (m *Model) SubmitAnyOrder(name Stream) *Op {
	const atOnce = 64
	s := m.current(name)
	m.count++
	op := &Op{Stream: s.lane(s.loose % atOnce), Number: m.count, after: s.passed.join(m.host), doubt: m.doubt}
	op.after.last[op.Stream], m.open[op.Stream] = m.count, m.count
	s.done, s.loose = s.done.join(op.after), s.loose+1
	return op
}

// SubmitGraph puts a graph's nodes in a stream. Each lists the earlier ones that it depends on.
func (m *Model) SubmitGraph(name Stream, nodes [][]int) []*Op {
	s := m.current(name)
	start, ops, continued, lanes := s.done.join(m.host), make([]*Op, len(nodes)), make([]bool, len(nodes)), 0
	for i, dependencies := range nodes {
		op := &Op{after: start.join(clock{}), doubt: m.doubt}
		for _, d := range dependencies {
			if op.after = op.after.join(ops[d].after); op.Stream == nil && !continued[d] {
				op.Stream, continued[d] = ops[d].Stream, true
			}
		}
		if op.Stream == nil {
			op.Stream = s.lane(lanes)
			lanes++
		}
		m.count++
		op.Number, op.after.last[op.Stream], m.open[op.Stream], ops[i] = m.count, m.count, m.count, op
	}
	for i, op := range ops {
		if !continued[i] {
			s.follow(op.after)
		}
	}
	return ops
}

// HostMayFollow says whether the host has waited for an Op, or may have learned in another way that it has ended.
func (m *Model) HostMayFollow(o *Op) bool { return m.HostFollows(o) || m.Doubts(o) }

// HostFollows says whether the host has waited for an Op.
func (m *Model) HostFollows(o *Op) bool { return m.host.has(o.Stream, o.Number) }

// Doubts says whether a call may have let the host learn that an Op has ended, with no wait.
func (m *Model) Doubts(o *Op) bool { return o.Number <= m.doubt.upTo }

// Plain says that no stream can hold code of the host's that has yet to run.
func (m *Model) Plain() bool { return !m.callsBack }

// Join makes a stream's later work follow another's work so far.
func (m *Model) Join(name, other Stream) {
	m.current(name).follow(m.current(other).done)
}

// Doubt says that a call may put later work after any work so far.
func (m *Model) Doubt(call string) {
	if m.callsBack = true; m.doubt.upTo <= m.count {
		m.doubt = doubt{m.count, call}
	}
}

// DoubtAll says that after a call, a stream may even wait for work that has yet to be submitted.
func (m *Model) DoubtAll(call string) { m.doubt = doubt{math.MaxUint64, call} }

// Record makes an event stand for a stream's work so far.
func (m *Model) Record(event uint64, name Stream) {
	s := m.current(name)
	s.follow(clock{})
	m.events[event] = s.done
}

// Forget drops an event.
func (m *Model) Forget(event uint64) { delete(m.events, event) }

// Wait makes a stream's later work follow an event. One that has not been recorded stands for nothing.
func (m *Model) Wait(name Stream, event uint64) {
	m.current(name).follow(m.events[event])
}

// SawStream says that the host has seen a stream idle.
func (m *Model) SawStream(name Stream) { m.saw(m.current(name).done) }

// SawEvent says that the host has seen an event complete.
func (m *Model) SawEvent(event uint64) { m.saw(m.events[event]) }

// SawDevice says that the host has seen all of a device's streams idle.
func (m *Model) SawDevice(device uint64) {
	all := true
	for _, s := range m.streams {
		if s.device == device {
			m.saw(s.done)
		} else {
			all = false
		}
	}
	m.callsBack = m.callsBack && !all
}

// SawAll says that the host has seen all work end.
func (m *Model) SawAll() { m.saw(clock{floor: m.count}) }

func (m *Model) saw(c clock) {
	m.host = m.host.join(c)
	if maps.DeleteFunc(m.open, m.host.has); len(m.open) == 0 {
		m.host = clock{floor: m.count}
	}
}
