package instructions

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"math"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/binary/asm"
	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/tools/launch"
)

// sweep runs an instruction on every operand in a range. Its modifiers, if it has any, are written around the operand v1.
type sweep struct {
	*testing.T
	*capture
	count   int
	operand func(i int) uint32
}

var sweptRange = regexp.MustCompile(`^(?:(\w+)\+i|i|(-?)\(?i\*2\^-24\)?) for i<2\^(\d+)$`)

func newSweep(t *testing.T, c *capture) *sweep {
	m := sweptRange.FindStringSubmatch(c.inputs)
	bits, _ := strconv.Atoi(m[3])
	first := uint32(hex(t, "0"+m[1]))
	s := &sweep{t, c, 1 << bits, func(i int) uint32 { return first + uint32(i) }}
	if strings.Contains(c.inputs, "*") {
		s.operand = func(i int) uint32 { return math.Float32bits(float32(i)*0x1p-24) | uint32(len(m[2]))<<31 }
	}
	return s
}

const sweepSource = `.text
.p2align 8
sweep:
s_load_b64 s[0:1], s[0:1], 0
%s
v_lshl_add_u32 v0, %s, 8, v0
v_lshlrev_b32 v0, 2, v0
global_load_b32 v1, v0, s[0:1]
v_mov_b32 v2, 0
%s v2, %s
global_store_b32 v0, v2, s[0:1]
s_endpgm
.amdhsa_kernel sweep
.amdhsa_kernarg_size 8
.amdhsa_user_sgpr_kernarg_segment_ptr 1
.amdhsa_wavefront_size32 1
.amdhsa_next_free_sgpr 8
.amdhsa_next_free_vgpr 4
.end_amdhsa_kernel
`

func (s *sweep) run(hardware bool) []byte {
	must := (&rig{T: s.T}).must
	group := map[bool]string{false: "s2", true: "ttmp9"}[s.arch.Has(isa.GroupIDInTemporaries)]
	file, err := asm.Assemble(s.arch.String(), "sweep.s", fmt.Appendf(nil, sweepSource, strings.ReplaceAll(settingMode(s.mode), ";", "\n"), group, s.name, cmp.Or(s.modifiers, "v1")))
	must(err)
	object, err := codeobject.Parse(file)
	must(err)
	eng, err := engine.New(engine.Options{Threads: 1, Hardware: hardware})
	must(err)
	defer eng.Close()
	m, _ := model.Named(s.arch.String())
	p, err := launch.Load(eng, m, object)
	must(err)
	kernel, err := object.Kernel("sweep")
	must(err)
	words := make([]byte, 4*s.count)
	for i := range s.count {
		le.PutUint32(words[4*i:], s.operand(i))
	}
	must(p.Run(s.Context(), kernel, launch.Line(uint32(s.count/256), 256), address(p.Map(words))))
	return words
}

func digestOf(words []byte) uint64 {
	digest := uint64(14695981039346656037)
	for ; len(words) > 0; words = words[4:] {
		digest = (digest ^ uint64(le.Uint32(words))) * 1099511628211
	}
	return digest
}

func (s *sweep) furthest(got, want []byte) (most float64) {
	f := formats[s.name[len(s.name)-3:]]
	for i := 0; i < len(got); i += 4 {
		if x, y := le.Uint32(got[i:]), le.Uint32(want[i:]); x != y && (most == 0 || x-y+1 > 2) {
			most = max(most, distance(f, uint64(x), uint64(y), 0))
		}
	}
	return most
}

