package meter

import (
	"slices"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/tools/profile/count"
)

// value works a counter out from the counts of a dispatch.
type value func(*count.Result) uint64

// values holds the counters that are modelled. docs/counters.md defines each.
var values = map[string]value{
	"SQ_WAVES":              func(r *count.Result) uint64 { return r.Waves },
	"SQ_ITEMS":              func(r *count.Result) uint64 { return r.Threads },
	"SQ_INSTS":              counted(count.Instructions),
	"SQ_INSTS_VALU":         counted(count.VALU),
	"SQ_INSTS_SALU":         counted(count.SALU),
	"SQ_INSTS_SMEM":         counted(count.SMEM),
	"SQ_INSTS_VMEM":         counted(count.VMEM),
	"SQ_INSTS_LDS":          counted(count.LDS),
	"SQ_INSTS_BRANCH":       counted(count.Branches),
	"SQ_INSTS_MFMA":         counted(count.Matrix),
	"SQ_LDS_BANK_CONFLICT":  counted(count.Conflicts),
	"SQ_LDS_IDX_ACTIVE":     counted(count.LDSCycles),
	"SQC_LDS_BANK_CONFLICT": counted(count.Conflicts),
	"SQC_LDS_IDX_ACTIVE":    counted(count.LDSCycles),

	"SQ_INSTS_VMEM_RD":   runs(reads),
	"SQ_INSTS_VMEM_WR":   runs(writes),
	"SQ_INSTS_TEX_LOAD":  runs(reads),
	"SQ_INSTS_TEX_STORE": runs(writes),
	"SQ_INSTS_FLAT": runs(func(in *isa.Inst) bool {
		return slices.Contains([]isa.Format{isa.FLAT, isa.GLOBAL, isa.SCRATCH}, in.Format)
	}),
	"SQ_INSTS_GDS":        runs(func(in *isa.Inst) bool { return in.GDS }),
	"SQ_INSTS_SENDMSG":    runs(named("s_sendmsg", "s_endpgm")), // a wave's end is a message too
	"SQ_INSTS_EXP_GDS":    runs(func(in *isa.Inst) bool { return in.GDS || in.Format == isa.EXP }),
	"SQ_INSTS_SMEM_NORM":  sum(scalarWeight),
	"SQ_INSTS_VALU_INT32": runs(func(in *isa.Inst) bool { return integerBits(in) == 32 }),
	"SQ_INSTS_VALU_INT64": runs(func(in *isa.Inst) bool { return integerBits(in) == 64 }),
	"SQ_INSTS_VALU_CVT":   runs(named("v_cvt_")),

	"SQ_WAVE32_INSTS":      withLanes(32, count.Instructions),
	"SQ_WAVE64_INSTS":      withLanes(64, count.Instructions),
	"SQ_INSTS_WAVE32":      withLanes(32, count.VALU, count.VMEM, count.LDS),
	"SQ_INSTS_WAVE32_VALU": withLanes(32, count.VALU),
	"SQ_INSTS_WAVE32_LDS":  withLanes(32, count.LDS),
}

// The counters of each type of arithmetic.
func init() {
	for suffix, precision := range map[string]isa.Precision{"F16": isa.Half, "F32": isa.Single, "F64": isa.Double} {
		for _, kind := range []string{"ADD", "MUL", "FMA", "TRANS"} {
			values["SQ_INSTS_VALU_"+kind+"_"+suffix] = runs(func(in *isa.Inst) bool { return in.Precision == precision && arithmeticOf(in) == kind })
		}
	}
	for suffix, factors := range map[string][]string{
		"I8": {"i8"}, "F8": {"fp8", "bf8"}, "F16": {"f16"}, "BF16": {"bf16"}, "XF32": {"xf32"}, "F32": {"f32"}, "F64": {"f64"},
	} {
		multiplies := func(in *isa.Inst) bool { return in.Product != nil && slices.Contains(factors, in.Product.Factors[0]) }
		values["SQ_INSTS_VALU_MFMA_"+suffix] = runs(multiplies)
		values["SQ_INSTS_VALU_MFMA_MOPS_"+suffix] = sum(func(in *isa.Inst) uint64 {
			if !multiplies(in) {
				return 0
			}
			return uint64(in.Product.Operations()) / 512
		})
	}
}

func counted(c count.Counter) value { return func(r *count.Result) uint64 { return r.Counters[c] } }

// withLanes is the sum of some counters, in waves of one size.
func withLanes(lanes int, counters ...count.Counter) value {
	return func(r *count.Result) (total uint64) {
		for _, c := range counters {
			if r.Lanes == lanes {
				total += r.Counters[c]
			}
		}
		return total
	}
}

// sum adds a weight for each time that a wave has run an instruction.
func sum(weight func(*isa.Inst) uint64) value {
	return func(r *count.Result) (total uint64) {
		for in, times := range r.Executed {
			total += weight(in) * times
		}
		return total
	}
}

func runs(is func(*isa.Inst) bool) value {
	return sum(func(in *isa.Inst) uint64 {
		if is(in) {
			return 1
		}
		return 0
	})
}

func named(prefixes ...string) func(*isa.Inst) bool {
	return func(in *isa.Inst) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(in.Single, prefix) })
	}
}

func scalarWeight(in *isa.Inst) uint64 {
	switch {
	case in.Unit != isa.ScalarMemory:
		return 0
	case strings.HasPrefix(in.Single, "s_dcache_"):
		return 4
	}
	return 2
}

// integerBits gives the widest integer type of vector arithmetic. Like the cards, it takes no operation on plain bits for that.
func integerBits(in *isa.Inst) int {
	switch has := func(part string) bool { return strings.Contains(in.Single, part) }; {
	case in.Unit != isa.VectorALU, in.Product != nil, in.Is(isa.Float | isa.Dot), has("v_cvt_"):
		return 0
	case has("_i64"), has("_u64"):
		return 64
	case has("_i32"), has("_u32"):
		return 32
	}
	return 0
}

// reads and writes divide the accesses of vector memory. An atomic reads if it returns a value.
func reads(in *isa.Inst) bool {
	return in.Unit == isa.VectorMemory && in.Access != isa.NoAccess && !writes(in)
}

func writes(in *isa.Inst) bool {
	return in.Unit == isa.VectorMemory && (in.Access == isa.Store || in.Access == isa.Atomic && in.Dst.Kind == isa.None)
}

// arithmeticOf gives the kind of a vector instruction that has flops.
func arithmeticOf(in *isa.Inst) string {
	switch name := strings.Replace(in.Single, "v_pk_", "v_", 1); {
	case in.Flops == 0, in.Is(isa.Dot):
		return ""
	case in.Is(isa.Transcendental):
		return "TRANS"
	case strings.HasPrefix(name, "v_add"), strings.HasPrefix(name, "v_sub"):
		return "ADD"
	case strings.HasPrefix(name, "v_mul"):
		return "MUL"
	}
	return "FMA"
}
