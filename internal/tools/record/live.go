package record

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/softwave-gpu/softwave/internal/host/guardian"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// ErrGaveUp says that a wait for a running program's next dispatch was interrupted.
var ErrGaveUp = errors.New("the program is still running, and has finished no further kernel")

// Live records a program into a Timeline, which grows as it is asked for more.
type Live struct {
	*Recorder
	Timeline *Timeline

	saved, release chan struct{}
	free, ended    chan struct{}
	holding        bool
	err            error // of the run, once ended is closed
	closeReader    func()
}

// NewLive makes a recorder whose file has no name. If hold is set, the program learns that
// a dispatch has ended only when the Timeline is asked for a later one. If not, the Timeline waits for its end.
// The mark is the run's, and the sources are the Timeline's.
func NewLive(o Options, hold bool, mark guardian.Mark, sources report.Sources) (*Live, error) {
	folder, err := os.MkdirTemp("", mark.TempPrefix())
	if err != nil {
		return nil, fmt.Errorf("cannot make a folder for the recording: %w; set TMPDIR", err)
	}
	defer func() { _ = os.RemoveAll(folder) }() // the open file lasts
	o.Path = filepath.Join(folder, "program.swr")
	l := &Live{saved: make(chan struct{}), release: make(chan struct{}), free: make(chan struct{}), ended: make(chan struct{})}
	if l.Recorder, err = NewRecorder(o); err != nil {
		return nil, err
	}
	l.file.sync()
	reader, closeReader, err := Open(o.Path)
	if err != nil {
		return nil, errors.Join(l.file.close(), err)
	}
	if l.closeReader = closeReader; hold {
		l.afterSave = l.hold
	}
	if l.Timeline, err = NewTimeline(reader, Selection{}, sources); err == nil {
		l.Timeline.live = l
	}
	return l, err
}

func (l *Live) hold() {
	l.file.sync()
	select {
	case l.saved <- struct{}{}:
		select {
		case <-l.release:
		case <-l.free:
		}
	case <-l.free:
	}
}

// advance lets the program go on until it has finished another dispatch, or has ended.
func (l *Live) advance(giveUp func() bool) (ended bool, err error) {
	if l.holding {
		select {
		case l.release <- struct{}{}:
		case <-l.free:
		}
		l.holding = false
	}
	for ticks := time.Tick(50 * time.Millisecond); !giveUp(); {
		select {
		case <-l.saved:
			l.holding = true
			return false, nil
		case <-l.ended:
			return true, l.err
		case <-ticks:
		}
	}
	return false, ErrGaveUp
}

// End is to be called once the machine has stopped, with the error that it gave.
func (l *Live) End(err error) {
	close(l.free)
	if failure := l.complete(); err == nil {
		err = failure
	}
	l.err = err
	close(l.ended)
}

// Close waits for End, and gives why the program could not be run or recorded, if so.
func (l *Live) Close() error {
	<-l.ended
	l.closeReader()
	return l.err
}
