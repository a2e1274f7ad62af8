// Package count counts what a dispatch's instructions do. Compiled code tallies
// how often each block runs, and with how many lanes; only accesses whose
// cost depends on their addresses call out.
package count

import (
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// Counter is one thing that is counted. docs/profiling.md defines each.
type Counter int

// The counters. Those from L2Bytes on are modelled, and only for whole dispatches.
const (
	Instructions Counter = iota
	VALU
	SALU
	VMEM
	SMEM
	LDS
	Branches
	Barriers
	Matrix
	ActiveLanes
	Divergent
	F16
	F32
	F64
	MatrixF16
	MatrixF32
	MatrixF64
	MatrixOther
	Conversions
	BytesRead
	BytesWritten
	Lines
	FewestLines
	Atomics
	LDSBytes
	LDSCycles
	Conflicts
	ScratchBytes
	DotOther
	L2Bytes
	DRAMBytes
	Number
)

// Names holds each counter's name in profile.json.
var Names = [Number]string{
	"instructions", "valu", "salu", "vmem", "smem", "lds", "branches", "barriers", "matrix", "active_lanes", "divergent",
	"flops_f16", "flops_f32", "flops_f64", "matrix_flops_f16", "matrix_flops_f32", "matrix_flops_f64", "matrix_other_ops", "f64_conversions",
	"bytes_read", "bytes_written", "cache_lines", "fewest_cache_lines", "atomics", "lds_bytes", "lds_cycles", "lds_bank_conflicts",
	"scratch_bytes", "dot_other_ops", "modelled_l2_bytes", "modelled_dram_bytes",
}

// Counters holds them all.
type Counters [Number]uint64

// Add adds other to c some times.
func (c *Counters) Add(other *Counters, times uint64) {
	for i, n := range other {
		c[i] += n * times
	}
}

// OtherFlops is the operations of products of integers, and of floats of eight bits or fewer.
func (c *Counters) OtherFlops() uint64 { return c[MatrixOther] + c[DotOther] }

// Flops is the sum of all types.
func (c *Counters) Flops() uint64 { return c[F16] + c[F32] + c[F64] + c.OtherFlops() }

// cost is what an instruction adds each time that it runs, for each active lane, and each time that some lanes are inactive.
type cost [3]Counters

const perRun, perLane, perPartial = 0, 1, 2

// The counters of each precision's flops, and of those that matrix instructions do.
var (
	flops       = [...]Counter{isa.Half: F16, isa.Single: F32, isa.Double: F64}
	matrixFlops = [...]Counter{isa.OtherPrecision: MatrixOther, isa.Half: MatrixF16, isa.Single: MatrixF32, isa.Double: MatrixF64}
)

func costOf(in *isa.Inst) *cost {
	c := new(cost)
	run := &c[perRun]
	run[Instructions] = 1
	switch {
	case in.Unit == isa.VectorALU:
		run[VALU], c[perLane][ActiveLanes], c[perPartial][Divergent] = 1, 1, 1
		for half := in; half != nil; half = half.Pair {
			c.arithmetic(half)
		}
	case in.Unit == isa.ScalarMemory:
		run[SMEM] = 1
	case in.Unit == isa.DataShare:
		run[LDS] = 1
	case in.Unit == isa.VectorMemory:
		run[VMEM] = 1
	case in.Branches(), in.Flow == isa.FarJump, in.Flow == isa.IndirectJump, in.Flow == isa.Call:
		run[Branches] = 1
	case in.Barrier.Waits():
		run[Barriers] = 1
	case in.Unit == isa.ScalarALU:
		run[SALU] = 1
	}
	return c
}

// dotPrefix begins the mnemonic of a dot product. A digit follows it, which is the number of its terms.
const dotPrefix = "v_dot"

func (c *cost) arithmetic(in *isa.Inst) {
	switch run := &c[perRun]; {
	case in.Product != nil: // it ignores EXEC
		operations := uint64(in.Product.Operations())
		run[Matrix], run[matrixFlops[in.Precision]] = 1, operations
		if in.Precision != isa.OtherPrecision {
			run[flops[in.Precision]] = operations
		}
	case in.Is(isa.ConvertsDouble):
		run[Conversions]++
	case in.Flops != 0:
		c[perLane][flops[in.Precision]] += uint64(in.Flops)
	case strings.HasPrefix(in.Single, dotPrefix):
		c[perLane][DotOther] += 2 * uint64(in.Single[len(dotPrefix)]-'0')
	}
}