// The digests are AMD's, from captures on gfx1100 and gfx1201, in rocjitsu's transcendental_test.cpp.
func TestHalfLogarithmsAndPowersAreThoseOfCardsInEveryMode(t *testing.T) {
	const inputsKept, resultsKept, ieee, saturating = 1 << 6, 1 << 7, 1 << 9, 1 << 23
	for name, digests := range map[string]map[uint32]string{
		"v_log_f16": {
			0: "7ec126a2efb7cc29", ieee: "7b139780c1becc29", saturating: "f5160d9ac46aec29", ieee | saturating: "3999dfce791d6c29",
			inputsKept: "1a7dc0df37544143", inputsKept | ieee: "ab561022e31ba143",
			inputsKept | saturating: "07029e1e69dff32b", inputsKept | ieee | saturating: "ab21f15c2191eb2b",
		},
		"v_exp_f16": {
			0: "c64da58f553026d8", ieee: "a9b68cfe7b8372d8", saturating: "689733bef391b6d8", ieee | saturating: "bdc5546b38d182d8",
			resultsKept: "590d5c6485394589", resultsKept | ieee: "7a49d8175530c589",
			resultsKept | saturating: "610235de125ed589", resultsKept | ieee | saturating: "36d64dcb7d64d589",
		},
	} {
		idle := map[string]uint32{"v_log_f16": resultsKept, "v_exp_f16": inputsKept}[name] // that bit changes nothing
		for mode, want := range digests {
			for _, mode := range []uint32{mode, mode | idle} {
				c := &capture{arch: isa.GFX1100, name: name, mode: mode, inputs: "i for i<2^16"}
				if got := digestOf(newSweep(t, c).run(true)); got != hex(t, want) {
					t.Errorf("%s in mode %x gives %016x, and a card %s", name, mode, got, want)
				}
			}
		}
	}
}

// The digests are AMD's, from captures on gfx1201, in rocjitsu's transcendental_valu_test.cpp. Each is FNV-1a of five instructions' results.
func TestModifiedTranscendentalsAreThoseOfCards(t *testing.T) {
	t.Parallel()
	for _, row := range []struct {
		kind, operand string
		mode          uint32
		want          uint64
	}{
		{"f16", "v1", 0xf0, 0x17c9ef1078f9b1a5},
		{"f16", "v1", 0, 0x0527382759f0b7a6},
		{"f16", "v1", 0x8000f0, 0x97d6d7cc080de2e1},
		{"f16", "v1 div:2", 0x8000f0, 0x9ecefd3a65b12162},
		{"f16", "v1 mul:4", 0x70, 0x1bcb83eb3a4a5be1},
		{"f16", "v1 clamp mul:2", 0xf0, 0xd857ff04d20b5141},
		{"f16", "-|v1|", 0xb0, 0xa07f6ef2768ff661},
		{"f16", "-v1", 0x0f, 0x7b270ccf1af75986},
		{"f32", "v1", 0xf0, 0x83684362e754ab7f},
		{"f32", "-v1", 0x0f, 0x087ed5f537bb5cc8},
		{"f32", "|v1|", 0, 0x9bdfb24e80003805},
		{"f32", "v1 clamp", 0xf0, 0x455b8a1dcac00b91},
		{"f32", "v1 mul:2", 0xff, 0xf38fa6b1d5067ffb},
		{"f32", "v1 mul:4", 0xf0, 0xb2e29e102f6bad1c},
		{"f32", "v1 div:2", 0xf0, 0x50ae9eae84ac014d},
		{"f32", "v1 clamp mul:2", 0, 0x86cbd9eb2331e386},
	} {
		digest := fnv.New64a()
		for _, function := range []string{"exp", "log", "rcp", "rsq", "sqrt"} {
			c := &capture{arch: isa.GFX1200, name: "v_" + function + "_" + row.kind + "_e64", modifiers: row.operand, mode: row.mode}
			s := &sweep{t, c, 1 << 16, func(i int) uint32 { return uint32(i) }}
			if row.kind == "f32" {
				s.count, s.operand = 1<<20, func(i int) uint32 { return uint32(i) * 0x9e3779b9 }
			}
			digest.Write(s.run(true))
		}
		if got := digest.Sum64(); got != row.want {
			t.Errorf("%s of %s in mode %x gives %016x, and a card %016x", row.kind, row.operand, row.mode, got, row.want)
		}
	}
}
