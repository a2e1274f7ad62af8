package kfd_test

import (
	"testing"
	"time"

	"github.com/softwave-gpu/softwave/internal/driver/abi"
)

func TestAThreadThatForgetsAnAgeCannotSpin(t *testing.T) {
	c, p := newProcess(t)
	set := func() { c.take(t, p, ask(abi.KFDSetEvent, 0, abi.ID{ID: 1})) }
	wait := func() *call {
		c.take(t, p, ask(0, onlyWrite, [6]uint64{0: 1, abi.EventDataID / 8: 1})) // the age that a new event has
		return c.take(t, p, ask(abi.KFDWaitEvents, 0, abi.WaitEvents{Events: data, Count: 1, Timeout: abi.WaitForever}))
	}
	c.take(t, p, ask(abi.KFDCreateEvent, 0, abi.CreateEvent{AutoReset: 1}))
	for range 3 {
		if set(); wait().answers.Load() != 1 {
			t.Fatal("news is held back")
		}
		start := time.Now()
		if err := <-wait().result; err != nil || time.Since(start) < time.Millisecond {
			t.Fatalf("the same news is answered with %v after %v", err, time.Since(start))
		}
	}
}
