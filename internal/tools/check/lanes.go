package check

import (
	"math/bits"

	"github.com/softwave-gpu/softwave/internal/tools/check/finding"
	"github.com/softwave-gpu/softwave/internal/tools/check/span"
)

// This file finds races among the lanes of one store. It is one if they write different values to one place,
// or if each has computed its value from what was there, as in counts[i]++: all but one of the updates are lost.

// claims remembers which lane has stored at each of some places. An entry counts only in its round.
type claims struct {
	round   uint32
	entries [256]struct {
		at          uint64
		round, lane uint32
	}
}

// first gives the lane that has claimed a place in this round, which is the caller's if no other has.
func (c *claims) first(at uint64, lane int) int {
	for i := at * 0x9e3779b97f4a7c15 >> 56; ; i = (i + 1) % uint64(len(c.entries)) {
		switch e := &c.entries[i]; {
		case e.round != c.round:
			e.at, e.round, e.lane = at, c.round, uint32(lane)
			return lane
		case e.at == at:
			return int(e.lane)
		}
	}
}

// apart says whether it is plain that no two lanes share a place.
func apart(runs []span.Run) bool {
	for i := range runs {
		if r := &runs[i]; r.Stride == 0 && r.Lanes&(r.Lanes-1) != 0 || i > 0 && r.At < runs[i-1].At+uint64(runs[i-1].Size) {
			return false
		}
	}
	return true
}

func differ(data *span.Vectors, a, b int) bool {
	for _, lanes := range data.Elements {
		if len(lanes) > 1 && (lanes[a]^lanes[b])<<(32-8*data.Size) != 0 {
			return true
		}
	}
	return false
}

func (w *watcher) checkLanes(a *access, p *part, data *span.Vectors) {
	if a.site.Coherent || p.space == scratch || w.builtin() {
		return
	}
	var losers uint64
	var place uint64
	var winner int
	w.claims.round++
	for i := range p.runs {
		run := &p.runs[i]
		for lanes := run.Lanes; lanes != 0; lanes &= lanes - 1 {
			lane := bits.TrailingZeros64(lanes)
			at := run.Of(lane)
			if other := w.claims.first(at, lane); other != lane && (a.site.Accumulates || differ(data, lane, other)) {
				if losers == 0 {
					place, winner = at, other
				}
				losers |= 1 << lane
			}
		}
	}
	if losers == 0 || w.atomic(a.site) {
		return
	}
	at := w.where(a.site.PC).by(w.lane(losers))
	w.count(findingKey{kind: finding.Race, at: at, other: at}, bits.OnesCount64(losers), func() *finding.Finding {
		f := w.finding(finding.Race, a.site.PC, w.lane(losers), "wrote "+p.noun()+" that another lane of its wave wrote at once")
		f.Other, f.Related, f.Buffer = new(w.place("written", a.site.PC, w.lane(1<<winner))), p.history(), p.at(p.base+place)
		f.Advice = "only one of the values is kept; use an atomic, or let one lane write"
		return f
	})
}
