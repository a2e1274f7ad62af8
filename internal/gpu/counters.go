package gpu

import (
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/softwave-gpu/softwave/internal/engine"
)

// This file has the registers of the performance counters, as aqlprofile and tinygrad program them.

// Meter is the tool that knows what waves do. It is asked nothing until a program starts counters or sampling.
type Meter interface {
	// Counter gives the name of an event of a block, which may be empty, and says whether it is modelled.
	Counter(block string, event int) (name string, modelled bool)
	// Count observes a dispatch. At its end, done is given the value of each modelled event of the block SQ, and why any of it is lost.
	Count(d *engine.Dispatch, done func(value func(event int) uint64, lost string)) *engine.Observation
	// Sample observes a dispatch, and has take called for about one in so many of its instructions.
	Sample(d *engine.Dispatch, every uint64, take func(Sample)) *engine.Observation
}

const (
	regInstance = 0xc200 // GRBM_GFX_INDEX, which chooses the copy of a block whose registers are read
	regMonitor  = 0xd808 // CP_PERFMON_CNTL

	// The registers that hold counts, and those that set counters up.
	countSpace, setupSpace, spaceSize = 0xd000, 0xd800, 0x800

	regSQCount    = 0xd1c0 // low and high for each counter
	regSQSelect   = 0xd9c0
	regSQControl  = 0xd9e0
	regSQMask     = 0xd9e1
	regSQControl2 = 0xd9e2
	sqCounters    = 16
)

// The states of CP_PERFMON_CNTL.
const monitorReset, monitorStart = 0, 1

// block is a part of the GPU that has counters.
type block struct {
	name, rdnaName string
	counts, setups span // from countSpace, and from setupSpace
}

// span is some registers.
type span struct{ first, count uint64 }

func (s span) has(offset uint64) bool { return offset-s.first < s.count }

var blocks = []block{
	{"CPC", "CPC", span{0x004, 2}, span{0x003, 1}},
	{"CPC", "CPC", span{0x006, 2}, span{0x009, 1}},
	{"CPF", "CPF", span{0x008, 4}, span{0x005, 3}},
	{"GRBM", "GRBM", span{0x040, 6}, span{0x040, 2}},
	{"SPI", "SPI", span{0x180, 12}, span{0x180, 10}},
	{"", "SQG", span{0x1e4, 16}, span{0x1d0, 8}},
	{"SX", "SX", span{0x240, 8}, span{0x240, 4}},
	{"GDS", "GDS", span{0x280, 8}, span{0x280, 4}},
	{"TA", "TA", span{0x2c0, 4}, span{0x2c0, 3}},
	{"TD", "TD", span{0x300, 4}, span{0x300, 3}},
	{"TCP", "TCP", span{0x340, 8}, span{0x340, 6}},
	{"TCC", "GL2C", span{0x380, 8}, span{0x380, 8}},
	{"TCA", "GL2A", span{0x390, 8}, span{0x390, 8}},
	{"", "GL1C", span{0x3a0, 8}, span{0x3a0, 8}},
	{"", "GCR", span{0x520, 4}, span{0x560, 4}},
	{"", "GL1A", span{0x5c0, 8}, span{0x5c0, 8}},
}

// counters is the state of a device's. Like the card's, they belong to no process.
type counters struct {
	device  *Device
	running atomic.Bool

	mu       sync.Mutex
	instance uint32
	setup    map[uint64]uint32
	totals   [sqCounters]uint64 // by the number of the register that selects
	resets   uint64
}

// set writes a register, and says whether it is one of the counters'.
func (c *counters) set(address uint64, v uint32) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case address == regInstance:
		c.instance = v
	case address == regMonitor:
		if c.running.Store(v&15 == monitorStart); v&15 == monitorReset {
			c.totals, c.resets = [sqCounters]uint64{}, c.resets+1
		}
	case address-setupSpace < spaceSize:
		if c.setup == nil {
			c.setup = map[uint64]uint32{}
		}
		c.setup[address] = v
	default:
		return address-countSpace < spaceSize && address-regSQCount >= 2*sqCounters // a block that is not modelled is being cleared
	}
	return true
}

func (c *counters) event(selector uint64) int { return int(c.setup[selector] & 0x3ff) }

