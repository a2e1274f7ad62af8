package record

import (
	"encoding/binary"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
)

// stepper is the part of an engine.Scheduler that recording and replay share. Its gates are the steps of the file format.
type stepper struct {
	// moment counts the steps that have begun.
	moment uint64
	// streak is the steps in a row of one wave.
	streak struct{ group, wave, count uint64 }
	clock  uint64 // the last reading
}

func (s *stepper) IsGate(in *isa.Inst) bool { return roleOf(in) != unseen }

// change is bytes that something outside the dispatch wrote.
type change struct {
	moment  uint64
	updates uint64 // how many lanes of the step had updated the same allocation
	address uint64
	data    []byte
}

// journal is the engine.Scheduler of a dispatch that is being recorded. It lets the waves go as they will.
type journal struct {
	stepper
	steps, clocks, changes []byte
	within                 []byte // the changes between lanes of the present step, which follow its others
	group                  uint64 // of the last streak in steps
	farthest               uint64 // the highest group that has stepped
}

func (j *journal) Next(engine.Thread) (engine.Resident, error) { return nil, nil }

func (j *journal) Pass(group uint64, wave int) bool {
	if s := &j.streak; s.group != group || s.wave != uint64(wave) {
		j.endStreak()
		s.group, s.wave = group, uint64(wave)
		j.farthest = max(j.farthest, group)
	}
	j.endStep()
	j.streak.count++
	j.moment++
	return true
}

func (j *journal) endStep() { j.changes, j.within = append(j.changes, j.within...), j.within[:0] }

func (j *journal) endStreak() {
	if s := &j.streak; s.count > 0 {
		j.steps = binary.AppendVarint(j.steps, int64(s.group-j.group))
		j.steps = binary.AppendUvarint(binary.AppendUvarint(j.steps, s.wave), s.count)
		j.group, s.count = s.group, 0
	}
}

func (j *journal) Clock(now uint64) uint64 {
	j.clocks, j.clock = binary.AppendVarint(j.clocks, int64(now-j.clock)), now
	return now
}

func (j *journal) changed(updates, address uint64, data []byte) {
	list := &j.changes
	if updates > 0 {
		list = &j.within
	}
	for _, n := range [...]uint64{j.moment, updates, address, uint64(len(data))} {
		*list = binary.AppendUvarint(*list, n)
	}
	*list = append(*list, data...)
}

func (j *journal) store(w *writer) *order {
	j.endStep()
	j.endStreak()
	return &order{w.content(j.steps), w.content(j.clocks), w.content(j.changes)}
}
