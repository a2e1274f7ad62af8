package savearea

import (
	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
)

// This file fills a wave's trap temporaries, as the hardware does when it starts the wave and the runtime's handler does when it traps.

// packetMask is the bits for the place of a dispatch's packet.
const packetMask = 1<<25 - 1

func (r *record) isMI300() bool { return r.arch == isa.GFX942 || r.arch == isa.GFX950 }

// introduce says which dispatch and group a wave belongs to. TTMP4 and TTMP5 are for the debugger's own name for it.
func (r *record) introduce() {
	const ready = 1 << 31 // TTMP4 to TTMP6 have been set
	t, id, number := &r.wave.State.Scalars().TTMP, r.group.ID, uint32(r.wave.State.Number())
	t[4], t[5], t[6] = 0, 0, 0
	switch {
	case r.arch.Has(isa.GroupIDInTemporaries):
		t[amdhsa.WaveTemporary] = t[amdhsa.WaveTemporary]&^packetMask | r.packet | ready
	case r.isMI300():
		t[8], t[9], t[10], t[11] = id[0], id[1], id[2], number|r.packet<<6|ready
	default:
		t[6], t[8], t[9], t[10], t[11] = r.packet, id[0], id[1], id[2], number
	}
}

// trapBits is where a generation notes each reason for a trap.
type trapBits struct {
	watch                                 [engine.MaxWatchpoints]uint32
	violation, unmapped, illegal, stepped uint32
}

func (r *record) trapBits() trapBits {
	b := trapBits{watch: [...]uint32{1 << 7, 1 << 12, 1 << 13, 1 << 14}, violation: 1 << 8, unmapped: 1 << 28, illegal: 1 << 11}
	switch {
	case r.arch >= isa.GFX1200:
		return trapBits{[...]uint32{1, 2, 4, 8}, 1 << 4, 1 << 12, 1 << 6, 1 << 11}
	case r.arch >= isa.GFX1100:
		b.stepped = 1 << 20
	case r.isMI300():
		b.stepped = 1 << 25
	}
	return b
}

func (r *record) enterHandler(k *kept, stop engine.Stop) {
	b, id := r.trapBits(), uint32(0)
	k.inHandler, k.traps = true, k.traps|bit(stop.Stepped)*b.stepped
	for i, flag := range b.watch {
		k.traps |= uint32(stop.Watched>>i&1) * flag
	}
	switch e := stop.Err.(type) {
	case *engine.Trap:
		id = uint32(min(e.ID, 15))
	case *engine.Fault:
		k.traps |= b.violation | bit(e.Unmapped())*b.unmapped
	case *engine.Unsupported:
		k.traps |= b.illegal
	}
	const stopped, idShift, idAndHalt = 1 << 30, 25, 0x1f << 25
	t, pc := &r.wave.State.Scalars().TTMP, r.wave.PC
	if t[6] = t[6]&^idAndHalt | stopped | id<<idShift; r.isMI300() {
		return
	}
	// Other cards cannot halt at every instruction, so the handler sends the wave elsewhere and notes where it was.
	low := &t[7]
	if r.arch.Has(isa.GroupIDInTemporaries) {
		low = &t[10]
	}
	*low, t[11] = uint32(pc), t[11]&^(0xffff<<7)|uint32(pc>>32&0xffff)<<7
}