// get reads a register on the first of some dies.
func (c *counters) get(address uint64, dies uint8) uint32 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if v, ok := c.setup[address]; ok {
		return v
	}
	if offset := address - regSQCount; offset < 2*sqCounters {
		selector := offset / 2
		if c.device.Model.Arch.Generation() >= 11 { // counters have 32 bits, and take two selectors each
			selector = offset &^ 1 % sqCounters
		}
		c.checkModelled("SQ", c.event(regSQSelect+selector))
		return uint32(c.share(c.totals[selector], bits.TrailingZeros8(dies)) >> (offset % 2 * 32))
	}
	if !c.nameBlock(address) {
		c.device.warn(fmt.Sprintf("a PM4 packet reads register %#x, which is not modelled; it reads as 0", address))
	}
	return 0
}

// nameBlock says which events have been chosen in the block that has a register of counts. It reports whether there are any.
func (c *counters) nameBlock(address uint64) (found bool) {
	for _, b := range blocks {
		if c.device.Model.Arch.Generation() >= 10 {
			b.name = b.rdnaName
		}
		if b.name == "" || !b.counts.has(address-countSpace) {
			continue
		}
		for _, selector := range slices.Sorted(maps.Keys(c.setup)) {
			if b.setups.has(selector - setupSpace) {
				c.checkModelled(b.name, c.event(selector))
				found = true
			}
		}
	}
	return found
}

func (c *counters) checkModelled(block string, event int) {
	name, modelled := "", false
	if meter := c.device.Meter; meter != nil {
		name, modelled = meter.Counter(block, event)
	}
	if modelled {
		return
	}
	counter := fmt.Sprintf("event %d of block %s", event, block)
	if name != "" {
		counter = name + " (" + counter + ")"
	}
	c.device.warn("the hardware counter for " + counter + " is not modelled, and reads as 0; docs/counters.md lists those that are")
}

// share is the part of a total that the chosen copy of the block SQ has counted. Waves are not placed on compute units, so
// the total is divided evenly: among the shader engines, and from gfx11 on among the work-group processors that each array has.
func (c *counters) share(total uint64, die int) uint64 {
	m := c.device.Model
	arrays, processors := 1, 1
	if m.Arch.Generation() >= 11 {
		arrays = min(m.ArraysPerEngine, 2)
		processors = max(m.ComputeUnits/2/(m.ShaderEngines*m.ArraysPerEngine), 1)
	}
	// A field whose writes are broadcast reads from the first copy.
	field := func(shift, broadcast int) int {
		return int(c.instance >> shift & 0xff * (^c.instance >> broadcast & 1))
	}
	engines, engine, array, processor := m.ShaderEngines/m.Dies, field(16, 31), field(8, 29), field(0, 30)>>2
	if engine >= engines || array >= arrays || processor >= processors {
		return 0
	}
	copies := uint64(m.Dies * engines * arrays * processors)
	index := uint64(((processor*arrays+array)*engines+engine)*m.Dies + die)
	return (total + copies - 1 - index) / copies
}

// observe gives what counts a dispatch, or nil if the counters leave it out. enabled is its queue's COMPUTE_PERFCOUNT_ENABLE.
func (c *counters) observe(d *engine.Dispatch, enabled bool) *engine.Observation {
	const computeShaders, force = 1 << 6, 1 << 0
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.setup[regSQControl]&computeShaders == 0 || !enabled && c.setup[regSQControl2]&force == 0 {
		return nil
	}
	if mask, set := c.setup[regSQMask]; set && mask != ^uint32(0) {
		c.device.warn("SQ_PERFCOUNTER_MASK leaves out some compute units, which is not modelled; the counters count all waves")
	}
	resets := c.resets
	return c.device.Meter.Count(d, func(value func(event int) uint64, lost string) {
		if lost != "" {
			c.device.warn("the hardware counters lack a part of a kernel that " + lost)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.resets != resets || !c.running.Load() {
			c.device.warn("the hardware counters were stopped or reset while a kernel ran, and lack all of that kernel")
			return
		}
		for i := range c.totals {
			c.totals[i] += value(c.event(regSQSelect + uint64(i)))
		}
	})
}

// observations gives what a dispatch needs for the counters and the sampling that its program has started.
func (q *Queue) observations(d *engine.Dispatch) (all []*engine.Observation) {
	if q.Device.Meter == nil {
		return nil
	}
	if c := &q.Device.counters; c.running.Load() {
		if o := c.observe(d, q.counted.Load()); o != nil {
			all = append(all, o)
		}
	}
	if s := q.sampler.Load(); s != nil {
		all = append(all, s.observe(q, d))
	}
	return all
}
