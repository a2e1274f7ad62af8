package engine

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"runtime/debug"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

// This file compares the engines on random programs. SOFTWAVE_PROGRAMS is how many, and SOFTWAVE_SEED the seed
// of the first. A seed gives the target too. If compiled code takes the whole test down, -v shows the seed.

const (
	defaultPrograms = 600
	// One program in so many is interpreted again with its waves shuffled, to show that it has no race.
	raceCheckEvery = 17
	maxFailures    = 5
)

var heats = []uint32{2, 8, 40}

func setting(t *testing.T, name string, otherwise uint64) uint64 {
	if os.Getenv(name) == "" {
		return otherwise
	}
	n, err := strconv.ParseUint(os.Getenv(name), 10, 64)
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return n
}

// judge compares other engines with the interpreter.
type judge struct {
	t         *testing.T
	reference *Engine
	want, got []byte
}

// expect interprets a program.
func (j *judge) expect(g *generator, code []byte) error {
	j.want = g.data(j.want[:0])
	return g.launch.run(j.t, j.reference, code, j.want)
}

// contender is an engine that is compared with the interpreter.
type contender struct {
	*Engine
	runs    int
	regions regionCount
}

// difference says how an engine departs from what is expected. It is empty if it does not.
func (j *judge) difference(e *contender, g *generator, code []byte) (difference string) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if why := recover(); why != nil {
			e.Engine, difference = start(j.t, e.options), fmt.Sprint("it crashes: ", why)
		}
	}()
	j.got = g.data(j.got[:0])
	if err := g.launch.run(j.t, e.Engine, code, j.got); err != nil {
		return err.Error()
	}
	if bytes.Equal(j.got, j.want) {
		return ""
	}
	for at := 0; ; at += 4 {
		if got, want := binary.LittleEndian.Uint32(j.got[at:]), binary.LittleEndian.Uint32(j.want[at:]); got != want {
			return fmt.Sprintf("%s: got %#x, want %#x", describe(at), got, want)
		}
	}
}

// shrink drops pieces of a program, and the loops and branches round others, for as long as an engine gets it wrong.
// It gives what is left, and its difference.
func (j *judge) shrink(e *contender, g *generator, difference string) ([]byte, string) {
	deadline, progress := time.Now().Add(20*time.Second), true
	g.launch.patience = time.Second / 2
	stillFails := func() bool {
		if code := g.code(); time.Now().Before(deadline) && j.expect(g, code) == nil {
			if d := j.difference(e, g, code); d != "" {
				difference, progress = d, true
				return true
			}
		}
		return false
	}
	var visit func([]*piece)
	visit = func(pieces []*piece) {
		for _, p := range pieces {
			if p.dropped {
				continue
			}
			if p.dropped = true; stillFails() {
				continue
			}
			p.dropped = false
			if join := p.join; join != nil {
				if p.join = nil; !stillFails() {
					p.join = join
				}
			}
			for _, body := range p.bodies {
				visit(body)
			}
		}
	}
	for progress {
		progress = false
		visit(g.body)
	}
	return g.code(), difference
}

func TestEnginesAgreeOnRandomPrograms(t *testing.T) {
	compareEngines(t, setting(t, "SOFTWAVE_PROGRAMS", defaultPrograms), false)
}

func TestEnginesAgreeOnHardwareArithmetic(t *testing.T) {
	compareEngines(t, setting(t, "SOFTWAVE_PROGRAMS", defaultPrograms/4), true)
}

func compareEngines(t *testing.T, count uint64, hardware bool) {
	first := setting(t, "SOFTWAVE_SEED", 0)
	var failures atomic.Int32
	for i, target := range targets {
		t.Run(fmt.Sprint(target.Arch), func(t *testing.T) {
			t.Parallel()
			reference := start(t, Options{Threads: 1, Backend: "interp", Hardware: hardware})
			j, pool := &judge{t: t, reference: reference}, newPool(&writer{Target: target, t: t}, reference)
			shuffled := &contender{Engine: start(t, Options{Backend: "interp", Seeded: true, Seed: 1, Hardware: hardware})}
			backends := testkit.Engines()[1:]
			compiled := make([]contender, len(heats)*len(backends))
			for n := range compiled {
				compiled[n].Engine = start(t, Options{Threads: 1, Backend: backends[n%len(backends)], Heat: heats[n/len(backends)], PerfMap: &compiled[n].regions, Hardware: hardware})
			}
			for seed := first; seed < first+count; seed++ {
				if int(seed%uint64(len(targets))) != i || failures.Load() >= maxFailures {
					continue
				}
				if testing.Verbose() {
					t.Log("seed", seed)
				}
				g := generate(pool, seed)
				code := g.code()
				if err := j.expect(g, code); err != nil {
					failures.Add(1)
					t.Errorf("seed %d: the interpreter fails: %v\n%s", seed, err, g.listing(code))
					continue
				}
				if seed%raceCheckEvery == 0 {
					if difference := j.difference(shuffled, g, code); difference != "" {
						failures.Add(1)
						t.Errorf("seed %d depends on the order of its waves: %s\n%s", seed, difference, g.listing(code))
						continue
					}
				}
				for b := range backends { // each at another heat
					heat := (int(seed%uint64(len(heats))) + b) % len(heats)
					if g.small { // it would not reach the highest
						heat %= len(heats) - 1
					}
					e := &compiled[heat*len(backends)+b]
					e.runs++
					if difference := j.difference(e, g, code); difference != "" {
						failures.Add(1)
						t.Errorf("seed %d, %s at heat %d: %s", seed, backends[b], e.options.Heat, difference)
						code, difference = j.shrink(e, g, difference)
						if o := e.options; os.Getenv("SOFTWAVE_DUMP") != "" {
							o.Dump = os.Getenv("SOFTWAVE_DUMP")
							_ = j.expect(g, code)
							j.difference(&contender{Engine: start(t, o)}, g, code)
						}
						t.Logf("SOFTWAVE_SEED=%d SOFTWAVE_PROGRAMS=1 shrinks to this, in %d groups of %d threads with data at %#x\n%s%s",
							seed, g.launch.groups, g.launch.threads, g.launch.address, g.listing(code), difference)
						break
					}
				}
			}
			for _, e := range compiled {
				if e.runs >= 20 && int(e.regions) < e.runs/2 {
					t.Errorf("%s at heat %d compiled only %d regions for %d programs", e.Backend(), e.options.Heat, e.regions, e.runs)
				}
			}
		})
	}
}
