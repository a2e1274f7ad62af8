// Package timing models how long a dispatch would take on the card. docs/profiling.md gives the method.
//
// A pass makes every wave sum a rough measure of its work (pass.go), and has a sample of the groups (plan.go) leave traces of their
// instructions and addresses (trace.go). The addresses are sorted into arrays, each with its chances of being in the shared caches
// (arrays.go, history.go). Then one compute unit is simulated as it runs those traces (unit.go, memory.go), with its share of what
// all units share, and the result is scaled to the whole grid (scale.go). A Timer does that for each dispatch, and keeps the clocks.
package timing

import "github.com/softwave-gpu/softwave/internal/gpu/model"

// Resource is something that can bound a kernel's speed.
type Resource int

// The resources. The last two are no hardware, so they have no peak.
const (
	Vector Resource = iota
	Matrix
	Scalar
	LDS
	L1
	L2
	L3
	DRAM
	Host
	Atomics
	Dispatcher
	Latency // waves wait, and too few others can run meanwhile
	Launch
	// Units counts those that have a peak.
	Units = Latency
)

func (r Resource) String() string {
	return [...]string{"vector", "matrix", "scalar", "lds", "l1", "l2", "l3", "dram", "host", "atomics", "dispatcher", "latency", "launch"}[r]
}

// Activity is what a wave spends its time on.
type Activity int

// The activities. A wait is charged to the access that it waits for.
const (
	Issuing Activity = iota
	WaitingForALU
	WaitingForMemory
	WaitingForScalarMemory
	WaitingForLDS
	WaitingAtBarrier
	Activities
)

func (a Activity) String() string {
	return [...]string{"issue", "alu", "memory", "scalar_memory", "lds", "barrier"}[a]
}

// Estimate is what the model says of a dispatch or a copy.
type Estimate struct {
	// Start is on the timeline of its GPU, which begins at zero and has no gaps for the host's own work.
	Start, Seconds float64
	// Launch is the part of Seconds in which no wave runs.
	Launch float64
	Bound  Resource
	// Busy is how long each unit would take for its part, alone and at its peak. Divided by Seconds, it is the unit's share of that peak.
	Busy [Units]float64
	// Bytes is what LDS, each cache and each memory serves.
	Bytes [Units]float64
	// Instructions divides the rest of Seconds among the instructions that the sample ran, by their addresses, as the waves' own time is divided.
	// It is nil unless the Timer is Detailed.
	Instructions map[uint64]*[Activities]float64
}

// Unmeasured is what is said of the times of a model that is not Measured.
func Unmeasured(m *model.Model) string {
	return "modelled with no measured data for " + m.Name + ", from that of other cards"
}
