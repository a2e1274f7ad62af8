package engine

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// job is a dispatch that is under way.
type job struct {
	*Dispatch
	ctx      context.Context
	kernel   amdhsa.Descriptor
	program  *program
	key      programKey
	lanes    int
	userData [amdhsa.MaxUserSGPRs]uint32 // the SGPRs that every wave starts with

	tools  // whose memory is the Space, unless a tool has given another
	sample sample

	counts       [3]uint32 // groups in each dimension
	groups       uint64
	together     uint64 // how many make a cluster; 1 if there are none
	barriers     int    // how many named ones a group has
	resident     uint64 // how many the GPU holds at once
	spareWord    int    // the first of a wave's that are compiled code's
	waveWords    int
	sharedBytes  int
	privateBytes int // a wave

	began   time.Time
	helpers sync.WaitGroup
	failed  atomic.Bool
	mu      sync.Mutex // guards the next two
	err     error
	stopped Stopped

	_            [64]byte      // keep what threads write apart from what they read
	done         atomic.Uint64 // groups, as of each worker's last safepoint
	claimed      atomic.Uint64
	gridArrivals *atomic.Uint32
}

const (
	maxPrivateSize = 1 << 21 // bytes a thread
	// LDS and scratch are allocated in units. These are the smallest of any target.
	sharedUnit  = 512
	privateUnit = 16
)

func roundUp(n, unit uint32) int {
	return int((uint64(n) + uint64(unit) - 1) / uint64(unit) * uint64(unit))
}

// groupWaves is how many waves a whole group has.
func (j *job) groupWaves() int { return (j.GroupThreads() + j.lanes - 1) / j.lanes }

func (d *Dispatch) check() error {
	threads := d.GroupThreads()
	switch {
	case threads == 0 || threads > amdhsa.MaxGroupThreads:
		return &Invalid{fmt.Sprintf("a group of %d threads; it must have from 1 to %d", threads, amdhsa.MaxGroupThreads)}
	case d.GroupSize > d.Device.LDSSize:
		return &Invalid{fmt.Sprintf("%d bytes of LDS a group; the device has %d", d.GroupSize, d.Device.LDSSize)}
	case d.PrivateSize > maxPrivateSize:
		return &Invalid{fmt.Sprintf("%d bytes of scratch a thread; the limit is %d", d.PrivateSize, maxPrivateSize)}
	case float64(d.Grid[0])*float64(d.Grid[1])*float64(d.Grid[2]) >= 1<<62:
		return &Invalid{"a grid of 2^62 threads or more"}
	case d.Cluster == amdhsa.Cluster{}:
	case !d.Device.Arch.Has(isa.Clusters):
		return &Invalid{fmt.Sprintf("clusters, which %v does not have", d.Device.Arch)}
	default:
		if err := d.Cluster.Check(d.Grid, d.Block); err != nil {
			return &Invalid{err.Error()}
		}
	}
	return nil
}

func (e *Engine) newJob(ctx context.Context, d *Dispatch, t tools) (*job, error) {
	if err := d.check(); err != nil {
		return nil, err
	}
	if t.memory == nil {
		t.memory = d.Space
	}
	j := &job{Dispatch: d, ctx: ctx, tools: t, groups: 1, gridArrivals: new(atomic.Uint32)}
	arch := d.Device.Arch
	if err := j.readDescriptor(); err != nil {
		return nil, err
	}
	entry, err := j.fillUserData()
	if err != nil {
		return nil, err
	}
	j.lanes = j.kernel.Lanes(arch)
	for i, threads := range d.Grid {
		j.counts[i] = uint32(roundUp(threads, uint32(d.Block[i])) / int(d.Block[i]))
		j.groups *= uint64(j.counts[i])
	}
	key := programKey{entry: entry, target: isa.Target{Arch: arch, Lanes: j.lanes}, scalars: j.kernel.ScalarRegisters(arch), sramecc: d.Device.Chip.SRAMECC}
	key.registers, key.accumulators = j.kernel.VectorRegisters(arch)
	j.waveWords = int(wave.VectorWord(key.registers, j.lanes))
	key.tools, key.alone = j.instrument(), d.GroupThreads() <= j.lanes
	j.spareWord, j.resident = j.waveWords, j.groups
	if limit := d.Device.Resident; limit != nil {
		j.resident = limit(&j.kernel, d.GroupThreads(), int(d.GroupSize))
		if units := uint64(d.Device.Chip.Units); d.Units != 0 && uint64(d.Units) < units {
			j.resident = (j.resident*uint64(d.Units) + units - 1) / units
		}
	}
	j.together, j.barriers = uint64(max(d.Cluster.Groups(), 1)), j.kernel.Barriers(arch)
	if j.together > max(j.resident, 1) {
		return nil, &Invalid{fmt.Sprintf("a cluster of %d groups; the GPU holds only %d of this kernel's at once", j.together, j.resident)}
	}
	key.spareWord, j.waveWords = uint32(j.waveWords), j.waveWords+wave.SpareWords(uint32(j.waveWords), j.lanes)
	key.layout = j.layout()
	j.sharedBytes = roundUp(d.GroupSize, sharedUnit)
	if j.kernel.Has(amdhsa.WantsScratch) {
		j.privateBytes = roundUp(max(d.PrivateSize, min(j.kernel.Get(amdhsa.PrivateSize), maxPrivateSize)), privateUnit) * j.lanes
	}
	j.key, j.program = key, e.programs(t.memory).acquire(e, t.memory, key, t.scheduler)
	return j, nil
}

// claim takes some groups, in whole clusters, and fewer as the end nears so that threads finish together.
func (j *job) claim(threads int) (first, end uint64) {
	left := j.groups - min(j.claimed.Load(), j.groups)
	n := max(min(left/uint64(8*threads), j.resident/uint64(threads), 256)/j.together, 1) * j.together
	end = j.claimed.Add(n)
	return min(end-n, j.groups), min(end, j.groups)
}

// global is the memory that the job's waves may use.
func (j *job) global() vm.Memory {
	if j.Device.HasPeers {
		return vm.ForGPU{Memory: j.memory, Space: j.Space, GPU: j.Device.Index}
	}
	return j.memory
}

// fail ends the job with its first error.
func (j *job) fail(err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.err == nil {
		j.err = err
	}
	j.failed.Store(true)
}

func (j *job) result() error {
	switch {
	case j.err != nil:
		return j.err
	case j.done.Load() < j.groups:
		j.stopped.GroupsDone, j.stopped.Groups = j.done.Load(), j.groups
		return &j.stopped
	}
	return nil
}
