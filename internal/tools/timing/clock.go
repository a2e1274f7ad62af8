package timing

import (
	"math"
	"sync"
	"sync/atomic"

	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/gpu"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
)

// card is one GPU's gpu.Timeline. Its time passes only while it works, and it does one thing after another, whatever their queues.
type card struct {
	*model.Model
	// ticks is the time so far. Each piece of work takes a whole number of them, so that equal work gives equal times.
	ticks atomic.Uint64

	mu    sync.Mutex // guards the rest
	space *vm.Space
	past  history
	paces map[uint64]pace // by the address of a kernel's descriptor
	// calibrated is the last result of Calibrate.
	calibrated uint64
	// copied is the last transfer, if nothing has come after it.
	copied *gpu.Transfer
}

// origin is what the counter says at first. Runtimes take a timestamp of zero for none.
const origin = gpu.ClockHz

// Now implements gpu.Timeline.
func (c *card) Now() uint64 { return origin + c.ticks.Load() }

// Calibrate implements gpu.Timeline. It lags, so that it has room to rise while the card is idle.
func (c *card) Calibrate() uint64 {
	const lag = gpu.ClockHz / 100
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calibrated = max(c.calibrated+1, c.Now()-lag)
	return c.calibrated
}

// Mark implements gpu.Timeline.
func (c *card) Mark() { c.idle(c.EventNs) }

func (c *card) idle(nanoseconds int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.spend(&Estimate{Seconds: float64(nanoseconds) / 1e9})
}

// spend puts some work on the timeline. The caller holds mu.
func (c *card) spend(e *Estimate) *Estimate {
	ticks := uint64(math.Round(e.Seconds * gpu.ClockHz))
	e.Start, c.copied = float64(c.ticks.Add(ticks)-ticks)/gpu.ClockHz, nil
	return e
}

// copy models a transfer. A runtime cuts a large copy into several, of which only the first has the cost of a start.
func (c *card) copy(t gpu.Transfer) *Estimate {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := &Estimate{Launch: float64(c.CopyNs) / 1e9, Bound: Host}
	if last := c.copied; last != nil && last.Queue == t.Queue && (t.Index == last.Index || t.Dst == last.Dst+last.Size || t.Src == last.Src+last.Size) {
		e.Launch = 0
	}
	// A copy engine is no faster within the device than it is across the link.
	e.Bytes[Host] = float64(t.Size)
	e.Busy[Host] = e.Bytes[Host] / (float64(c.HostGBps) * 1e9)
	if e.Seconds = e.Launch + e.Busy[Host]; e.Launch > e.Busy[Host] {
		e.Bound = Launch
	}
	c.historyOf(t.Space).add([]use{{extent: extent{t.Dst, t.Dst + t.Size, true}}}, 0, float64(t.Size))
	c.spend(e)
	c.copied = &t
	return e
}

// A kernel is simulated only once it has ended, so a wave that reads a clock is told a rougher time: its work so far, at the pace that
// the kernel had when it last ran.

// pace is the cycles that a wave takes for each unit of its work, and that a round of groups takes.
type pace struct {
	work, round float64
	groups      uint64 // of the grid that it was found for
}

// maxPaces bounds the kernels that are remembered.
const maxPaces = 4096

// remember keeps the pace of a kernel that has read a clock. The caller holds mu.
func (c *card) remember(r *run, o outcome) {
	if r.clock.latest.Load() == 0 {
		return
	}
	if len(c.paces) >= maxPaces {
		clear(c.paces)
	}
	c.paces[r.dispatch.Descriptor] = pace{o.pace, o.cycles / float64(ceilDiv(r.load, r.slots)), r.groups}
}

// waveClock is the time within a dispatch.
type waveClock struct {
	pace
	began uint64 // in ticks
	// latest is the furthest that any wave has read, in cycles. The dispatch takes at least so long.
	latest atomic.Uint64
}

func (w *waveClock) start(c *card, r *run) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if w.began, w.pace = c.Now(), c.paces[r.dispatch.Descriptor]; w.groups != r.groups {
		sharing := float64(min(r.load, r.slots)) * float64(r.waves) / float64(r.width*r.SIMDsPerCU)
		w.pace = pace{work: float64(r.slot) * max(1, sharing)}
	}
}

// reader is the readings of one wave.
type reader struct {
	readings     uint64
	work, cycles float64 // at the last
}

// A wave is waiting for the clock if it branches on what it reads, with no access to memory between, more than patience
// times in a row. Each reading then adds a part of the time so far.
const patience, hurry = 4096, 1.0 / 1024

// readsClock notes the work of a wave that is about to, and whether it branches on the result.
func (t *tracer) readsClock(number int, work uint64, decides bool) {
	if *t.state == nil {
		*t.state = new([maxWaves]reader)
	}
	r := &(*t.state).(*[maxWaves]reader)[number]
	r.cycles += (float64(work) - r.work) * t.clock.work
	if r.readings++; !decides || float64(work)-r.work >= float64(t.accessCycles()/t.slot) {
		r.readings = 0
	}
	if r.work = float64(work); r.readings > patience {
		r.cycles += r.cycles * hurry
	}
	t.reading = uint64(float64(t.index/(t.units*t.slots))*t.clock.round + r.cycles)
}

// maxWaves is the most that a group has.
const maxWaves = 32

// timekeeper is a tracer that is an engine.Timekeeper.
type timekeeper struct{ *tracer }

// Now implements engine.Timekeeper.
func (t timekeeper) Now(shader bool) uint64 {
	for latest := &t.clock.latest; ; {
		if old := latest.Load(); old > t.reading || latest.CompareAndSwap(old, t.reading+1) {
			break
		}
	}
	mhz := uint64(t.PeakEngineMHz())
	if shader {
		return t.clock.began*mhz/(gpu.ClockHz/1e6) + t.reading
	}
	return t.clock.began + t.reading*(gpu.ClockHz/1e6)/mhz
}
