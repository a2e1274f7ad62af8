package cfg

import "github.com/softwave-gpu/softwave/internal/binary/isa"

// class is a set of the kinds of instruction that searches start or end at.
type class uint64

const (
	valu        class = 1 << iota // any instruction of the vector ALU
	valuVector                    // one that writes a vector register
	valuScalar                    // one that writes a scalar register, VCC and EXEC among them
	valuExec                      // one that writes EXEC
	plainVector                   // a valuVector that is neither a dot product nor a matrix product
	salu                          // any instruction of the scalar ALU or the sequencer
	saluScalar                    // one that writes a register
	saluM0                        // one that writes M0
	smem
	vmem
	lds
	wideStore // it sends more than 64 bits from each lane, and has no SGPR for an offset
	floatAtomic
	longImage // an image instruction of 16 bytes or more
	dpp
	transcendental
	dot
	product
	doubleProduct
	doubleFMA
	accRead
	accWrite
	partial // it moves its result to another part of the register
	packed  // LLVM takes it for a partial one, because the same bit of its own stands for op_sel_hi
	permute
	picksLane
	takesMask // a vector instruction that reads a bit for each lane
	divFMAS
	testsZero // a vector instruction with VCCZ or EXECZ for a source
	readsExec // a scalar instruction that does
	masked    // a scalar instruction that LLVM takes to read EXEC
	needsM0
	setsHardware
	getsHardware
	skipsVectors
	resumes
	setsDenormals
	branch
	call
	barrier
	unmodelled

	memory = vmem | lds
)

var classesByName = map[string]class{
	"v_accvgpr_read_b32": accRead, "v_accvgpr_write_b32": accWrite, "v_fma_f64": doubleFMA, "v_fmac_f64": doubleFMA,
	"v_div_fmas_f32": divFMAS | takesMask, "v_div_fmas_f64": divFMAS | takesMask, "v_cndmask_b32": takesMask, "v_cndmask_b16": takesMask,
	"s_sendmsg": masked, "s_getreg_b32": getsHardware, "s_setvskip": skipsVectors, "s_denorm_mode": setsDenormals,
	"buffer_atomic_fcmpswap": floatAtomic, "buffer_atomic_fcmpswap_x2": floatAtomic, "flat_atomic_fcmpswap": floatAtomic,
	"flat_atomic_fcmpswap_x2": floatAtomic, "global_atomic_fcmpswap": floatAtomic, "global_atomic_fcmpswap_x2": floatAtomic,
}

func when(holds bool, c class) class {
	if holds {
		return c
	}
	return 0
}

func classify(in *Instruction) class {
	c := classesByName[in.Name] | when(in.Class == isa.Graphics || in.Is(isa.TracesRays), unmodelled)
	c |= when(in.Unit != isa.VectorALU && find(in.Reads, isa.Implied, m0).Any(), needsM0)
	switch in.Unit {
	case isa.VectorALU:
		return c | classifyVector(in)
	case isa.ScalarALU, isa.Sequencer:
		return c | salu | when(len(in.Writes) > 0, saluScalar) | when(in.writes(m0), saluM0) | when(in.reads(exec), readsExec) |
			when(in.Is(isa.SetsHardware), setsHardware) | when(in.Flow == isa.Resume, resumes) |
			when(in.Branches(), branch) | when(in.Flow == isa.Call, call) | when(in.Barrier.Signals(), barrier)
	case isa.ScalarMemory:
		return c | smem
	case isa.DataShare:
		return c | lds
	case isa.VectorMemory:
		return c | vmem | when(in.Data.Dwords > 2 && in.Format != isa.MIMG && (in.SOffset.Kind == isa.None || in.SOffset.Kind > isa.M0), wideStore) |
			when(in.Access == isa.Atomic && (in.Update == isa.FloatAdd || in.Update == isa.OtherUpdate), floatAtomic) |
			when(in.Format == isa.MIMG && in.Size >= 16, longImage)
	case isa.GraphicsUnit:
	}
	return c
}

func classifyVector(in *Instruction) class {
	c := classesByName[in.Name] | valu | when(in.writes(vectors), valuVector) | when(in.writes(scalars), valuScalar) | when(in.writes(exec), valuExec) |
		when(in.DPP.Kind != isa.NoDPP, dpp) | when(in.Is(isa.Transcendental), transcendental) | when(in.Is(isa.Dot), dot) |
		when(in.Is(isa.Permutes), permute) | when(in.Is(isa.PicksLane), picksLane) | when(in.Is(isa.TakesCarry), takesMask)
	if in.Product != nil {
		c |= product | when(in.Precision == isa.Double, doubleProduct)
	}
	for _, o := range in.Src {
		c |= when(o.Kind == isa.VCCZ || o.Kind == isa.EXECZ, testsZero)
	}
	const byteSelect = 4 // the bit of op_sel
	moved := in.Dst.Sel != isa.Whole || in.Dst.High || in.Is(isa.PacksFP4) || in.Is(isa.PacksFP8) && in.OpSel&byteSelect != 0
	c |= when(in.Format == isa.VOP3P && in.OpSelHi&1 != 0 && c&(product|dot|accRead|accWrite) == 0, packed)
	return c | when(c&valuVector != 0 && moved, partial) | when(c&(valuVector|dot|product) == valuVector, plainVector)
}
