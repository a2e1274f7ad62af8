package engine

import (
	"bytes"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/testkit"
)

// roll is a tool that notes which goroutines work on dispatches. Its turns are long enough for each to be shared.
type roll struct {
	every uint64
	mu    sync.Mutex
	seen  map[string]int // by the words with which a goroutine's stack begins
}

func (r *roll) Observe(*Dispatch) *Observation {
	return &Observation{Every: r.every, Watch: func(int) Watcher { return r }}
}

func (r *roll) Turn(*Group)     { time.Sleep(2 * alone) }
func (r *roll) Finished(*Group) {}

func (r *roll) Leave() {
	name, _, _ := bytes.Cut(stacks(false), []byte("["))
	r.mu.Lock()
	defer r.mu.Unlock()
	r.seen[string(name)]++
}

func stacks(all bool) []byte {
	text := make([]byte, 1<<20)
	return text[:runtime.Stack(text, all)]
}

func TestSampledDispatchesStartNoGoroutinesOfTheirOwn(t *testing.T) {
	r := &roll{every: 4, seen: map[string]int{}}
	e := start(t, Options{Threads: 1, Observers: []Observer{r}})
	w := &writer{Target: isa.Target{Arch: isa.GFX942, Lanes: 64}, t: t}
	for range 5 {
		if err := runCode(t, e, w.Target, w.line("s_endpgm"), make([]byte, 32*groupBytes)); err != nil {
			t.Fatal(err)
		}
	}
	if len(r.seen) != 1 || len(e.crew.parked) != 1 {
		t.Errorf("the samples were run by %v, and %d helpers are parked", r.seen, len(e.crew.parked))
	}
}

func TestHelpersServeEveryDispatchAndEndWithTheEngine(t *testing.T) {
	const threads, dispatches = 4, 5
	r := &roll{seen: map[string]int{}}
	e := testkit.Must[*Engine](t)(New(Options{Threads: threads, Observers: []Observer{r}}))
	defer e.Close()
	w := &writer{Target: isa.Target{Arch: isa.GFX942, Lanes: 64}, t: t}
	for range dispatches {
		if err := runCode(t, e, w.Target, w.line("s_endpgm"), make([]byte, 32*groupBytes)); err != nil {
			t.Fatal(err)
		}
	}
	if len(r.seen) != threads {
		t.Fatalf("%d dispatches on %d threads were run by these goroutines: %v", dispatches, threads, r.seen)
	}
	e.Close()
	deadline := time.Now().Add(time.Minute)
	for name := range r.seen {
		for !bytes.HasPrefix(stacks(false), []byte(name)) && bytes.Contains(stacks(true), []byte("\n"+name)) {
			if time.Sleep(time.Millisecond); time.Now().After(deadline) {
				t.Fatalf("%soutlives the engine", name)
			}
		}
	}
}
