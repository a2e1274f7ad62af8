package instructions

import (
	"fmt"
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

// sweep runs an instruction on every operand in a range.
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
%s v2, v1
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
	file, err := asm.Assemble(s.arch.String(), "sweep.s", fmt.Appendf(nil, sweepSource, strings.ReplaceAll(settingMode(s.mode), ";", "\n"), group, s.name))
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
