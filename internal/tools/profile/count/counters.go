// Package count counts what a dispatch's instructions do. Compiled code tallies
// how often each block runs, and with how many lanes; only accesses whose
// cost depends on their addresses call out.
package count

import (
	"regexp"
	"strconv"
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
	L2Bytes
	DRAMBytes
	Number
)

// Names holds each counter's name in profile.json.
var Names = [Number]string{
	"instructions", "valu", "salu", "vmem", "smem", "lds", "branches", "barriers", "matrix", "active_lanes", "divergent",
	"flops_f16", "flops_f32", "flops_f64", "matrix_flops_f16", "matrix_flops_f32", "matrix_flops_f64", "matrix_other_ops", "f64_conversions",
	"bytes_read", "bytes_written", "cache_lines", "fewest_cache_lines", "atomics", "lds_bytes", "lds_cycles", "lds_bank_conflicts",
	"scratch_bytes", "modelled_l2_bytes", "modelled_dram_bytes",
}

// Counters holds them all.
type Counters [Number]uint64

// Add adds other to c some times.
func (c *Counters) Add(other *Counters, times uint64) {
	for i, n := range other {
		c[i] += n * times
	}
}

// Flops is the sum of all types.
func (c *Counters) Flops() uint64 { return c[F16] + c[F32] + c[F64] }

// cost is what an instruction adds each time that it runs, for each active lane, and each time that some lanes are inactive.
type cost [3]Counters

const perRun, perLane, perPartial = 0, 1, 2

var (
	matrixName = regexp.MustCompile(`^v_(?:mfma|smfmac|wmma|swmmac)\w*?_(\d+)x(\d+)x(\d+)(?:_\d+b_)?_?(bf16|f16|xf32|f32|f64)?`)
	dotName    = regexp.MustCompile(`^v_dot2\w*_b?f16$`)
	floatName  = regexp.MustCompile(`^v_(pk_)?(add|sub|subrev|mul|rcp|rsq|sqrt|exp|log|sin|cos|tanh|s_\w+?|(fma|mad|mac|div_fmas)[a-z]*)_(?:legacy_|dx9_zero_|iflag_|(mix)\w*?_)?b?f(16|32|64)`)
	flopsOf    = map[string]Counter{"16": F16, "32": F32, "64": F64}
)

func costOf(in *isa.Inst, lanes int) *cost {
	c := new(cost)
	run := &c[perRun]
	run[Instructions] = 1
	switch name := in.Name; {
	case in.Format >= isa.VOP1 && in.Format <= isa.VOPD:
		run[VALU], c[perLane][ActiveLanes], c[perPartial][Divergent] = 1, 1, 1
		for half := in; half != nil; half = half.Pair {
			c.arithmetic(half, lanes)
		}
	case in.Format == isa.SMEM:
		run[SMEM] = 1
	case in.Format == isa.DS:
		run[LDS] = 1
	case in.Format > isa.DS:
		run[VMEM] = 1
	case strings.Contains(name, "branch") || strings.Contains(name, "pc_") && !strings.Contains(name, "get") || strings.HasPrefix(name, "s_call"):
		run[Branches] = 1
	case name == "s_barrier" || name == "s_barrier_wait":
		run[Barriers] = 1
	case in.Format != isa.SOPP && !strings.HasPrefix(name, "s_wait") && !strings.HasPrefix(name, "s_barrier"):
		run[SALU] = 1
	}
	return c
}

func (c *cost) arithmetic(in *isa.Inst, lanes int) {
	name := strings.Replace(in.Name, "v_dual_", "v_", 1)
	if m := matrixName.FindStringSubmatch(name); m != nil {
		c.product(in, m, lanes)
	} else if dotName.MatchString(name) {
		c[perLane][F16] += 4
	} else if name == "v_cvt_f64_f32" || name == "v_cvt_f32_f64" {
		c[perRun][Conversions]++
	} else if m := floatName.FindStringSubmatch(name); m != nil {
		n, kind := uint64(1), flopsOf[m[5]]
		for _, doubles := range []string{m[1], m[3]} { // packed, and fused
			if doubles != "" {
				n *= 2
			}
		}
		if m[4] != "" { // the mixed forms compute in f32
			kind = F32
		}
		c[perLane][kind] += n
	}
}

// product counts a matrix instruction, which ignores EXEC, by the type of its factors.
func (c *cost) product(in *isa.Inst, name []string, lanes int) {
	var size [3]uint64
	for i := range size {
		size[i], _ = strconv.ParseUint(name[1+i], 10, 32)
	}
	run, operations := &c[perRun], 2*size[0]*size[1]*size[2]
	if strings.HasPrefix(in.Name, "v_mfma") && name[4] != "f64" { // some do several blocks at once
		operations *= uint64(in.Dst.Dwords) * uint64(lanes) / (size[0] * size[1])
	} else if name[4] == "f64" && size[0] == 4 {
		operations *= 4
	}
	run[Matrix] = 1
	if name[4] == "" {
		run[MatrixOther] = operations
		return
	}
	kind := flopsOf[name[4][len(name[4])-2:]]
	run[kind], run[MatrixF16+kind-F16] = operations, operations
}
