package sysfs

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/driver/abi"
	"github.com/softwave-gpu/softwave/internal/gpu"
)

// This file makes gpu_metrics, in two of the layouts of Linux's kgd_pp_interface.h. A field of all ones is one that the device does not have.

type metricsHeader struct {
	Size            uint16
	Format, Content uint8
}

// metrics13 is struct gpu_metrics_v1_3.
type metrics13 struct {
	metricsHeader
	Edge, Hotspot, Memory uint16
	Regulators            [3]uint16
	Activity              [3]uint16 // of the shaders, the memory and the video engines
	Power                 uint16
	Energy, Time          uint64
	AverageMHz, MHz       [7]uint16 // of the shaders, the SoC, the memory and the video engines
	ThrottleStatus        uint32
	Fan                   uint16
	PCIeLanes, PCIeRate   uint16
	Rest                  [42]byte
}

// metrics17 is struct gpu_metrics_v1_7, which the MI300 and later cards give.
type metrics17 struct {
	metricsHeader
	Hotspot, Memory, Regulator uint16
	Power                      uint16
	Activity                   [2]uint16
	MemoryGBps, Energy, Time   uint64
	Samples                    uint32
	Throttled                  [5]uint32 // in so many of those, for each reason
	LockedClocks               uint32
	PCIeLanes, PCIeRate        uint16
	XGMILanes, XGMIGbps        uint16
	ActivitySums               [2]uint32
	Padding                    uint32
	PCIeTraffic                [2]uint64
	PCIeRecoveries             uint64
	PCIeReplays                [2]uint64
	PCIeNAKs                   [2]uint32
	XGMITraffic                [2][xgmiPorts]uint64
	XGMIUp                     [xgmiPorts]uint16
	Gap                        uint64
	FirmwareTime               uint64
	EngineMHz                  [8]uint16 // of each die
	OtherMHz                   [12]uint16
	MemoryMHz, Partitions      uint16
	Alignment                  uint32
	Partition                  [8]struct {
		Activity [8]uint32 // of each die
		Rest     [200]byte
	}
	FarRecoveries, End uint32
}

// absent fills a table with ones, and gives its header.
func absent(table any, content uint8) metricsHeader {
	size := binary.Size(table)
	abi.Decode(bytes.Repeat([]byte{0xff}, size), table)
	return metricsHeader{uint16(size), 1, content}
}

func (t *Tree) metrics(d *gpu.Device) []byte {
	m, now := d.Model, gpu.Clock()*(1e9/gpu.ClockHz)
	heat, power, busy := uint16(m.TemperatureCelsius), uint16(m.PowerWatts), uint16(d.Utilisation())
	engine, memory := uint16(d.EngineClock.MHz()), uint16(d.MemoryClock.MHz())
	lanes, rate := uint16(m.PCIeLanes), uint16(pcieRate(m.PCIeGeneration))
	if !slices.Contains([]isa.Arch{isa.GFX942, isa.GFX950, isa.GFX1250}, m.Arch) {
		var x metrics13
		header := absent(&x, 3)
		x.metricsHeader, x.Time, x.ThrottleStatus, x.PCIeLanes, x.PCIeRate = header, now, 0, lanes, rate
		x.Edge, x.Hotspot, x.Memory, x.Activity[0], x.Power = heat, heat, heat, busy, power
		x.AverageMHz[0], x.MHz[0], x.AverageMHz[2], x.MHz[2] = engine, engine, memory, memory
		return abi.Encode(x)
	}
	var x metrics17
	header := absent(&x, 7)
	x.metricsHeader, x.Time, x.FirmwareTime, x.Samples, x.Throttled = header, now, now/10, uint32(now/1e6), [5]uint32{}
	x.Hotspot, x.Memory, x.Activity[0], x.Power, x.MemoryMHz, x.MemoryGBps = heat, heat, busy, power, memory, uint64(m.MemoryGBps)
	x.PCIeLanes, x.PCIeRate, x.PCIeRecoveries, x.PCIeReplays, x.PCIeNAKs, x.FarRecoveries = lanes, rate, 0, [2]uint64{}, [2]uint32{}, 0
	x.Partitions = 1
	for die := range m.Dies {
		x.EngineMHz[die], x.Partition[0].Activity[die] = engine, uint32(busy)
	}
	for _, peer := range t.xgmiPeers(d) {
		x.XGMILanes, x.XGMIGbps, x.XGMIUp[xgmiPort(d, peer)] = 16, 32, 1 // as on an MI300X
	}
	return abi.Encode(x)
}
