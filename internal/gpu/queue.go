package gpu

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
)

var le = binary.LittleEndian

// Owner is the process that a queue works for.
type Owner interface {
	// Interrupt says that an event's mailbox has been written. Only the low bits of the ID may be right.
	Interrupt(eventID uint32)
	// Failed is told why a queue has stopped for good, and which dispatch, if
	// any, it was running. It must not wait for the queue.
	Failed(q *Queue, d *engine.Dispatch, err error)
}

// Ring says where a queue is in its process's memory.
type Ring struct {
	SDMA, PM4             bool // with neither, it holds AQL
	Base, Size            uint64
	ReadIndex, WriteIndex uint64 // addresses
	// SaveArea, if not zero, is where the driver learns how to tell the runtime of an exception.
	SaveArea uint64
}

// Queue carries out the packets of one ring, and completes them in order.
type Queue struct {
	Device *Device
	Ring   Ring
	// Debugger can stop the queue's waves. While it has them suspended, no packet begins.
	Debugger engine.Debugger

	space  *vm.Space
	owner  Owner
	paused atomic.Bool
	units  atomic.Uint32

	commands commandState
	counted  atomic.Bool // COMPUTE_PERFCOUNT_ENABLE
	sampler  atomic.Pointer[Sampler]
	doorbell atomic.Uint32
	// earlier, if not nil, is closed when the packets before the vendor packet that is being carried out are complete.
	earlier <-chan struct{}

	cancel context.CancelFunc
	done   chan struct{}
}

// Cause is why the hardware would stop a queue, as it tells the runtime.
type Cause uint64

// The causes.
const (
	BadDimensions     Cause = 2
	BadGroupMemory    Cause = 4
	BadCode           Cause = 8
	BadPacket         Cause = 32
	BadGroupSize      Cause = 64
	BadVendorPacket   Cause = 256
	ApertureViolation Cause = 1 << 29
	WaveTrapped       Cause = 1 << 31
)

// PacketError is a packet that cannot be carried out.
type PacketError struct {
	Cause  Cause
	Reason string
}

func (e *PacketError) Error() string { return e.Reason }

func badPacket(cause Cause, format string, args ...any) error {
	return &PacketError{cause, fmt.Sprintf(format, args...)}
}

// Blocked is the state of a queue that was stopped while it waited for a value in memory.
type Blocked struct{ Address uint64 }

func (b *Blocked) Error() string {
	return fmt.Sprintf("waiting for the value at %#x to change", b.Address)
}

// StartQueue begins to serve a ring, until ctx ends or Stop is called.
func (d *Device) StartQueue(ctx context.Context, ring Ring, space *vm.Space, owner Owner) *Queue {
	q := &Queue{Device: d, Ring: ring, space: space, owner: owner, done: make(chan struct{})}
	ctx, q.cancel = context.WithCancel(ctx)
	go func() {
		defer close(q.done)
		d.poller.working.Add(1)
		defer d.poller.working.Add(-1)
		var dispatch *engine.Dispatch
		var err error
		switch {
		case ring.SDMA:
			err = q.runSDMA(ctx)
		case ring.PM4:
			err = q.runPM4Ring(ctx)
		default:
			dispatch, err = q.runAQL(ctx)
		}
		if e, ok := err.(dispatchError); ok {
			dispatch, err = e.dispatch, e.error
		}
		if !errors.Is(err, context.Canceled) {
			owner.Failed(q, dispatch, err)
		}
	}()
	return q
}

// Stop abandons the queue's work, and waits until it has let go of memory.
func (q *Queue) Stop() {
	q.cancel()
	<-q.done
}

// Pause holds back packets that have not begun, or lets them go again.
func (q *Queue) Pause(paused bool) { q.paused.Store(paused) }

func (q *Queue) held() bool { return q.paused.Load() || q.Debugger.Suspended() }

// Confine lets later kernels have only so many compute units.
func (q *Queue) Confine(units int) { q.units.Store(uint32(units)) }

// Completed says whether the AQL packets below an index have, or never will.
func (q *Queue) Completed(index uint64) bool {
	read, err := q.space.Load64(q.Ring.ReadIndex)
	return err != nil || read >= index
}

// await waits until test is true or fails.
func (q *Queue) await(ctx context.Context, test func() (bool, error)) error {
	var failure error
	err := q.Device.poller.wait(ctx, func() (ok bool) {
		ok, failure = test()
		return ok || failure != nil
	})
	if err != nil {
		return err
	}
	return failure
}

// awaitValue is await for a packet that depends on the value at an address.
func (q *Queue) awaitValue(ctx context.Context, address uint64, test func() (bool, error)) error {
	err := q.await(ctx, test)
	if errors.Is(err, context.Canceled) {
		return &Blocked{address}
	}
	return err
}
