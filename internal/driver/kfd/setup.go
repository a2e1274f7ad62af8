package kfd

import (
	"fmt"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/driver/abi"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/gpu"
)

// The addresses that a process may map. With this limit the runtime takes them from mmap.
const (
	VMBase  = 1 << 16
	VMLimit = 1<<47 - 1
)

// AddrConfig is the GB_ADDR_CONFIG register, from which the runtime works out
// how images are tiled: four pipes, interleaved every 256 bytes.
const AddrConfig = 0x2

func (p *Process) version(args *abi.Version) error {
	*args = abi.Version{Major: abi.KFDMajor, Minor: abi.KFDMinor}
	return nil
}

func (p *Process) clockCounters(args *abi.ClockCounters) error {
	var raw unix.Timespec
	err := unix.ClockGettime(unix.CLOCK_MONOTONIC_RAW, &raw)
	// Runtimes convert timestamps by a line through two of these readings. Its slope is exact, so a duration is too.
	ticks := gpu.Clock()
	if d, err := p.driver.device(args.GPU); err == nil { // the CPU's node has no ID
		ticks = d.Timeline.Calibrate()
	}
	args.GPUClock, args.CPUClock, args.SystemClock, args.SystemHz = ticks, uint64(raw.Nano()), systemEpoch()+ticks*(1e9/gpu.ClockHz), 1e9
	return err
}

// systemEpoch is the nanoseconds after boot at which the GPUs' counter was zero.
var systemEpoch = sync.OnceValue(func() uint64 {
	var boot unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &boot) // Linux has had this clock since before seccomp's notifications
	return uint64(boot.Nano()) - gpu.Clock()*(1e9/gpu.ClockHz)
})

// acceptPolicy takes settings that change nothing here: memory is always coherent.
func (p *Process) acceptPolicy(args *abi.Policy) error {
	_, err := p.acquiredDevice(args.GPU, unix.ESRCH)
	return err
}

// trapHandler has the addresses of a handler, and of the memory that it is given. It is never run: softwave does what the HSA runtime's would.
type trapHandler struct{ code, memory uint64 }

func (p *Process) setTrapHandler(args *abi.Policy) error {
	d, err := p.acquiredDevice(args.GPU, unix.ESRCH)
	if err == nil {
		p.trapHandlers.Store(d, trapHandler{args.Addresses[0], args.Addresses[1]})
	}
	return err
}

func (p *Process) trapHandler(d *gpu.Device) trapHandler {
	stored, _ := p.trapHandlers.Load(d)
	handler, _ := stored.(trapHandler)
	return handler
}

// trapped hears that a wave would have entered a trap handler. The HSA runtime makes no PM4 queue, so a handler for one is the program's own.
func (p *Process) trapped(q *gpu.Queue) {
	if code := p.trapHandler(q.Device).code; code != 0 && q.Ring.PM4 {
		p.warnOnce(fmt.Sprintf("a wave has trapped, and softwave does not run the program's trap handler at %#x; the wave stops, as it would under the HSA runtime's", code))
	}
}

func (p *Process) tileConfig(args *abi.TileConfig) error {
	_, err := p.driver.device(args.GPU)
	args.NumTiles, args.NumMacroTiles, args.AddrConfig, args.Banks, args.Ranks = 0, 0, AddrConfig, 0, 0
	return err
}

func aperturesOf(d *gpu.Device) abi.Apertures {
	return abi.Apertures{
		LDSBase: engine.SharedAperture, LDSLimit: engine.SharedAperture + 1<<32 - 1,
		ScratchBase: engine.PrivateAperture, ScratchLimit: engine.PrivateAperture + 1<<32 - 1,
		VMBase: VMBase, VMLimit: VMLimit, GPU: d.ID(),
	}
}

func (p *Process) apertures(c *Ioctl, args *abi.GetApertures) error {
	devices := p.driver.Devices
	if args.Count == 0 {
		args.Count = uint32(len(devices))
		return nil
	}
	args.Count = min(args.Count, uint32(len(devices)))
	var all []abi.Apertures
	for _, d := range devices[:args.Count] {
		all = append(all, aperturesOf(d))
	}
	return c.Write(args.Apertures, abi.Encode(all))
}

func (p *Process) setScratch(_ *Ioctl, args *abi.GPUValue) error {
	d, err := p.acquiredDevice(args.GPU, unix.ENODEV)
	if err == nil {
		p.scratch[d] = args.Value << 16
	}
	return err
}
