package kfd_test

import (
	"encoding/binary"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/softwave-gpu/softwave/internal/driver/abi"
	"github.com/softwave-gpu/softwave/internal/driver/kfd"
)

// takeAll makes a series of requests, without waiting for their answers.
func (c *client) takeAll(t *testing.T, p *kfd.Process, input []byte) (calls []*call) {
	t.Helper()
	for chunk := range slices.Chunk(input, binary.Size(step{})) {
		var s step
		abi.Decode(chunk, &s)
		if made := c.take(t, p, s); made != nil {
			calls = append(calls, made)
		}
	}
	return calls
}

func succeed(t *testing.T, calls []*call) {
	t.Helper()
	for i, made := range calls {
		if err := <-made.result; err != nil {
			t.Fatalf("request %d: %v", i, err)
		}
	}
}

func TestOnlyRequestsThatUnmapWaitForHolders(t *testing.T) {
	free, unmap := ask(abi.KFDFreeMemory, 0, abi.FreeMemory{Handle: 1}), ask(abi.KFDUnmapMemory, 0, abi.MapMemory{Handle: 1, GPUs: data, Count: 1})
	closeGEM := steps(ask(abi.DRMCloseGEM, toDRM, abi.ID{ID: 1}))
	mapped, viewed := slices.Concat(steps(allocate), mapFirst), slices.Concat(makeGEM, steps(free), mapGEM(abi.GEMMap, 0, 8192))
	for name, test := range map[string]struct{ before, unmapping []byte }{
		"free":                     {mapped, steps(free)},
		"unmap, and free":          {mapped, steps(unmap, free)},
		"close a handle":           {viewed, closeGEM},
		"unmap a view, and close":  {viewed, slices.Concat(mapGEM(abi.GEMUnmap, 0, 0), closeGEM)},
		"protect a view and close": {viewed, slices.Concat(steps(ask(abi.DRMMapGEM, toDRM, abi.MapGEM{Handle: 1, Operation: abi.GEMMap, Address: 2 * address, Size: 8192})), closeGEM)},
	} {
		t.Run(name, func(t *testing.T) {
			c, p := newProcess(t)
			succeed(t, c.takeAll(t, p, test.before))
			for _, f := range c.files {
				_ = f.Close()
			}
			device := c.driver.Devices[0]
			c.driver.Available(device) // it notices that the files are closed

			letGo := sync.OnceFunc(p.Space.Hold().Release)
			defer letGo()
			watchdog := time.AfterFunc(20*time.Second, letGo)
			waiting := c.takeAll(t, p, test.unmapping)
			succeed(t, c.takeAll(t, p, steps(ask(abi.KFDCreateEvent, 0, abi.CreateEvent{}), ask(abi.DRMCreateSyncobj, toDRM, abi.Syncobj{}))))
			if !watchdog.Stop() {
				t.Fatal("other requests had to wait for the holder")
			}
			if slices.ContainsFunc(waiting, func(made *call) bool { return made.answers.Load() != 0 }) || device.MemoryUsed.Load() == 0 {
				t.Error("a request was answered, or its memory freed, while the space was held")
			}
			letGo()
			if succeed(t, waiting); device.MemoryUsed.Load() != 0 {
				t.Errorf("%d bytes are still in use after the answers", device.MemoryUsed.Load())
			}
		})
	}
}
