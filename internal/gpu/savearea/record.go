package savearea

import (
	"encoding/binary"
	"fmt"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// record is one wave, and the bytes that it is saved in.
type record struct {
	shape
	group  *engine.HeldGroup
	wave   *engine.HeldWave
	data   []byte
	first  bool
	packet uint32 // its dispatch's place in the ring
}

// kept is the state of a wave that only a trap handler and a debugger use.
type kept struct {
	traps     uint32 // TRAPSTS, or on gfx12 EXCP_FLAG_PRIV
	inHandler bool   // STATUS.SKIP_EXPORT, which the handler sets
}

// The places of the hardware registers. On gfx12, STATE_PRIV is at atStatus, and STATUS has moved.
const (
	atM0, atPC, atExec, atStatus, atTraps, atXnack = 0, 1, 3, 5, 6, 7
	atModeGCN                                      = 9
	atModeRDNA, atFlatScratch                      = 8, 9
	atTrapControl, atNewStatus                     = 12, 13
)

// The bits that enable single steps and watchpoints in MODE, and on gfx12 in TRAP_CTRL.
const (
	modeSteps, modeWatches       = 1 << 11, 1 << 19
	controlSteps, controlWatches = 1 << 9, 1 << 7
)

// The bits of STATUS and, on gfx12, of STATE_PRIV.
const (
	statusSCC, statusHalt, statusSkipExport = 1 << 0, 1 << 13, 1 << 18
	stateSCC, stateHalt                     = 1 << 9, 1 << 14
)

// copies calls move for each run of a wave's words that its record holds as it is.
func (r *record) copies(move func(data []byte, words []uint32)) {
	w := r.wave.State
	hardware := func(at int, word, count int) { move(r.data[r.hardwareAt()+4*at:], w[word:][:count]) }
	move(r.data, w[wave.ScalarWords:][:int(r.vectors)*r.lanes])
	// VCC is the last two of the SGPRs. Before it on gfx9 come FLAT_SCRATCH and XNACK_MASK, unless the kernel has other uses for those.
	plain := r.vcc()
	if r.arch.Generation() == 9 && w.Scalars().FlatScratch != 0 {
		plain -= 4
	}
	move(r.data[r.scalarsAt():], w[:plain])
	move(r.data[r.scalarsAt()+4*r.vcc():], w[wave.VCC:][:2])
	hardware(atM0, wave.M0, 1)
	hardware(atExec, wave.Exec, r.lanes/32)
	hardware(hardwareWords, wave.TTMP, temporaryWords)
	if r.arch.Generation() > 9 {
		hardware(atXnack, wave.XnackMask, 1)
	} else {
		hardware(atXnack, wave.XnackMask, 2)
	}
	if !r.arch.Has(isa.ArchitectedScratch) && w.Scalars().FlatScratch != 0 {
		move(r.flatScratch(), w[wave.FlatScratch:][:2])
	}
}

func (r *record) vcc() int { return min(int(r.scalars), wave.VCC+2) - 2 }

func (r *record) flatScratch() []byte {
	if r.arch.Generation() == 9 {
		return r.data[r.scalarsAt()+4*(r.vcc()-4):]
	}
	return r.data[r.hardwareAt()+4*atFlatScratch:]
}

func (r *record) get(at int) uint32    { return le.Uint32(r.data[r.hardwareAt()+4*at:]) }
func (r *record) put(at int, v uint32) { le.PutUint32(r.data[r.hardwareAt()+4*at:], v) }

func (r *record) atMode() int {
	if r.arch.Generation() == 9 {
		return atModeGCN
	}
	return atModeRDNA
}

func (r *record) save(scratch *Scratch) {
	w, s := r.wave, r.wave.State.Scalars()
	k, known := w.Driver.(*kept)
	if !known {
		k = new(kept)
		w.Driver = k
		r.introduce()
	}
	if w.Stop != nil {
		r.enterHandler(k, *w.Stop)
		w.Stop = nil
	}
	r.copies(func(data []byte, words []uint32) { _, _ = binary.Encode(data, le, words) }) // the record has room
	if r.first {
		copy(r.data[r.ldsAt():], r.group.Shared)
	}
	if r.arch.Has(isa.ArchitectedScratch) && s.FlatScratch != 0 { // which a debugger compares with the wave's slot
		le.PutUint64(r.flatScratch(), scratch.Base+scratch.Offsets[w])
	}
	le.PutUint64(r.data[r.hardwareAt()+4*atPC:], w.PC)
	r.put(atTraps, k.traps)
	const trapEnabled, valid, wave64 = 1 << 6, 1 << 16, 1 << 29
	all := wave.AllLanes(r.lanes)
	status := trapEnabled | bit(s.Exec&all == 0)<<9 | bit(s.VCC&all == 0)<<10 | bit(r.group.Dispatch.GroupThreads() > r.lanes)<<11 | bit(s.Status == wave.Waiting)<<12 | valid
	if r.arch >= isa.GFX1200 {
		r.put(atStatus, bit(s.SCC != 0)*stateSCC|bit(w.Halted)*stateHalt)
		r.put(atNewStatus, status|bit(r.lanes == 64)*wave64)
		r.put(atTrapControl, bit(w.Steps)*controlSteps|bit(w.Watches)*controlWatches)
		r.put(atModeRDNA, s.Mode)
		return
	}
	r.put(atStatus, status|bit(s.SCC != 0)*statusSCC|bit(w.Halted)*statusHalt|bit(k.inHandler)*statusSkipExport)
	r.put(r.atMode(), s.Mode|bit(w.Steps)*modeSteps|bit(w.Watches)*modeWatches)
}

func (r *record) restore() error {
	w, s, k := r.wave, r.wave.State.Scalars(), r.wave.Driver.(*kept)
	status, mode, pc := r.get(atStatus), r.get(r.atMode()), le.Uint64(r.data[r.hardwareAt()+4*atPC:])
	if pc%4 != 0 {
		return fmt.Errorf("its debugger set the program counter of wave %d of group %v to %#x, which is not a multiple of 4", s.Number, r.group.ID, pc)
	}
	k.traps = r.get(atTraps)
	scc := status&statusSCC != 0
	if r.arch >= isa.GFX1200 {
		control := r.get(atTrapControl)
		if control&^(controlSteps|controlWatches) != 0 {
			return fmt.Errorf("its debugger set TRAP_CTRL to %#x, and softwave raises no arithmetic exceptions and no trap at the end of a wave", control)
		}
		scc, w.Halted, w.Steps, w.Watches = status&stateSCC != 0, status&stateHalt != 0, control&controlSteps != 0, control&controlWatches != 0
	} else {
		w.Halted, w.Steps, w.Watches, k.inHandler = status&statusHalt != 0, mode&modeSteps != 0, mode&modeWatches != 0, status&statusSkipExport != 0
		mode &^= modeSteps | modeWatches
	}
	if r.first {
		copy(r.group.Shared, r.data[r.ldsAt():])
	}
	load := func(data []byte, words []uint32) { _, _ = binary.Decode(data, le, words) } // the record holds them all
	if w.Stale {
		load(r.data[r.hardwareAt()+4*hardwareWords:], s.TTMP[:])
		return nil
	}
	r.copies(load)
	w.PC, s.Mode, s.SCC = pc, mode, -bit(scc)
	return nil
}
