package kfd

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/driver/abi"
)

const (
	maxWaitEvents = 1 << 16
	// waitSlice is how long a thread waits before it is told to ask again. It
	// cannot take a signal or be stopped by a debugger until then.
	waitSlice = time.Second
	// debuggedSlice takes its place while the process has a debugger, which stops all its threads at each step.
	debuggedSlice = 5 * time.Millisecond
	// repeatDelay is how long an answer is held back if it has nothing new. The HSA 6.4 runtime
	// forgets the ages of some events, and would ask about them without a pause while a kernel runs.
	repeatDelay = 2 * time.Millisecond
)

// news is that a thread has been told of an event's age.
type news struct {
	thread int
	age    uint64
}

// wait is a thread in KFDWaitEvents. Whoever ends the wait answers the call.
type wait struct {
	call     *Ioctl
	args     abi.WaitEvents
	data     []byte
	events   []*event
	fired    []bool
	deadline time.Time
	timer    *time.Timer
}

func (w *wait) satisfied() bool {
	if w.args.All != 0 {
		return !slices.Contains(w.fired, false)
	}
	return slices.Contains(w.fired, true)
}

func (p *Process) waitEvents(c *Ioctl) {
	w := &wait{call: c}
	err := c.Load(&w.args)
	if err == nil && w.args.Count > maxWaitEvents {
		err = unix.ENOMEM
	}
	if err == nil {
		w.data = make([]byte, w.args.Count*abi.EventDataSize)
		err = c.Read(w.args.Events, w.data)
	}
	if err != nil {
		c.Return(0, err)
		return
	}
	p.events.begin(w)
	p.driver.poller.Look() // a thread that waits has often just submitted work
}

func (es *events) begin(w *wait) {
	es.mu.Lock()
	defer es.mu.Unlock()
	// An old kernel lets a signal take a thread out of its wait unannounced.
	for _, old := range slices.Clone(es.waits) {
		if old.call.Thread() == w.call.Thread() {
			es.end(old, abi.WaitFail, unix.EINTR)
		}
	}
	fresh := false
	for data := range slices.Chunk(w.data, abi.EventDataSize) {
		e := es.byID[le.Uint32(data[abi.EventDataID:])]
		if e == nil {
			es.end(w, abi.WaitFail, unix.EINVAL)
			return
		}
		lastAge := le.Uint64(data)
		aged := e.kind == abi.EventSignal && lastAge != 0 && lastAge != e.age
		w.events, w.fired = append(w.events, e), append(w.fired, e.signalled || aged)
		fresh = fresh || e.signalled || aged && e.told != news{w.call.Thread(), e.age}
		e.signalled = e.signalled && !e.autoReset
	}
	timeout := time.Duration(w.args.Timeout) * time.Millisecond
	switch {
	case w.satisfied() && (fresh || timeout == 0):
		es.end(w, abi.WaitComplete, nil)
	case timeout == 0:
		es.end(w, abi.WaitTimeout, nil)
	default:
		if w.satisfied() {
			timeout = min(timeout, repeatDelay)
		}
		es.waits = append(es.waits, w)
		w.deadline = time.Now().Add(timeout)
		if es.hurry.Load() {
			timeout = min(timeout, debuggedSlice)
		}
		w.timer = time.AfterFunc(min(timeout, waitSlice), func() { es.expire(w) })
		w.call.OnInterrupt(func() { es.expire(w) })
	}
}

func (es *events) expire(w *wait) {
	es.mu.Lock()
	defer es.mu.Unlock()
	switch left := time.Until(w.deadline); {
	case !slices.Contains(es.waits, w):
	case w.satisfied():
		es.end(w, abi.WaitComplete, nil)
	case left <= 0:
		es.end(w, abi.WaitTimeout, nil)
	default:
		if w.args.Timeout != abi.WaitForever {
			w.args.Timeout = uint32(left.Milliseconds())
		}
		es.end(w, abi.WaitFail, unix.EINTR)
	}
}

// end answers a wait.
func (es *events) end(w *wait, result uint32, err error) {
	waiting := true
	if w.timer != nil {
		w.timer.Stop()
		es.waits = slices.DeleteFunc(es.waits, func(other *wait) bool { return other == w })
		waiting = w.call.Waiting()
	}
	for i, e := range w.events {
		switch data := w.data[i*abi.EventDataSize:]; {
		case !w.fired[i]:
		case err != nil || !waiting:
			e.signalled = true // keep it for the next wait
		case e.kind == abi.EventMemory, e.kind == abi.EventHardware:
			copy(data, e.exception)
		case e.kind == abi.EventSignal && le.Uint64(data) != 0:
			le.PutUint64(data, e.age)
			e.told = news{w.call.Thread(), e.age}
		}
	}
	if !waiting {
		return
	}
	if w.args.Result = result; result == abi.WaitComplete {
		err = w.call.Write(w.args.Events, w.data)
	}
	w.call.Finish(&w.args, err)
}
