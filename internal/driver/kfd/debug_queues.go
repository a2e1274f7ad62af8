package kfd

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/driver/abi"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/gpu"
	"github.com/softwave-gpu/softwave/internal/gpu/savearea"
	"github.com/softwave-gpu/softwave/internal/host/supervisor"
)

// This file lists a process's queues and GPUs for its debugger, and suspends and resumes the queues.

// debuggedQueue is what a debugger may ask about a queue.
type debuggedQueue struct {
	*gpu.Queue
	id    uint32
	entry abi.QueueEntry

	// These are guarded by debugging.mu.
	raised abi.Exceptions
	report func() // explains the last error of a wave
	// resumed is not nil while the queue is suspended, and is closed when that ends.
	resumed chan struct{}

	// These are guarded by debugging.busy.
	area    savearea.Area
	scratch savearea.Scratch // as it was last copied
}

// queueCreated notes a queue, before it is given any work.
func (p *Process) queueCreated(q *gpu.Queue, args *abi.CreateQueue) {
	m := q.Device.Model
	p.debug.mu.Lock()
	defer p.debug.mu.Unlock()
	noted := &debuggedQueue{
		Queue: q, id: args.ID,
		entry: abi.QueueEntry{
			RingBase: args.RingBase, WritePointer: args.WritePointer, ReadPointer: args.ReadPointer, SaveArea: args.SaveArea,
			ID: args.ID, GPU: args.GPU, RingSize: args.RingSize, Type: args.Type, SaveSize: args.SaveSize,
		},
		area: savearea.Area{
			Arch: m.Arch, Dies: m.Dies, Engines: max(m.ShaderEngines/m.Dies, 1),
			Base: args.SaveArea, Size: args.SaveSize, StackSize: args.StackSize, Packets: q.Ring.Size / amdhsa.PacketSize,
		},
	}
	if p.debug.queues[args.ID] = noted; p.debug.session != nil {
		p.attachQueues()
		p.debug.session.raise(&noted.raised, abi.QueueNew)
	}
}

// queueEnds is called before a queue is destroyed. It waits while the queue is suspended.
func (p *Process) queueEnds(id uint32) error {
	p.debug.mu.Lock()
	q := p.debug.queues[id]
	if q != nil && q.resumed != nil {
		resumed := q.resumed
		p.debug.mu.Unlock()
		if err := awaitDebugger(resumed); err != nil {
			return err
		}
		return p.queueEnds(id)
	}
	defer p.debug.mu.Unlock()
	delete(p.debug.queues, id)
	if s := p.debug.session; s != nil && q != nil {
		s.raise(&s.devices[q.Device.Index].raised, abi.DeviceQueueDeleted)
	}
	return nil
}

// debuggedQueues lists them by their IDs. It needs debugging.mu.
func (p *Process) debuggedQueues() []*debuggedQueue {
	return slices.SortedFunc(maps.Values(p.debug.queues), func(a, b *debuggedQueue) int { return cmp.Compare(a.id, b.id) })
}

func (p *Process) debuggedQueueOf(q *gpu.Queue) *debuggedQueue {
	p.debug.mu.Lock()
	defer p.debug.mu.Unlock()
	for _, noted := range p.debug.queues {
		if noted.Queue == q {
			return noted
		}
	}
	return nil
}

// eachListed calls f for the ID of each queue in a list, marks the ID with what that gives, and counts those that need no mark.
func eachListed(c *Ioctl, list abi.QueueList, f func(id uint32) (mark uint32)) (done int, err error) {
	if list.Count > maxQueues {
		return 0, unix.EINVAL
	}
	ids := make([]byte, 4*list.Count)
	if err := c.Read(list.IDs, ids); err != nil {
		return 0, err
	}
	for id := range slices.Chunk(ids, 4) {
		mark := f(le.Uint32(id))
		if le.PutUint32(id, le.Uint32(id)|mark); mark == 0 {
			done++
		}
	}
	return done, c.Write(list.IDs, ids)
}

func (p *Process) suspendQueues(c *Ioctl, args *abi.SuspendQueues) (int, error) {
	return eachListed(c, args.QueueList, func(id uint32) uint32 {
		p.debug.mu.Lock()
		q := p.debug.queues[id]
		// A queue that the debugger has not heard of may have the ID of one that it has.
		valid := q != nil && q.raised&abi.QueueNew == 0
		running := valid && q.resumed == nil
		if running {
			q.resumed = make(chan struct{})
		}
		p.debug.mu.Unlock()
		if !valid {
			return abi.QueueInvalid
		}
		if running {
			if err := q.Debugger.Suspend(func(groups []*engine.HeldGroup) error { return p.save(q, groups) }); err != nil {
				return p.notSuspended(q, err)
			}
		}
		p.debug.mu.Lock()
		defer p.debug.mu.Unlock()
		q.raised &^= args.Clear
		return 0
	})
}

