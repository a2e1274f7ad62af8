package drm

import (
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/driver/abi"
	"github.com/softwave-gpu/softwave/internal/driver/kfd"
	"github.com/softwave-gpu/softwave/internal/gpu"
)

const maxAnswer = 4096

// chips gives the family and external revision by which libraries tell chips apart.
var chips = map[isa.Arch]struct{ family, revision uint32 }{
	isa.GFX900: {141, 0x01}, isa.GFX906: {141, 0x28}, isa.GFX908: {141, 0x32}, isa.GFX90A: {141, 0x3c},
	isa.GFX942: {141, 0x46}, isa.GFX950: {141, 0x46}, isa.GFX1010: {143, 0x01}, isa.GFX1030: {143, 0x28},
	isa.GFX1100: {145, 0x01}, isa.GFX1150: {150, 0x01}, isa.GFX1200: {152, 0x40}, isa.GFX1250: {152, 0x50},
}

func (n Node) info(c *kfd.Ioctl, args *abi.Info) error {
	answer := n.query(args)
	if answer == nil {
		return kfd.Unsupported(fmt.Sprintf("query %#x", args.Query))
	}
	if args.Size == 0 || args.Result == 0 {
		return unix.EINVAL
	}
	data := abi.Encode(answer)
	if args.Query == abi.InfoDevice { // the fields of later versions are zero
		data = append(data, make([]byte, 448-len(data))...)
	}
	return c.Write(args.Result, data[:min(len(data), int(args.Size))])
}

func (n Node) query(args *abi.Info) any {
	m, host := n.Device.Model, n.Driver.HostMemory
	used, systemUsed := uint64(n.Device.MemoryUsed.Load()), uint64(n.Driver.SystemUsed.Load())
	switch args.Query {
	case abi.InfoAccelWorking:
		return uint32(1)
	case abi.InfoEngineCount: // of those that take commands through the render node
		return uint32(0)
	case abi.InfoTimestamp:
		return gpu.Clock()
	case abi.InfoFirmware:
		const compute, copyEngine = 0x08, 0x0b
		if version, ok := map[uint32]uint32{compute: gpu.ComputeFirmware, copyEngine: gpu.CopyFirmware}[args.Operands[0]]; ok {
			return []uint32{version, 0} // the second word is a level of features
		}
	case abi.InfoVRAMUsage, abi.InfoVisibleUsage:
		return used
	case abi.InfoGTTUsage:
		return systemUsed
	case abi.InfoVRAMGTT:
		return []uint64{m.MemoryBytes(), m.MemoryBytes(), host}
	case abi.InfoMemory:
		device := abi.Heap{Total: m.MemoryBytes(), Usable: m.MemoryBytes(), Used: used, MaxAllocation: n.Driver.Available(n.Device)}
		return []abi.Heap{device, device, {Total: host, Usable: host, Used: systemUsed, MaxAllocation: host}}
	case abi.InfoRegister:
		const addrConfig = 0x263e
		if args.Operands[0] == addrConfig && args.Operands[1] <= maxAnswer/4 {
			return slices.Repeat([]uint32{kfd.AddrConfig}, int(args.Operands[1]))
		}
	case abi.InfoDevice:
		return n.deviceInfo()
	case abi.InfoVBIOS:
		const details = 3
		if args.Operands[0] == details {
			var v abi.VBIOS
			copy(v.Name[:], m.Name)
			copy(v.PartNumber[:], "softwave")
			return &v
		}
	case abi.InfoSensor:
		return n.sensor(args.Operands[0])
	}
	return nil
}

func (n Node) sensor(kind uint32) any {
	m := n.Device.Model
	values := map[uint32]int{
		1: n.Device.EngineClock.MHz(), 2: n.Device.MemoryClock.MHz(),
		3: 1000 * m.TemperatureCelsius, 4: n.Device.Utilisation(), 5: m.PowerWatts,
	}
	if v, ok := values[kind]; ok {
		return uint32(v)
	}
	return nil
}

func (n Node) deviceInfo() *abi.DeviceInfo {
	const hbm, gddr6, fusion = 6, 9, 1
	m := n.Device.Model
	info := &abi.DeviceInfo{
		DeviceID: uint32(m.DeviceID), Family: chips[m.Arch].family, ExternalRevision: chips[m.Arch].revision,
		ShaderEngines: uint32(m.ShaderEngines / m.Dies), ArraysPerEngine: uint32(m.ArraysPerEngine), ComputeUnits: uint32(m.ComputeUnits),
		CounterKHz: gpu.ClockHz / 1000, MaxEngineKHz: 1000 * uint64(m.PeakEngineMHz()), MaxMemoryKHz: 1000 * uint64(m.PeakMemoryMHz()),
		VMBase: kfd.VMBase, VMLimit: kfd.VMLimit + 1, VMAlignment: abi.PageSize, FragmentSize: 2 << 20, GARTPageSize: abi.PageSize,
		VRAMType: gddr6, VRAMBits: uint32(m.MemoryBusBits),
	}
	// Units are dealt out to a die's arrays in turn, from gfx10 on in pairs. Engines beyond the fourth have the later columns.
	engines, together := m.ShaderEngines/m.Dies, min(m.Arch.Generation()-8, 2)
	for i := range m.ComputeUnits / m.Dies / together {
		engine, array, place := i%engines, i/engines%m.ArraysPerEngine, i/engines/m.ArraysPerEngine
		if column := array + engine/4*m.ArraysPerEngine; column < 4 {
			info.CUBitmap[engine%4*4+column] |= (1<<together - 1) << (place * together)
		}
	}
	if m.Integrated {
		info.Flags = fusion
	}
	if m.MemoryBusBits >= 1024 {
		info.VRAMType = hbm
	}
	return info
}
