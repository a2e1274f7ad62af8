package debug

import (
	"errors"
	"fmt"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/tools/record"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// stop is where a motion has ended, and why.
type stop struct {
	time   uint64
	lane   int
	reason string // as DAP has it
	text   string
}

// goal says whether a motion is to stop at the instruction that a wave has come to. nil never does.
type goal func(w *wavefront) bool

// look is the reason to stop at the run's present moment, if there is one.
func (s *Session) look(want goal, lane int) *stop {
	r := s.run
	found := s.pointAt(r.wave)
	switch {
	case found != nil:
	case r.store == nil && want != nil && want(r.wave):
		found = &stop{lane: lane, reason: "step"}
	default:
		return nil
	}
	found.time = r.time
	return found
}

func (s *Session) pause() *stop {
	if r := s.run; r.store == nil && s.interrupted.Load() {
		return &stop{r.time, -1, "pause", "Interrupted."}
	}
	return nil
}

// focus looks at the wave that the run is paused in.
func (s *Session) focus(at *stop) *stop {
	s.wave, s.lane = s.run.wave, at.lane
	if s.lane < 0 {
		s.lane = s.wave.firstLane()
	}
	s.frame = max(s.wave.site.own, 0)
	return at
}

// seek runs a dispatch again, up to a stop.
func (s *Session) seek(index int, to *stop) (*stop, error) {
	if err := s.begin(index); err != nil {
		return nil, err
	}
	r := s.run
	if !r.until(func() bool { return r.time == to.time }) {
		s.Close()
		return nil, errors.Join(r.err, errors.New("the dispatch did not run as it had before"))
	}
	return s.focus(to), nil
}

// forward goes on to a goal within this dispatch, a breakpoint, a fault or the end.
func (s *Session) forward(want goal) (*stop, error) {
	s.interrupted.Store(false)
	index, lane := 0, s.lane
	if s.last {
		index = s.run.index + 1
	} else if s.run != nil {
		index = s.run.index
	}
	if err := s.reach(index); err != nil {
		return nil, err
	}
	for fresh := s.run == nil || s.last; ; index, fresh = index+1, true {
		if fresh {
			if err := s.begin(index); err != nil {
				return nil, err
			}
		}
		var found *stop
		r := s.run
		if r.until(func() bool {
			if found = s.look(want, lane); found == nil {
				found = s.pause()
			}
			return found != nil
		}) {
			return s.focus(found), nil
		}
		if r.err != nil || r.failure != "" {
			return s.stopAtEnd(r, nil)
		}
		if err := s.reach(index + 1); err != nil {
			return s.stopAtEnd(r, err)
		}
		if want != nil {
			want, lane = func(*wavefront) bool { return true }, -1
		}
	}
}

// reach waits for a dispatch, if the program is still running, or says why there is none.
func (s *Session) reach(index int) error {
	switch there, err := s.timeline.Reach(index, s.interrupted.Load); {
	case errors.Is(err, record.ErrGaveUp):
		return fmt.Errorf("%w; type continue to wait, or kill and then continue to enter a kernel that hangs", err)
	case there || err != nil:
		return err
	case s.timeline.Empty():
		return ErrNoDispatch
	}
	return errEnd
}

// stopAtEnd goes back to the last instruction of a run that has ended. It has failed, or noNext says why none follows.
func (s *Session) stopAtEnd(r *run, noNext error) (*stop, error) {
	if r.err != nil || r.time == 0 {
		s.Close()
		return nil, errors.Join(r.err, errors.New("the dispatch cannot be run: "+r.failure))
	}
	at := &stop{r.time, -1, "end", "This is the end of the recording."}
	if r.failure != "" {
		at.reason, at.text, at.lane = "exception", capitalised(r.failure), r.failedLane
	} else if !errors.Is(noNext, errEnd) {
		at.reason, at.text = "pause", capitalised(noNext.Error())+"."
	}
	at, err := s.seek(r.index, at)
	s.last = err == nil
	return at, err
}

func capitalised(s string) string { return strings.ToUpper(s[:1]) + s[1:] }

// backward goes to the latest earlier moment at which forward would have stopped.
func (s *Session) backward(want goal) (*stop, error) {
	if s.run == nil {
		return nil, errNotStarted
	}
	s.interrupted.Store(false)
	from, now, lane := s.run.index, s.run.time, s.lane
	for index := from; index >= 0; index-- {
		if err := s.begin(index); err != nil {
			return nil, err
		}
		var latest *stop
		r := s.run
		r.until(func() bool {
			if index == from && r.time >= now || s.interrupted.Load() {
				return true
			}
			if found := s.look(want, lane); found != nil {
				latest = found
			}
			return false
		})
		switch {
		case r.err != nil:
			s.Close()
			return nil, r.err
		case s.interrupted.Load():
			return s.seek(from, &stop{time: now, lane: -1, reason: "pause", text: "Interrupted; this is where the search began."})
		case latest != nil:
			return s.seek(index, latest)
		case want != nil:
			return s.seek(index, &stop{time: 1, lane: -1, reason: "entry", text: "This is the start of the dispatch."})
		}
	}
	return s.seek(0, &stop{time: 1, lane: -1, reason: "entry", text: "This is the start of the recording."})
}

// motions gives the goal of each way to move, for the wave in focus.
var motions = map[string]func(depth int) goal{
	"stepi":  func(int) goal { return func(*wavefront) bool { return true } },
	"step":   func(int) goal { return (*wavefront).entersLine },
	"next":   func(depth int) goal { return func(w *wavefront) bool { return w.depth() <= depth && w.entersLine() } },
	"finish": func(depth int) goal { return func(w *wavefront) bool { return w.depth() < depth } },
}

// move makes one of the motions, or "continue".
func (s *Session) move(how string, back bool) (*stop, error) {
	var want goal
	if how != "continue" {
		if s.wave == nil {
			return nil, errNotStarted
		}
		want = s.following(how, back)
	}
	if back {
		return s.backward(want)
	}
	return s.forward(want)
}

// following confines a motion's goal to the thread in focus.
func (s *Session) following(how string, back bool) goal {
	id, lane, depth, ended := s.wave.id, s.lane, 1, s.wave.ends()
	if s.wave.site != nil {
		depth = s.wave.depth()
	}
	reached := motions[how](depth)
	return func(w *wavefront) bool {
		if w.id != id {
			return ended && !back
		}
		return !back && w.ends() || reached(w) && (how == "stepi" || w.exec()>>lane&1 != 0)
	}
}

func (w *wavefront) ends() bool { return w.in != nil && w.in.Flow == isa.End }

// start goes to the first instruction of the dispatch with a number, or for zero of the first that the program launched.
func (s *Session) start(number int) (*stop, error) {
	s.interrupted.Store(false)
	for index := 0; ; index++ {
		switch err := s.reach(index); {
		case errors.Is(err, errEnd) && number == 0:
			return s.start(s.timeline.Dispatches[0].Number)
		case errors.Is(err, errEnd):
			return nil, fmt.Errorf("there is no dispatch %d; info dispatches lists them", number)
		case err != nil:
			return nil, err
		}
		if d := s.timeline.Dispatches[index]; d.Number == number || number == 0 && d.Kernel != "" && !report.IsBuiltin(d.Kernel) {
			return s.seek(index, &stop{time: 1, lane: -1, reason: "entry"})
		}
	}
}
