// Package gpu is the part of a GPU that takes commands: it reads AQL, PM4 and SDMA
// queues from a process's memory, hands dispatches to package compute, and
// completes signals.
package gpu

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
)

// ClockHz is the rate of the counter behind timestamps and wall_clock64.
const ClockHz = 100_000_000

// The firmware versions of the command processor and the copy engine. They are new enough that the runtimes
// apply no workarounds, and that RCCL starts: it wants 177 on gfx942, from which scratch can be reclaimed.
// A runtime never has any to reclaim here, since no queue asks it for scratch.
const (
	ComputeFirmware = 500
	CopyFirmware    = 430
)

var epoch = time.Now().Add(-time.Second)

func now() time.Duration { return time.Since(epoch) }

// Clock reads the GPUs' constant-rate counter.
func Clock() uint64 { return uint64(now() / (time.Second / ClockHz)) }

// Timeline is the clock behind a GPU's timestamps. Any goroutine may use it.
type Timeline interface {
	// Now counts at ClockHz.
	Now() uint64
	// Calibrate is the counter as a runtime reads it, to convert timestamps. It rises at each call, and no later timestamp is below it.
	Calibrate() uint64
	// Mark is told of each packet that completes a signal and runs no kernel, such as that of an event.
	Mark()
}

// hostTime is the Timeline of the time that really passes.
type hostTime struct{}

func (hostTime) Now() uint64       { return Clock() }
func (hostTime) Calibrate() uint64 { return Clock() }
func (hostTime) Mark()             {}

// Device is one GPU.
type Device struct {
	Index int
	Model *model.Model
	// MemoryUsed is the bytes of device memory allocated, by all processes.
	MemoryUsed atomic.Int64

	EngineClock, MemoryClock ClockDomain
	// Transfers, if set, is told what the copy engines do.
	Transfers TransferObserver
	// Timeline gives the timestamps of the device's work.
	Timeline Timeline
	// Serial makes each AQL packet wait for those before it, as if it had the barrier bit.
	Serial bool
	// Meter, if set, gives the values of counters and the samples of program counters.
	Meter Meter
	// Warn, if set, is told once of each thing that a program asks for and that is not modelled.
	Warn func(message string)

	compute  engine.Device
	engine   *engine.Engine
	poller   *Poller
	load     load
	counters counters
	warned   sync.Map // the messages
}

// NewDevices makes n GPUs that share an engine and a poller.
func NewDevices(m *model.Model, n int, eng *engine.Engine, poller *Poller) []*Device {
	devices := make([]*Device, n)
	for i := range devices {
		devices[i] = &Device{Index: i, Model: m, engine: eng, poller: poller, Timeline: hostTime{},
			EngineClock: ClockDomain{Levels: m.EngineMHz}, MemoryClock: ClockDomain{Levels: m.MemoryMHz},
			compute: engine.Device{Arch: m.Arch, Chip: m.Chip(), LDSSize: uint32(m.LDSPerGroup), Clock: Clock, Resident: m.Resident, Shares: m.Shares, Index: i, HasPeers: n > 1}}
		devices[i].counters.device = devices[i]
	}
	return devices
}

func (d *Device) warn(message string) {
	if _, again := d.warned.LoadOrStore(message, true); !again && d.Warn != nil {
		d.Warn(message)
	}
}

// ID is the number by which the driver's interface knows the device.
func (d *Device) ID() uint32 { return 0x5100 + uint32(d.Index) }

// Bus is the device's PCI bus number.
func (d *Device) Bus() int { return 0xe1 + d.Index }

// PCIAddress is the device's domain, bus, slot and function.
func (d *Device) PCIAddress() string { return fmt.Sprintf("0000:%02x:00.0", d.Bus()) }

// UniqueID stands for a serial number: "softwav" and the device's index.
func (d *Device) UniqueID() uint64 { return 0x736f667477617600 + uint64(d.Index) }

// Utilisation is the percentage of about the last second in which a kernel was running.
func (d *Device) Utilisation() int { return d.load.percent() }

const (
	loadSlot  = 100 * time.Millisecond
	loadSlots = 10
)

// load measures busy time, in slots.
type load struct {
	mu      sync.Mutex
	running int
	counted time.Duration // the time up to which slots is filled in
	slots   [loadSlots]time.Duration
}

func (l *load) change(delta int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.advance()
	l.running += delta
}

func (l *load) advance() {
	t := now()
	l.counted = max(l.counted, (t/loadSlot-loadSlots)*loadSlot)
	for l.counted < t {
		slot := &l.slots[l.counted/loadSlot%loadSlots]
		if l.counted%loadSlot == 0 {
			*slot = 0
		}
		step := min(t-l.counted, loadSlot-l.counted%loadSlot)
		if l.running > 0 {
			*slot += step
		}
		l.counted += step
	}
}

func (l *load) percent() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.advance()
	var busy time.Duration
	for _, s := range l.slots {
		busy += s
	}
	return int(min(100, 100*busy/((loadSlots-1)*loadSlot+l.counted%loadSlot)))
}
