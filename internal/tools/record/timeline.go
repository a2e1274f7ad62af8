package record

import (
	"context"
	"errors"

	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// Timeline runs a recording's dispatches in any order, each as often as asked. It is for a debugger.
type Timeline struct {
	Dispatches []*Dispatch // those so far, if the program is still running
	live       *Live       // nil if there can be no more
	replay     Replay
}

// NewTimeline reads the list of the dispatches that are picked. The sources are the files that may be shown with them.
func NewTimeline(r *Reader, s Selection, sources report.Sources) (*Timeline, error) {
	t := &Timeline{replay: Replay{sources: sources}}
	t.replay.begin(r)
	return t, t.read(s)
}

func (t *Timeline) read(s Selection) error {
	return t.replay.reader.each(s, func(d *Dispatch) error {
		t.Dispatches = append(t.Dispatches, d)
		return nil
	})
}

// Reach says whether there is an ith dispatch. It lets a running program go on
// as far as that, unless giveUp, which is asked now and then, says otherwise.
func (t *Timeline) Reach(i int, giveUp func() bool) (bool, error) {
	for t.live != nil && i >= len(t.Dispatches) {
		ended, err := t.live.advance(giveUp)
		if ended {
			t.live = nil
		}
		if err := errors.Join(err, t.read(Selection{})); err != nil {
			return false, err
		}
	}
	return i < len(t.Dispatches), nil
}

// Empty says that there is no dispatch, and will be none.
func (t *Timeline) Empty() bool { return t.live == nil && len(t.Dispatches) == 0 }

// Sources is the files that may be shown with the dispatches.
func (t *Timeline) Sources() report.Sources { return t.replay.sources }

// Locator finds the code of the dispatch that ran last.
func (t *Timeline) Locator() report.Locator { return t.replay.Locate }

// Run runs the ith dispatch from its start, on one thread, in the same order of waves every
// time. If it fails, and was not stopped by ctx, failure says how.
func (t *Timeline) Run(ctx context.Context, i int, tool engine.Observer) (failure string, err error) {
	options := engine.Options{Threads: 1, Observers: []engine.Observer{tool}, Hardware: t.replay.reader.Start.Hardware()}
	if seed := t.replay.reader.Start.Seed; seed != nil {
		options.Seed, options.Seeded = *seed, true
	}
	eng, err := engine.New(options)
	if err != nil {
		return "", err
	}
	defer eng.Close()
	d, buffers, err := t.replay.prepare(t.Dispatches[i])
	if err != nil {
		return "", err
	}
	result, words, err := t.replay.execute(ctx, t.Dispatches[i], d, buffers, eng)
	for _, b := range buffers {
		b.forget()
	}
	if result == nil || errors.As(result, new(*engine.Stopped)) {
		words = ""
	}
	return words, err
}
