package engine

import (
	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// starter sets up waves. What is the same for all of a job's groups of one size
// is worked out once. Registers that the hardware does not set hold anything.
type starter struct {
	job   *job
	size  [3]uint32
	row   [2]uint32 // the y and z of the groups that images is for
	count int       // waves a group

	// images holds for each wave head words for its first SGPRs, and tail words
	// from jit.TailWord to the end of its thread IDs.
	images     []uint32
	head, tail int
	// idWords is the SGPR of each coordinate of the group, or wave.Discard if it has none.
	idWords [3]int

	ids idShape // of the thread IDs in images
}

type idShape struct {
	size               [3]uint32
	lanes, head, count int
	registers          int // how many VGPRs the IDs take; if fewer than count, they are packed
	tail               int
}

const specialWords = wave.ScalarWords - jit.TailWord

func (s *starter) image(number int) (head, tail []uint32) {
	all := s.images[number*(s.head+s.tail):][:s.head+s.tail]
	return all[:s.head], all[s.head:]
}

func (s *starter) prepare(j *job, size [3]uint32) {
	arch, k := j.Device.Arch, &j.kernel
	threads, user := int(size[0]*size[1]*size[2]), int(k.UserSGPRs(arch))
	s.job, s.size, s.row, s.count = j, size, [2]uint32{}, (threads+j.lanes-1)/j.lanes
	ids := idShape{size, j.lanes, roundUp(uint32(user+amdhsa.MaxSystemSGPRs), jit.HeadUnit), k.ThreadIDs(), k.ThreadIDRegisters(arch), 0}
	if ids.tail = specialWords + ids.registers*j.lanes; j.zeroed { // the images hold every register
		ids.head, ids.tail = jit.TailWord, max(ids.tail, wave.ScalarWords+int(j.program.source.Registers)*j.lanes-jit.TailWord)
	}
	if s.ids != ids {
		s.placeThreadIDs(ids)
	}
	var named wave.Scalars
	w := named.Words()
	copy(w, j.userData[:user])
	named.Mode, named.Status = k.Mode(arch), wave.Runnable
	jit.SetResume(&named, &j.program.fresh)
	system := k.SystemSGPRs(arch)
	for axis, word := range system.GroupID {
		if s.idWords[axis] = word; word == amdhsa.Absent {
			s.idWords[axis] = wave.Discard
		}
	}
	for i := range s.count {
		scratch := uint32(i * j.privateBytes)
		named.Exec, named.ScratchOffset, named.Number = wave.AllLanes(min(threads-i*j.lanes, j.lanes)), scratch, uint32(i)
		if system.GroupInfo != amdhsa.Absent {
			w[system.GroupInfo] = amdhsa.GroupInfo(arch, uint32(i), uint32(s.count))
		}
		switch {
		case !k.Has(amdhsa.WantsScratch):
		case system.ScratchOffset != amdhsa.Absent:
			w[system.ScratchOffset] = scratch
		case arch.Has(isa.GlobalScratch):
			named.FlatScratch = lift.FlatScratchBase
		default:
			named.FlatScratch = lift.ScratchBase | uint64(scratch)
		}
		if s.inTemporaries() {
			named.TTMP[amdhsa.WaveTemporary] = k.WaveInfo(j.ID, uint32(i))
		}
		head, tail := s.image(i)
		copy(head, w)
		copy(tail, w[jit.TailWord:])
	}
}

// inTemporaries says that a group's ID is in TTMP9 and TTMP7, and not in SGPRs.
func (s *starter) inTemporaries() bool { return s.job.Device.Arch.Has(isa.GroupIDInTemporaries) }

func (s *starter) placeThreadIDs(ids idShape) {
	lanes := ids.lanes
	s.ids, s.head, s.tail = ids, ids.head, ids.tail
	s.images = resized(s.images, s.count*(s.head+s.tail))
	clear(s.images)
	for n := range int(ids.size[0] * ids.size[1] * ids.size[2]) {
		_, tail := s.image(n / lanes)
		for i, x := range threadRegisters(threadID(ids.size, uint32(n)), ids.count, ids.registers) {
			tail[specialWords+i*lanes+n%lanes] = x
		}
	}
}

// placeRow puts a group's y and z in the images.
func (s *starter) placeRow(row [2]uint32) {
	s.row = row
	for i := range s.count {
		head, tail := s.image(i)
		for axis, word := range s.idWords[1:] {
			if word != wave.Discard {
				head[word] = row[axis]
			}
		}
		if k := &s.job.kernel; s.inTemporaries() && k.WantsRow() {
			tail[wave.TTMP+amdhsa.RowTemporary-jit.TailWord] = k.Row(row[0], row[1])
		}
	}
}

// xWord is where a wave is told its group's x.
func (s *starter) xWord() int {
	if s.inTemporaries() {
		return wave.TTMP + amdhsa.GroupXTemporary
	}
	return s.idWords[0]
}

// start makes g the job's nth group.
func (s *starter) start(g *group, j *job, n uint64) {
	g.index, g.id, g.fresh, g.ended, g.interrupted = n, [3]uint32{uint32(n)}, true, false, nil
	if across := uint64(j.counts[0]); n >= across {
		rows := n / across
		g.id = [3]uint32{uint32(n % across), uint32(rows % uint64(j.counts[1])), uint32(rows / uint64(j.counts[1]))}
	}
	for i, id := range g.id {
		g.size[i] = min(uint32(j.Block[i]), j.Grid[i]-id*uint32(j.Block[i]))
	}
	if s.job != j || s.size != g.size {
		s.prepare(j, g.size)
	}
	if row := [2]uint32(g.id[1:]); row != s.row {
		s.placeRow(row)
	}
	if len(g.waves) != s.count || len(g.waves[0]) != j.waveWords {
		g.words, g.waves = resized(g.words, s.count*j.waveWords), g.waves[:0]
		for i := range s.count {
			g.waves = append(g.waves, g.words[i*j.waveWords:][:j.waveWords])
		}
	}
	g.padded, g.private = resized(g.padded, j.sharedBytes+2*ir.SharedSlack), resized(g.private, s.count*j.privateBytes)
	g.shared = g.padded[ir.SharedSlack:][:j.sharedBytes:j.sharedBytes]
	if j.zeroed {
		clear(g.shared)
		clear(g.private)
	}
	x := s.xWord()
	for i, w := range g.waves {
		head, tail := s.image(i)
		copy(w, head)
		copy(w[jit.TailWord:], tail)
		w[x] = g.id[0]
	}
}

// following describes up to so many of the groups after g, which has just been started.
func (s *starter) following(g *group, most uint64) jit.Repeat {
	whole := s.job.Grid[0] / uint32(s.job.Block[0])
	return jit.Repeat{
		Left: uint32(min(most, uint64(whole-min(g.id[0]+1, whole)))), ID: g.id[0], At: 4 * uint64(s.xWord()),
		Images: s.images, Head: 4 * uint64(s.head), Tail: 4 * uint64(s.tail),
	}
}
