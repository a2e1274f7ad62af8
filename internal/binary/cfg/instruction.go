package cfg

import (
	"encoding/binary"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// Instruction is one that has been decoded, with the registers that it uses. All places that hold the same bytes may share it.
type Instruction struct {
	class         class
	states        int  // the wait states that it counts for
	passes        int  // of a matrix product
	crosses       bool // see crossesLanes
	Reads, Writes []isa.Use
	waits         []isa.Wait
	issued        Pending
	isa.Inst
}

// Decoder decodes the code of one target, and remembers what it has seen. It is for one goroutine.
type Decoder struct {
	Target isa.Target
	known  map[encoding]*Instruction
}

// encoding is an instruction of one or two words.
type encoding struct {
	words uint64
	size  uint8
	banks isa.Banks
}

// remembered bounds a Decoder's memory, to about 50 MB.
const remembered = 1 << 16

func (d *Decoder) decode(code []byte, banks isa.Banks) (*Instruction, error) {
	var keys [2]encoding
	if len(code) >= 8 {
		words := binary.LittleEndian.Uint64(code)
		keys = [2]encoding{{uint64(uint32(words)), 4, banks}, {words, 8, banks}}
		for _, key := range keys {
			if in := d.known[key]; in != nil {
				return in, nil
			}
		}
	}
	in := new(Instruction)
	if err := in.Decode(d.Target, code); err != nil {
		return nil, err
	}
	in.Reads, in.Writes = in.Uses(d.Target.Lanes, banks)
	in.waits, in.issued, in.states = in.Waits(), Issue(&in.Inst), in.WaitStates()
	if in.Product != nil {
		in.passes = in.Passes()
	}
	in.class, in.crosses = classify(in), in.crossesLanes()
	if len(code) >= 8 && in.Size <= 8 {
		if d.known == nil || len(d.known) == remembered {
			d.known = map[encoding]*Instruction{}
		}
		d.known[keys[in.Size/4-1]] = in
	}
	return in, nil
}

// The kinds of register.
var (
	scalars      = isa.Span{End: isa.RegVGPR}
	plainScalars = isa.Span{End: isa.RegEXEC} // the SGPRs and VCC
	sgprs        = isa.Span{End: isa.RegVCC}
	vcc          = isa.Span{First: isa.RegVCC, End: isa.RegVCC + 2}
	exec         = isa.Span{First: isa.RegEXEC, End: isa.RegEXEC + 2}
	m0           = isa.Span{First: isa.RegM0, End: isa.RegM0 + 1}
	temporaries  = isa.Span{First: isa.RegTTMP, End: isa.RegVGPR}
	vgprs        = isa.Span{First: isa.RegVGPR, End: isa.RegAGPR}
	vectors      = isa.Span{First: isa.RegVGPR, End: ^isa.Register(0)} // with the AGPRs
)

// find gives the first registers of a span that some uses have in one of some roles.
func find(uses []isa.Use, roles isa.Role, within isa.Span) isa.Span {
	for _, u := range uses {
		if both := u.Meet(within); both.Any() && u.Role&roles != 0 {
			return both
		}
	}
	return isa.Span{}
}

func (in *Instruction) reads(s isa.Span) bool  { return find(in.Reads, isa.AnyRole, s).Any() }
func (in *Instruction) writes(s isa.Span) bool { return find(in.Writes, isa.AnyRole, s).Any() }

// result is the registers of Dst.
func (in *Instruction) result() isa.Span {
	return find(in.Writes, isa.AsDst, isa.Span{End: vectors.End})
}
