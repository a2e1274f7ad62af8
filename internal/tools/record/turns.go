package record

import "sync/atomic"

// turns has kernels and copies run one at a time, so that what a kernel changes
// can be told from what others do. A kernel that seems to wait for another gives
// up its turn and runs on. It, and all that start meanwhile, then go through
// mirrors, which is slower.
type turns struct {
	token              chan struct{}
	waiting, outOfTurn atomic.Int32
}

type turn struct {
	of      *turns
	givenUp bool
}

func (ts *turns) takeTurn() *turn {
	ts.waiting.Add(1)
	ts.token <- struct{}{}
	ts.waiting.Add(-1)
	return &turn{of: ts}
}

func (t *turn) giveUp() {
	t.givenUp = true
	t.of.outOfTurn.Add(1)
	<-t.of.token
}

func (t *turn) end() {
	if t.givenUp {
		t.of.outOfTurn.Add(-1)
	} else {
		<-t.of.token
	}
}
