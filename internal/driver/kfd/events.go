package kfd

import (
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/driver/abi"
	"github.com/softwave-gpu/softwave/internal/gpu"
)

const (
	emptyMailbox = ^uint64(0)
	// firstSystemEvent is the first ID of the events that have no mailbox.
	firstSystemEvent = 1 << 30
)

// events is a process's events and the threads that wait for them.
type events struct {
	hurry atomic.Bool // the process has a debugger

	mu        sync.Mutex
	byID      map[uint32]*event
	mailboxes *Buffer
	lowestID  uint32 // no signal event below this is free
	waits     []*wait
}

type event struct {
	kind      uint32
	autoReset bool
	signalled bool
	age       uint64
	exception []byte // an abi.MemoryException or an abi.HardwareException
	told      news   // the last that a wait has given
}

func (e *event) hasMailbox() bool { return e.kind == abi.EventSignal || e.kind == abi.EventDebug }

func (p *Process) createEvent(_ *Ioctl, args *abi.CreateEvent) error {
	es := &p.events
	es.mu.Lock()
	mailboxes := es.mailboxes
	es.mu.Unlock()
	if args.Page != 0 {
		b, err := p.shareable(args.Page)
		if err != nil || mailboxes != nil || b.size() < 8*abi.SignalEventLimit {
			return unix.EINVAL
		}
		mailboxes = b.hold()
	}
	e := &event{kind: args.Type, autoReset: args.AutoReset != 0, age: 1}
	if e.hasMailbox() && mailboxes == nil {
		var err error
		if mailboxes, err = p.driver.newBuffer(p.driver.Devices[0], 8*abi.SignalEventLimit, abi.AllocGTT, false); err != nil {
			return err
		}
	}

	es.mu.Lock()
	defer es.mu.Unlock()
	es.mailboxes = mailboxes
	id := uint32(firstSystemEvent)
	if e.hasMailbox() {
		id = max(es.lowestID, 1)
	}
	for es.byID[id] != nil {
		id++
	}
	if args.Page = 0; e.hasMailbox() {
		if es.lowestID = id; id >= abi.SignalEventLimit {
			return unix.ENOMEM
		}
		le.PutUint64(mailboxes.Bytes[8*id:], emptyMailbox)
		args.Page, args.Slot = mailboxes.Offset, id
	}
	es.byID[id] = e
	args.ID, args.Trigger = id, id
	return nil
}

// with calls f, under the lock, with an event.
func (es *events) with(id uint32, f func(*event) error) error {
	es.mu.Lock()
	defer es.mu.Unlock()
	if e := es.byID[id]; e != nil {
		return f(e)
	}
	return unix.EINVAL
}

func (p *Process) destroyEvent(args *abi.ID) error {
	es := &p.events
	return es.with(args.ID, func(e *event) error {
		delete(es.byID, args.ID)
		es.lowestID = min(es.lowestID, args.ID)
		for _, w := range slices.Clone(es.waits) {
			if slices.Contains(w.events, e) {
				es.end(w, abi.WaitFail, unix.EIO)
			}
		}
		return nil
	})
}

func (p *Process) setEvent(args *abi.ID) error {
	return p.events.with(args.ID, func(e *event) error {
		if !e.hasMailbox() {
			return unix.EINVAL
		}
		p.events.set(e)
		return nil
	})
}

func (p *Process) resetEvent(args *abi.ID) error {
	return p.events.with(args.ID, func(e *event) error {
		e.signalled = false
		return nil
	})
}

// Interrupt sets the event whose mailbox a queue or a wave has written.
func (p *Process) Interrupt(id uint32) {
	es := &p.events
	es.mu.Lock()
	defer es.mu.Unlock()
	deliver := func(id uint32) bool {
		e := es.byID[id]
		if e == nil || !e.hasMailbox() || le.Uint64(es.mailboxes.Bytes[8*id:]) == emptyMailbox {
			return false
		}
		le.PutUint64(es.mailboxes.Bytes[8*id:], emptyMailbox)
		es.set(e)
		return true
	}
	// Waves of older device libraries send only the low eight bits.
	if id >= 1<<8 && deliver(id) {
		return
	}
	found := false
	for id %= 1 << 8; id < abi.SignalEventLimit; id += 1 << 8 {
		found = deliver(id) || found
	}
	if !found { // a PM4 packet need not give an ID at all
		for id := range es.byID {
			deliver(id)
		}
	}
}

// memoryFault sets the memory events, and reports whether there is any.
func (es *events) memoryFault(exception abi.MemoryException) (heard bool) {
	return es.report(abi.EventMemory, &exception)
}

// hang tells the process that a queue has stopped for good, as the driver does once it has reset one. It reports
// whether the process can go on. One with PM4 queues has no runtime, and sees to its own timeouts.
func (p *Process) hang(q *gpu.Queue) bool {
	return p.events.report(abi.EventHardware, &abi.HardwareException{GPU: q.Device.ID()}) || q.Ring.PM4
}

// report sets the events of a kind, and says whether there is any.
func (es *events) report(kind uint32, exception any) (heard bool) {
	es.mu.Lock()
	defer es.mu.Unlock()
	for _, e := range es.byID {
		if e.kind == kind {
			e.exception, heard = abi.Encode(exception), true
			es.set(e)
		}
	}
	return heard
}

func (es *events) set(e *event) {
	e.age++
	e.signalled = true
	for _, w := range slices.Clone(es.waits) {
		for i, awaited := range w.events {
			if awaited == e {
				w.fired[i], e.signalled = true, !e.autoReset
			}
		}
		if w.satisfied() {
			es.end(w, abi.WaitComplete, nil)
		}
	}
}

func (es *events) close() {
	es.mu.Lock()
	for _, w := range slices.Clone(es.waits) {
		es.end(w, abi.WaitFail, unix.EIO)
	}
	clear(es.byID)
	mailboxes := es.mailboxes
	es.mailboxes = nil
	es.mu.Unlock()
	mailboxes.release()
}
