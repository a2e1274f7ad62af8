package sysfs

import (
	"bytes"
	"encoding/binary"

	"github.com/softwave-gpu/softwave/internal/gpu"
)

// Offsets in struct gpu_metrics_v1_3.
const (
	metricsSize           = 120
	metricsEdge           = 4
	metricsHotspot        = 6
	metricsMemory         = 8
	metricsActivity       = 16
	metricsPower          = 22
	metricsTime           = 32
	metricsAverageEngine  = 40
	metricsAverageMemory  = 44
	metricsEngineClock    = 54
	metricsMemoryClock    = 58
	metricsThrottleStatus = 68
)

// metrics is the gpu_metrics file. A field of all ones is one that the device does not have.
func metrics(d *gpu.Device) []byte {
	le, m := binary.LittleEndian, d.Model
	table := bytes.Repeat([]byte{0xff}, metricsSize)
	copy(table, []byte{metricsSize, 0, 1, 3})
	for offset, value := range map[int]int{
		metricsEdge: m.TemperatureCelsius, metricsHotspot: m.TemperatureCelsius, metricsMemory: m.TemperatureCelsius,
		metricsActivity: d.Utilisation(), metricsPower: m.PowerWatts,
		metricsAverageEngine: d.EngineClock.MHz(), metricsEngineClock: d.EngineClock.MHz(),
		metricsAverageMemory: d.MemoryClock.MHz(), metricsMemoryClock: d.MemoryClock.MHz(),
	} {
		le.PutUint16(table[offset:], uint16(value))
	}
	le.PutUint64(table[metricsTime:], gpu.Clock()*(1e9/gpu.ClockHz))
	le.PutUint32(table[metricsThrottleStatus:], 0)
	return table
}