// notSuspended lets a queue go on whose waves could not be saved.
func (p *Process) notSuspended(q *debuggedQueue, err error) (mark uint32) {
	_ = q.Debugger.Resume(func([]*engine.HeldGroup) error { return nil }) // it fails only as its argument does
	p.markResumed(q)
	if p.Image.Ending() {
		return abi.QueueInvalid
	}
	p.driver.observer.Warn(fmt.Sprintf("queue %d of process %d cannot be suspended for its debugger: %v", q.id, p.Image.PID, err))
	return abi.QueueFailed
}

func (p *Process) save(q *debuggedQueue, groups []*engine.HeldGroup) error {
	if q.area.Base == 0 && len(groups) == 0 { // such as a queue of copies
		return nil
	}
	for _, g := range groups {
		if slices.ContainsFunc(g.Waves, func(w *engine.HeldWave) bool { return w.Stale }) {
			p.warnOnce("some waves waited at a barrier in optimised code when the debugger attached; " +
				"their registers show old values, and cannot be changed, until they have gone on. Start the program under the debugger to avoid this")
		}
	}
	p.showScratch(q, groups)
	return q.area.Save(supervisor.Memory(p.Image.PID), groups, &q.scratch)
}

func (p *Process) warnOnce(message string) {
	if _, again := p.debug.warned.LoadOrStore(message, true); !again {
		p.driver.observer.Warn(message)
	}
}

func (p *Process) resumeQueues(c *Ioctl, args *abi.QueueList) (int, error) {
	return eachListed(c, *args, func(id uint32) uint32 {
		p.debug.mu.Lock()
		q := p.debug.queues[id]
		p.debug.mu.Unlock()
		if q == nil {
			return abi.QueueInvalid
		}
		p.resume(q)
		return 0
	})
}

// resume lets a queue go on, if it is suspended. If its save area has been spoilt, it fails as it does for any error of a dispatch.
func (p *Process) resume(q *debuggedQueue) {
	if !q.Debugger.Suspended() {
		return
	}
	_ = q.Debugger.Resume(func(groups []*engine.HeldGroup) error { // the error is the dispatch's
		p.takeScratch(q, groups)
		defer keepHalted(&q.scratch)
		if err := q.area.Restore(supervisor.Memory(p.Image.PID), groups); err != nil {
			return fmt.Errorf("its queue cannot be resumed: %w", err)
		}
		return nil
	})
	p.markResumed(q)
}

func (p *Process) markResumed(q *debuggedQueue) {
	p.debug.mu.Lock()
	defer p.debug.mu.Unlock()
	close(q.resumed)
	q.resumed = nil
}

// snapshot copies as many entries as there is room for, and says how many there are. It clears the exceptions of those that it copies.
func snapshot[T any](c *Ioctl, args *abi.Snapshot, entries []T, raised func(i int) *abi.Exceptions) error {
	if args.Size == 0 {
		return unix.EINVAL
	}
	room, stride := args.Count, args.Size
	args.Count, args.Size = uint32(len(entries)), min(stride, uint32(len(abi.Encode(new(T)))))
	for i := range min(room, args.Count) {
		if err := c.Write(args.Entries+uint64(i)*uint64(stride), abi.Encode(&entries[i])[:args.Size]); err != nil {
			return err
		}
		*raised(int(i)) &^= args.Clear
	}
	return nil
}

func (p *Process) queueSnapshot(c *Ioctl, args *abi.Snapshot) error {
	queues := p.debuggedQueues()
	entries := make([]abi.QueueEntry, len(queues))
	for i, q := range queues {
		entries[i] = q.entry
		entries[i].Raised = q.raised
	}
	return snapshot(c, args, entries, func(i int) *abi.Exceptions { return &queues[i].raised })
}

func (p *Process) deviceSnapshot(c *Ioctl, args *abi.Snapshot) error {
	s := p.debug.session
	var entries []abi.DeviceEntry
	for i, d := range p.driver.Devices {
		m, a := d.Model, aperturesOf(d)
		entries = append(entries, abi.DeviceEntry{
			Raised: s.devices[i].raised, LDSBase: a.LDSBase, LDSLimit: a.LDSLimit, ScratchBase: a.ScratchBase, ScratchLimit: a.ScratchLimit, VMBase: a.VMBase, VMLimit: a.VMLimit,
			GPU: d.ID(), Location: uint32(d.Bus()) << 8, Vendor: abi.VendorAMD, Device: uint32(m.DeviceID), Firmware: gpu.ComputeFirmware, Target: uint32(m.TargetVersion()),
			SIMDs: uint32(m.ComputeUnits * m.SIMDsPerCU), Waves: uint32(m.WavesPerSIMD), Dies: uint32(m.Dies),
			Arrays: uint32(max(m.ShaderEngines/m.Dies, 1) * m.ArraysPerEngine), ArraysPerEngine: uint32(m.ArraysPerEngine),
			Capability: Capability(m), Debug: DebugProperties,
		})
	}
	return snapshot(c, args, entries, func(i int) *abi.Exceptions { return &s.devices[i].raised })
}
