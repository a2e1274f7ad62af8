package compute

import (
	"github.com/softwave-gpu/softwave/internal/ir"
	"github.com/softwave-gpu/softwave/internal/jit"
	"github.com/softwave-gpu/softwave/internal/lift"
)

// starter sets up waves. What is the same for all of a job's groups of one size
// is worked out once. Registers that the hardware does not set keep what they held.
type starter struct {
	job  *job
	size [3]uint32

	count   int      // waves a group
	scalars []uint32 // the first SGPRs
	// images holds for each wave its words from M0 to the end of its thread IDs.
	images []uint32
	each   int

	ids idShape // of the thread IDs in images
}

type idShape struct {
	size   [3]uint32
	lanes  int
	packed bool
}

const specialWords = ir.ScalarWords - lift.M0

func (s *starter) prepare(j *job, size [3]uint32) {
	threads, ids := int(size[0]*size[1]*size[2]), idShape{size, j.lanes, packedThreadIDs(j.Device.Arch)}
	s.job, s.size, s.count = j, size, (threads+j.lanes-1)/j.lanes
	s.scalars = append(s.scalars[:0], j.scalars[:j.kernel.userScalars(j.Device.Arch)]...)
	if s.ids != ids {
		s.placeThreadIDs(ids)
	}
	var w [ir.ScalarWords]uint32
	copy(w[lift.M0:], j.scalars[lift.M0:])
	jit.SetResume(w[:], &j.program.start.link)
	for i := range s.count {
		exec, scratch := ^uint64(0)>>(64-min(threads-i*j.lanes, j.lanes)), uint32(i*j.privateBytes)
		w[lift.Exec], w[lift.Exec+1], w[lift.HardwareID] = uint32(exec), uint32(exec>>32), uint32(i%16)
		w[lift.ScratchOffset], w[jit.PrivateWord], w[jit.StatusWord] = scratch, scratch, jit.Runnable
		copy(s.images[i*s.each:], w[lift.M0:])
	}
}

func (s *starter) placeThreadIDs(ids idShape) {
	lanes := ids.lanes
	if s.ids, s.each = ids, specialWords+3*lanes; ids.packed {
		s.each = specialWords + lanes
	}
	s.images = resized(s.images, s.count*s.each)
	for n := range int(ids.size[0] * ids.size[1] * ids.size[2]) {
		id, at := threadID(ids.size, uint32(n)), s.images[n/lanes*s.each+specialWords+n%lanes:]
		if ids.packed {
			at[0] = id[0] | id[1]<<10 | id[2]<<20
		} else {
			at[0], at[lanes], at[2*lanes] = id[0], id[1], id[2]
		}
	}
}

// start makes g the job's nth group.
func (s *starter) start(g *group, j *job, n uint64) {
	g.id, g.fresh = [3]uint32{uint32(n)}, true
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
	if len(g.waves) != s.count || len(g.waves[0]) != j.waveWords {
		g.words, g.waves = resized(g.words, s.count*j.waveWords), g.waves[:0]
		for i := range s.count {
			g.waves = append(g.waves, g.words[i*j.waveWords:][:j.waveWords])
		}
	}
	g.shared, g.private = resized(g.shared, j.sharedBytes), resized(g.private, s.count*j.privateBytes)

	const wantsWaveNumber = 8
	wanted, first := j.kernel.Resources2>>7, s.scalars[:j.kernel.userScalars(j.Device.Arch)]
	for axis, id := range g.id {
		if wanted>>axis&1 != 0 {
			first = append(first, id)
		}
	}
	s.scalars = first
	inTemporaries := j.Device.Arch.Generation() >= 12
	for i, w := range g.waves {
		next := copy(w, first)
		if wanted&wantsWaveNumber != 0 {
			w[next] = uint32(s.count) | uint32(i)<<20 | ^min(uint32(i), 1)<<31
			next++
		}
		w[next] = uint32(i * j.privateBytes) // where its scratch is, for the targets that are told
		if inTemporaries {
			*(*[4]uint32)(w[lift.TTMP+6:]) = [4]uint32{0, g.id[1] | g.id[2]<<16, uint32(i)<<25 | 1<<30, g.id[0]}
		}
		copy(w[lift.M0:], s.images[i*s.each:][:s.each])
	}
}
