package engine

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
	"github.com/softwave-gpu/softwave/internal/testkit"
)

type observerFunc func() *Observation

func (f observerFunc) Observe(*Dispatch) *Observation { return f() }

// passFunc is a pointer, as passes are compared.
type passFunc struct{ rewrite func(*Block) }

func (p *passFunc) Rewrite(b *Block) { p.rewrite(b) }

// runStore runs a kernel that stores each lane's number, on a new engine.
func runStore(t *testing.T, o Options) error {
	w := &writer{Target: isa.Target{Arch: isa.GFX942, Lanes: 64}, t: t}
	e := testkit.Must[*Engine](t)(New(o))
	defer e.Close()
	return runCode(t, e, w.Target, slices.Concat(w.line("v_lshlrev_b32 v1, 2, v0"), w.line("global_store_dword v1, v0, s[0:1]"), w.line("s_endpgm")), make([]byte, 1024))
}

func TestCombinedToolsKeepTheirOwnWordsAndTallies(t *testing.T) {
	engines(t)
	for _, backend := range testkit.Engines() {
		first, second := new(tracer), new(tracer)
		loose := observerFunc(func() *Observation {
			o := second.Observe(nil)
			o.Narrows = false
			return o
		})
		if err := runStore(t, Options{Backend: backend, Observers: []Observer{first, loose}}); err != nil {
			t.Fatal(err)
		}
		for _, tool := range []*tracer{first, second} {
			if tool.instructions[0] != 3 || tool.ended != 1 || tool.out != 1 || !slices.Equal(tool.stored, []uint64{dataAt + 4}) {
				t.Errorf("%s: one saw %+v", backend, *tool)
			}
		}
		if len(first.inspected) != 1 || len(second.inspected) != 0 {
			t.Errorf("%s: the bounds saw %v and %v", backend, first.inspected, second.inspected)
		}
	}
}

func TestToolsThatClashAreRefused(t *testing.T) {
	tool := new(tracer)
	if err := runStore(t, Options{Observers: []Observer{tool, tool}}); !errors.As(err, new(*Invalid)) || tool.out != 2 || tool.started != 0 {
		t.Errorf("got %v, and saw %+v", err, *tool)
	}
}

func TestACompilerFaultIsAnError(t *testing.T) {
	for want, rewrite := range map[string]func(*Block){
		"index out of range": func(b *Block) { b.Values[len(b.Values)].Op = ir.Add },
		"after tool 0":       func(b *Block) { b.Values[0].ID++ },
	} {
		tool := observerFunc(func() *Observation { return &Observation{Pass: &passFunc{rewrite}} })
		err := runStore(t, Options{Observers: []Observer{tool}})
		if u, ok := errors.AsType[*Unsupported](err); !ok || u.PC != codeAt+256 || !strings.HasPrefix(u.Instruction, "v_lshlrev_b32") || !strings.Contains(u.Reason, want) {
			t.Errorf("got %v", err)
		}
	}
}

func TestDumpShowsEachStage(t *testing.T) {
	engines(t)
	dir := filepath.Join(t.TempDir(), "new")
	if err := runStore(t, Options{Backend: "avx2", Dump: dir}); err != nil {
		t.Fatal(err)
	}
	const vpslld = "\x72\xf7\x02" // the end of `vpslld ymmN, ymm15, 2`
	for ending, want := range map[string]string{".isa": "10104:  global_store_dword v1, v0, s[0:1]\n", ".ir": "= shl.i32 v", ".bin": vpslld} {
		if content, err := os.ReadFile(filepath.Join(dir, "00001-10100"+ending)); !strings.Contains(string(content), want) {
			t.Errorf("%s: got %q, %v", ending, content, err)
		}
	}
}

// One thread compiles a block while another still writes the files of its lifting.
func TestThreadsShareADump(t *testing.T) {
	engines(t)
	w := &writer{Target: isa.Target{Arch: isa.GFX942, Lanes: 64}, t: t}
	code := slices.Concat(bytes.Repeat(w.line("s_branch 0"), 200), w.line("s_endpgm"))
	e := start(t, Options{Backend: "avx2", Dump: t.TempDir()})
	space := new(vm.Space)
	if err := space.Map(&vm.Region{Size: uint64(len(code)), Host: code}); err != nil {
		t.Fatal(err)
	}
	p := newProgram(e, space, programKey{target: w.Target}, stamp{})
	defer p.release()
	for pc := uint64(0); pc < 800; pc += 4 {
		n := p.find(pc)
		var compiling sync.WaitGroup
		compiling.Go(func() {
			for n.lifted.Load() == nil {
				runtime.Gosched()
			}
			if err := p.compile(n); err != nil {
				t.Error(err)
			}
		})
		if _, err := p.lift(n, make(wave.State, wave.ScalarWords)); err != nil {
			t.Fatal(err)
		}
		compiling.Wait()
		if text, _ := os.ReadFile(filepath.Join(e.options.Dump, n.lifted.Load().dump.name+".ir")); !bytes.Contains(text, []byte(".bin is gpu_")) {
			t.Fatalf("the dump does not name the host code: %s", text)
		}
	}
}

func TestAClosedEngineRunsNothing(t *testing.T) {
	e := testkit.Must[*Engine](t)(New(Options{}))
	e.Close()
	e.Close()
	if err := e.Run(t.Context(), new(Dispatch)); !errors.As(err, new(*Invalid)) {
		t.Errorf("got %v", err)
	}
}
