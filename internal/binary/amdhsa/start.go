package amdhsa

import "github.com/softwave-gpu/softwave/internal/binary/isa"

// This file gives a wave's first state. Its SGPRs begin with the user SGPRs, which are the same for
// all the waves of a dispatch. The system SGPRs follow. Each is there only if the kernel asks for it.

// MaxUserSGPRs is the most user SGPRs of any instruction set.
const MaxUserSGPRs = 32

// UserSGPRLimit is the most user SGPRs that an instruction set can fill.
func UserSGPRLimit(a isa.Arch) uint32 {
	if a.Has(isa.UserSGPRs32) {
		return MaxUserSGPRs
	}
	return 16
}

// UserSGPRs is how many user SGPRs the kernel says that it has.
func (d *Descriptor) UserSGPRs(a isa.Arch) uint32 {
	if a.Has(isa.UserSGPRs32) {
		return d.Get(UserSGPRCount)
	}
	return d.Get(userSGPRCount16)
}

// UserData is what a kernel may ask for in its user SGPRs, in their order. Preloaded arguments follow.
type UserData struct {
	ScratchDescriptor                               [4]uint32
	Packet, Queue, Kernarg, DispatchID, FlatScratch uint64
	PrivateSize                                     uint32
}

// AppendUserData appends the parts that the kernel asks for.
func (d *Descriptor) AppendUserData(words []uint32, u *UserData) []uint32 {
	if d.Has(WantsScratchDescriptor) {
		words = append(words, u.ScratchDescriptor[:]...)
	}
	for i, pair := range [...]uint64{u.Packet, u.Queue, u.Kernarg, u.DispatchID, u.FlatScratch} {
		if d.Has(WantsPacket + Field(i)) {
			words = append(words, uint32(pair), uint32(pair>>32))
		}
	}
	if d.Has(WantsPrivateSize) {
		words = append(words, (u.PrivateSize+3)&^3)
	}
	return words
}

// Preload gives the arguments that are loaded into user SGPRs: their offset in bytes, and how many dwords they are.
// The kernel then starts skip bytes after its entry, past the code that loads them where the firmware does not.
func (d *Descriptor) Preload(a isa.Arch) (offset uint64, dwords int, skip uint64) {
	// Elsewhere the firmware does not look, and the oldest code objects have flags there.
	if !a.Has(isa.PreloadsArguments) || !d.Has(PreloadLength) {
		return 0, 0, 0
	}
	if a.Has(isa.PreloadPrologue) {
		skip = 256
	}
	return 4 * uint64(d.Get(PreloadOffset)), int(d.Get(PreloadLength)), skip
}

const (
	// MaxSystemSGPRs is how many system SGPRs there are if a kernel asks for all.
	MaxSystemSGPRs = 5
	// Absent stands for the number of an SGPR that a wave is not given.
	Absent = -1
)

// SystemSGPRs holds the number of each system SGPR, or Absent.
type SystemSGPRs struct {
	GroupID       [3]int
	GroupInfo     int
	ScratchOffset int
	End           int // the first SGPR that starts with no value
}

// SystemSGPRs says where the kernel's system SGPRs are.
func (d *Descriptor) SystemSGPRs(a isa.Arch) SystemSGPRs {
	s := SystemSGPRs{End: int(d.UserSGPRs(a))}
	next := func(wanted bool) int {
		if !wanted {
			return Absent
		}
		s.End++
		return s.End - 1
	}
	for axis := range s.GroupID {
		s.GroupID[axis] = next(d.Has(WantsGroupX+Field(axis)) && !a.Has(isa.GroupIDInTemporaries))
	}
	s.GroupInfo = next(d.Has(WantsGroupInfo))
	s.ScratchOffset = next(d.Has(WantsScratch) && !a.Has(isa.ArchitectedScratch))
	return s
}

// GroupInfo is the system SGPR that says how many waves a group has and, on some targets, which this is.
func GroupInfo(a isa.Arch, wave, waves uint32) uint32 {
	info := waves
	if a.Has(isa.FirstWaveInGroupInfo) && wave == 0 {
		info |= 1 << 31
	}
	if a.Has(isa.WaveNumberInGroupInfo) {
		info |= wave << 20
	}
	return info
}

// The trap temporaries that a wave starts with, with isa.GroupIDInTemporaries.
const (
	RowTemporary    = 7 // see Descriptor.Row
	WaveTemporary   = 8 // see Descriptor.WaveInfo
	GroupXTemporary = 9
)

// WantsRow reports whether the kernel asks for its group's y or z.
func (d *Descriptor) WantsRow() bool { return d.Has(WantsGroupY) || d.Has(WantsGroupZ) }

// Row packs a group's y and z. Z is zero unless it is asked for, so a kernel that needs only y does not mask it.
func (d *Descriptor) Row(y, z uint32) uint32 { return y&0xffff | z*d.Get(WantsGroupZ)<<16 }

// WaveInfo packs the index of the dispatch's packet, the wave's number, and whether RowTemporary is set.
func (d *Descriptor) WaveInfo(packet uint64, wave uint32) uint32 {
	info := uint32(packet)%(1<<25) | wave<<25
	if d.WantsRow() {
		info |= 1 << 30
	}
	return info
}

// ThreadIDs is how many of a thread's x, y and z the kernel is told.
func (d *Descriptor) ThreadIDs() int { return min(int(d.Get(LastThreadID))+1, 3) }

// ThreadIDRegisters is how many VGPRs those take.
func (d *Descriptor) ThreadIDRegisters(a isa.Arch) int {
	if a.Has(isa.PackedThreadIDs) {
		return 1
	}
	return d.ThreadIDs()
}

// PackThreadID gives v0, with isa.PackedThreadIDs.
func PackThreadID(id [3]uint32) uint32 { return id[0] | id[1]<<10 | id[2]<<20 }

// Mode is the MODE register that a wave starts with.
func (d *Descriptor) Mode(a isa.Arch) uint32 {
	mode := d.Get(floatMode) | d.Get(FP16Overflow)<<23
	if a.Has(isa.IEEEMode) {
		mode |= d.Get(DX10Clamp)<<8 | d.Get(IEEEMode)<<9
	}
	return mode
}

// BarrierUnit is how many named barriers are allocated at a time.
const BarrierUnit = 4

// Barriers is how many named barriers each group is given.
func (d *Descriptor) Barriers(a isa.Arch) int {
	if !a.Has(isa.NamedBarriers) {
		return 0
	}
	return BarrierUnit * int(d.Get(NamedBarriers))
}
