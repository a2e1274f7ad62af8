package engine

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/testkit"
)

// tracer counts instructions, notes where stores go, and allows only the first 64 bytes of data.
type tracer struct {
	instructions        [1]uint64
	stored, inspected   []uint64
	started, ended, out int
}

func (t *tracer) Observe(*Dispatch) *Observation {
	return &Observation{Pass: t, Words: 1, Narrows: true, End: func(error) { t.out++ }, Watch: func(int) Watcher { return t }}
}

func (t *tracer) Tallies() []uint64 { return t.instructions[:] }

func (t *tracer) Rewrite(block *Block) {
	b := block.Reopen()
	b.Tally(0, b.Long(uint64(len(block.Instructions))))
	for _, v := range block.Values {
		if v.Op == ir.Store {
			b.Probe(Probe(func(call Call) {
				var a Addresses
				call.Locate(&a, v)
				t.stored = append(t.stored, a.At(1)+call.Uniform(len(v.Args)))
			}), v.Args[0], 0, false, append(slices.Clone(v.Args[1:]), b.GetScalar(block.FirstWord))...)
		}
		b.Keep(v)
	}
	block.Puts = append(block.Puts, ir.Put{Index: block.FirstWord, Value: b.Add(b.GetScalar(block.FirstWord), b.Int(1000))})
	b.Finish(block.Block)
}

func (t *tracer) Turn(g *Group) {
	if g.Fresh {
		t.started++
		clear(g.Words(0))
	}
}
func (t *tracer) Finished(*Group) { t.ended++ }
func (t *tracer) Leave()          {}

func (t *tracer) Narrow(r *vm.Region, address uint64) *vm.Region {
	if address-dataAt >= 64 {
		return nil
	}
	return &vm.Region{Base: dataAt, Size: 64, Host: r.Host[:64]}
}

func (t *tracer) Inspect(a *Addresses) { t.inspected = append(t.inspected, a.At(63)) }

func TestObserverSeesEveryBlockAndStrayAccess(t *testing.T) {
	engines(t)
	w := &writer{Target: isa.Target{Arch: isa.GFX942, Lanes: 64}, t: t}
	store := w.line("global_store_dword v1, v0, s[0:1]")
	code := slices.Concat(w.line("v_lshlrev_b32 v1, 2, v0"), store, w.line("s_branch 0"), w.line("v_lshlrev_b32 v1, 20, v0"), store, w.line("s_endpgm"))
	for _, backend := range testkit.Engines() {
		tool, data := new(tracer), make([]byte, 1024)
		p, _ := New(Options{Threads: 1, Backend: backend, Observers: []Observer{tool}})
		if err := runCode(t, p, w.Target, code, data); err != nil {
			t.Fatalf("%s: %v", backend, err)
		}
		if tool.instructions[0] != 6 || tool.started != 1 || tool.ended != 1 || tool.out != 1 || binary.LittleEndian.Uint32(data[4*63:]) != 63 ||
			!slices.Equal(tool.stored, []uint64{dataAt + 4, dataAt + 1<<20 + 1000}) || !slices.Equal(tool.inspected, []uint64{dataAt + 252, dataAt + 63<<20}) {
			t.Errorf("%s: saw %+v", backend, *tool)
		}
	}
}

func TestSamplingRunsEachGroupOnce(t *testing.T) {
	for groups := uint64(1); groups < 40; groups++ {
		for every := uint64(2); every < 9; every++ {
			picked, runs := (groups+every-1)/every, make([]int, groups)
			for n := range groups {
				if n < picked {
					runs[sample{every, groups, true}.index(n)]++
				} else {
					rest := sample{every, groups, false}
					at, more := rest.index(n-picked), rest.adjacent(n-picked)
					if runs[at]++; n+more >= groups || rest.index(n-picked+more) != at+more {
						t.Errorf("one in %d of %d: %d groups do not follow group %d", every, groups, more, at)
					}
				}
			}
			if slices.Min(runs) != 1 {
				t.Errorf("one in %d of %d: groups ran %v times", every, groups, runs)
			}
		}
	}
}
