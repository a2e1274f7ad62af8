package gpu

import (
	"errors"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
)

// complete stamps a packet's completion signal, if it has one, and takes one from it.
func (q *Queue) complete(signal, start uint64) error {
	if signal == 0 {
		return nil
	}
	return q.changeSignal(signal, func() error {
		return errors.Join(q.space.Store64(signal+amdhsa.SignalStart, start), q.space.Store64(signal+amdhsa.SignalEnd, q.Device.Timeline.Now()),
			q.space.Add64(signal+amdhsa.SignalValue, -1))
	})
}

// changeSignal calls change and wakes the signal's waiters.
func (q *Queue) changeSignal(signal uint64, change func() error) error {
	// The program may destroy the signal the moment that it changes, so read it first.
	mailbox, err := q.space.Load64(signal + amdhsa.SignalMailbox)
	if err != nil {
		return err
	}
	event, err := q.space.Load32(signal + amdhsa.SignalEventID)
	if err != nil {
		return err
	}
	if err := change(); err != nil || mailbox == 0 {
		return err
	}
	if err := q.space.Store64(mailbox, uint64(event)); err != nil {
		return err
	}
	q.owner.Interrupt(event)
	return nil
}

// structure is the address of an AQL queue's amd_queue_t.
func (q *Queue) structure() uint64 { return q.Ring.ReadIndex - amdhsa.QueueReadIndex }

// Raise tells the runtime why an AQL queue has stopped, and reports whether it could.
func (q *Queue) Raise(cause Cause) bool {
	if q.Ring.SDMA || q.Ring.PM4 {
		return false
	}
	signal, err := q.space.Load64(q.structure() + amdhsa.QueueInactiveSignal)
	return err == nil && q.changeSignal(signal, func() error { return q.space.Store64(signal+amdhsa.SignalValue, uint64(cause)) }) == nil
}
