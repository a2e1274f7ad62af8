package meter

import (
	"math"
	"math/rand/v2"

	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
	"github.com/softwave-gpu/softwave/internal/gpu"
)

// Sample implements gpu.Meter. Each instruction that a wave runs has the same chance, so no loop can keep step with the samples.
func (m *Meter) Sample(_ *engine.Dispatch, every uint64, take func(gpu.Sample)) *engine.Observation {
	return &engine.Observation{Pass: samplingPass{}, Watch: func(lanes int) engine.Watcher {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.seeds++
		s := &sampler{take: take, lanes: wave.AllLanes(lanes), rate: -math.Log1p(-1 / float64(every)), random: rand.New(rand.NewPCG(m.seeds, 0))}
		s.skip = s.gap()
		return s
	}}
}

// samplingPass has each block call its thread's sampler.
type samplingPass struct{}

// RewriteHot implements engine.HotPass.
func (p samplingPass) RewriteHot(code *engine.Block) bool {
	p.Rewrite(code)
	return true
}

// Rewrite implements engine.Pass.
func (samplingPass) Rewrite(code *engine.Block) {
	addresses := make([]uint64, len(code.Instructions))
	for i := range addresses {
		addresses[i] = code.Instructions[i].PC
	}
	b := code.Reopen()
	b.Probe(engine.Probe(func(call engine.Call) { call.Watcher().(*sampler).pass(addresses, call) }),
		b.Int(1), 0, true, b.Pack(b.GetScalar(wave.Exec), b.GetScalar(wave.Exec+1)))
	for _, v := range code.Values {
		b.Keep(v)
	}
	b.Finish(code.Block)
}

// sampler follows the instructions of one host thread.
type sampler struct {
	take   func(gpu.Sample)
	lanes  uint64
	rate   float64
	random *rand.Rand
	skip   uint64 // instructions before the next sample
	group  [3]uint32
}

// gap draws from a geometric distribution.
func (s *sampler) gap() uint64 { return uint64(s.random.ExpFloat64() / s.rate) }

// pass is told of a block that a wave is about to run.
func (s *sampler) pass(addresses []uint64, call engine.Call) {
	for ; s.skip < uint64(len(addresses)); s.skip += 1 + s.gap() {
		s.take(gpu.Sample{PC: addresses[s.skip], Exec: call.Uniform(1) & s.lanes, Group: s.group, Wave: call.Wave()})
	}
	s.skip -= uint64(len(addresses))
}

// Turn implements engine.Watcher.
func (s *sampler) Turn(g *engine.Group) { s.group = g.ID }

// Finished implements engine.Watcher.
func (*sampler) Finished(*engine.Group) {}

// Leave implements engine.Watcher.
func (*sampler) Leave() {}
