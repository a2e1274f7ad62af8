package model

import (
	"cmp"
	"reflect"
)

// Timing is the parameters of the timing model. docs/models.md explains each, and gives its source.
// Latencies are in cycles of the shader clock, from an instruction's issue to the end of the wait for it.
type Timing struct {
	// Measured says that the parameters come from measurements of this card.
	Measured bool `toml:"timing_measured" json:"timing_measured"`

	L1Latency     int `toml:"l1_latency" json:"l1_latency"`
	L2Latency     int `toml:"l2_latency" json:"l2_latency"`
	L3Latency     int `toml:"l3_latency" json:"l3_latency"`
	MemoryLatency int `toml:"memory_latency" json:"memory_latency"`
	HostLatency   int `toml:"host_latency" json:"host_latency"`
	StoreLatency  int `toml:"store_latency" json:"store_latency"`
	ScalarLatency int `toml:"scalar_latency" json:"scalar_latency"`
	LDSLatency    int `toml:"lds_latency" json:"lds_latency"`
	ALULatency    int `toml:"alu_latency" json:"alu_latency"`

	// The bytes that a compute unit gets in a cycle, when all are asking.
	L1BytesPerCycle int `toml:"l1_bytes_per_cycle" json:"l1_bytes_per_cycle"`
	L2BytesPerCycle int `toml:"l2_bytes_per_cycle" json:"l2_bytes_per_cycle"`
	L1Sets          int `toml:"l1_sets" json:"l1_sets"`
	// L2Percent is the part of the L2 that an array can fill if the dies divide each of its rows among them.
	L2Percent int `toml:"l2_percent" json:"l2_percent"`
	L3GBps    int `toml:"l3_gb_per_s" json:"l3_gb_per_s"`
	// WriteBackGBps is the pace at which the dies' L2 caches give up lines that they have both read and written.
	WriteBackGBps int `toml:"write_back_gb_per_s" json:"write_back_gb_per_s"`
	// MemoryPercent is the part of MemoryGBps that a stream reaches.
	MemoryPercent int `toml:"memory_percent" json:"memory_percent"`
	HostGBps      int `toml:"host_gb_per_s" json:"host_gb_per_s"`

	// ALUPercent is the part of their peak that the vector and matrix units keep up when many waves want them.
	ALUPercent    int `toml:"alu_percent" json:"alu_percent"`
	BranchCycles  int `toml:"branch_cycles" json:"branch_cycles"`
	MaskCycles    int `toml:"mask_cycles" json:"mask_cycles"`
	BarrierCycles int `toml:"barrier_cycles" json:"barrier_cycles"`
	AtomicCycles  int `toml:"atomic_cycles" json:"atomic_cycles"`
	StartCycles   int `toml:"start_cycles" json:"start_cycles"`

	GroupsPerUnit        int `toml:"groups_per_cu" json:"groups_per_cu"`
	GroupsPerMicrosecond int `toml:"groups_per_us" json:"groups_per_us"`
	WavesPerMicrosecond  int `toml:"waves_per_us" json:"waves_per_us"`

	LaunchNs   int `toml:"launch_ns" json:"launch_ns"`
	IntervalNs int `toml:"launch_interval_ns" json:"launch_interval_ns"`
	EventNs    int `toml:"event_ns" json:"event_ns"`
	WaitNs     int `toml:"wait_ns" json:"wait_ns"`
	UploadNs   int `toml:"upload_ns" json:"upload_ns"`
	CopyNs     int `toml:"copy_ns" json:"copy_ns"`
}

// limits lets each of the numbers be any above zero that a card could have.
func (t *Timing) limits() (all []limit) {
	most := map[string]int{"memory_percent": 100, "l2_percent": 100, "alu_percent": 100, "l1_sets": 64}
	for field, value := range reflect.ValueOf(*t).Fields() {
		if value.CanInt() {
			key := field.Tag.Get("toml")
			all = append(all, limit{key, int(value.Int()), 1, cmp.Or(most[key], 1_000_000)})
		}
	}
	return all
}
