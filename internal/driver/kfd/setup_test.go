package kfd_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/softwave-gpu/softwave/internal/driver/abi"
)

func TestAProgramsOwnTrapHandlerIsNamed(t *testing.T) {
	const (
		readIndex, writeIndex, kernel, handler = address + 2048, address + 2056, address + 4096, address + 8192

		setRegisters, dispatchDirect = 3<<30 | 0x76<<8, 3<<30 | 0x15<<8
		numThreadX, pgmLo            = 0x207, 0x20c
		trap1, endProgram            = 0xbf920001, 0xbf810000
	)
	packets := []uint32{setRegisters | 3<<16, numThreadX, 1, 1, 1, setRegisters | 2<<16, pgmLo, kernel >> 8, 0, dispatchDirect | 3<<16, 1, 1, 1, 1}
	for name, more := range map[string][]step{
		"alone":    nil,
		"debugged": {debug(abi.DebugEnable, abi.DebugSession{Exceptions: abi.OfQueues, Runtime: data, Size: 16})},
	} {
		t.Run(name, func(t *testing.T) {
			c, p := newProcess(t)
			c.take(t, p, ask(0, onlyWrite, uint32(gpu0)))
			for _, s := range append([]step{
				allocate, ask(abi.KFDMapMemory, 0, abi.MapMemory{Handle: 1, GPUs: data, Count: 1}),
				ask(abi.KFDSetTrapHandler, 0, abi.Policy{Addresses: [2]uint64{handler}, GPU: gpu0}),
				ask(abi.KFDCreateQueue, 0, abi.CreateQueue{RingBase: address, RingSize: 1024, ReadPointer: readIndex, WritePointer: writeIndex, GPU: gpu0, Type: abi.QueuePM4}),
			}, more...) {
				if err := <-c.take(t, p, s).result; err != nil {
					t.Fatalf("request %#x: %v", s.Number, err)
				}
			}
			if err := errors.Join(p.Space.Write(kernel, abi.Encode([]uint32{trap1, endProgram})), p.Space.Write(address, abi.Encode(packets)),
				p.Space.Store64(writeIndex, uint64(len(packets)))); err != nil {
				t.Fatal(err)
			}
			select {
			case got := <-c.warned:
				if !strings.Contains(got, "does not run the program's trap handler at 0x12000") {
					t.Error(got)
				}
			case <-time.After(time.Minute):
				t.Error("nothing was said")
			}
		})
	}
}
