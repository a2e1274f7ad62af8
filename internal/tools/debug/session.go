package debug

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/softwave-gpu/softwave/internal/tools/check/finding"
	"github.com/softwave-gpu/softwave/internal/tools/record"
)

// Session is a place in a recording, and the user's breakpoints.
type Session struct {
	// Check makes the session stop at what `softwave check` finds, too.
	Check bool
	// Kill, if set, ends the program that is being recorded.
	Kill func()

	timeline    *record.Timeline
	run         *run // nil before the first motion
	points      []*point
	lastPoint   int
	findings    map[int][]*finding.Finding // by dispatch
	interrupted atomic.Bool

	// The focus: a wave of the run, one of its lanes, and one of its frames.
	wave        *wavefront
	lane, frame int
	// last says that the run is at the last instruction of its dispatch.
	last bool
}

// ErrNoDispatch says that no kernel was recorded.
var ErrNoDispatch = errors.New("the recording has no dispatch to debug")

var (
	errNotStarted = errors.New("no kernel is running; type run, or start")
	errEnd        = errors.New("this is the end of the recording; go back, or type run to start again")
)

// NewSession starts before the first dispatch.
func NewSession(t *record.Timeline) (*Session, error) {
	if t.Empty() {
		return nil, ErrNoDispatch
	}
	return &Session{timeline: t, findings: map[int][]*finding.Finding{}}, nil
}

// Close ends the session.
func (s *Session) Close() {
	if s.run != nil {
		s.run.close()
	}
	s.run, s.wave, s.last = nil, nil, false
}

// Interrupt ends the motion that is under way. It may be called at any time.
func (s *Session) Interrupt() { s.interrupted.Store(true) }

// begin makes ready to run a dispatch from its start.
func (s *Session) begin(index int) error {
	s.Close()
	if err := s.check(index); err != nil {
		return err
	}
	s.run = newRun(s.timeline, index)
	return nil
}

// code is that of the dispatch in focus, or nil.
func (s *Session) code() *code {
	if s.wave == nil {
		return nil
	}
	return s.run.code
}

// waves lists those of the groups that have started and not ended.
func (s *Session) waves() (all []*wavefront) {
	if s.run != nil {
		for _, g := range s.run.groups {
			all = append(all, wavesOf(g)...)
		}
	}
	return all
}

// pick moves the focus to the nth of the waves, counting from 1.
func (s *Session) pick(n int) error {
	all := s.waves()
	if n < 1 || n > len(all) {
		return fmt.Errorf("there is no wave %d; info threads lists them", n)
	}
	if w := all[n-1]; w != s.wave {
		s.wave, s.lane, s.frame = w, w.firstLane(), max(w.here().own, 0)
	}
	return nil
}

// scope is what expressions see, at the focus.
func (s *Session) scope() (*scope, error) {
	if s.wave == nil {
		return nil, errNotStarted
	}
	return &scope{s.wave, s.lane, s.frame}, nil
}
