package kfd_test

import (
	"errors"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/driver/abi"
)

// The errors are those of Linux's kfd_chardev.c.
func TestRequestsThatNeedAnAddressSpace(t *testing.T) {
	const gpu1 = gpu0 + 1
	mapped := slices.Concat(steps(allocate), mapFirst)
	for name, test := range map[string]struct {
		before  []byte
		request step
		want    unix.Errno
	}{
		"allocate": {nil, ask(abi.KFDAllocMemory, 0, abi.AllocMemory{Address: address, Size: 4096, GPU: gpu1, Flags: abi.AllocGTT}), unix.ENODEV},
		"map":      {steps(allocate, ask(0, onlyWrite, uint32(gpu1))), ask(abi.KFDMapMemory, 0, abi.MapMemory{Handle: 1, GPUs: data, Count: 1}), unix.ENODEV},
		"import":   {makeGEM, ask(abi.KFDImportDMABuf, 0, abi.ImportDMABuf{Address: 4 * address, GPU: gpu1}), unix.ENODEV},
		"scratch":  {nil, ask(abi.KFDSetScratchBackingVA, 0, abi.GPUValue{Value: 1, GPU: gpu1}), unix.ENODEV},
		"policy":   {nil, ask(abi.KFDSetMemoryPolicy, 0, abi.Policy{GPU: gpu1}), unix.ESRCH},
		"traps":    {nil, ask(abi.KFDSetTrapHandler, 0, abi.Policy{GPU: gpu1}), unix.ESRCH},
		"queue": {mapped, ask(abi.KFDCreateQueue, 0,
			abi.CreateQueue{RingBase: address, RingSize: 1024, ReadPointer: address + 2048, WritePointer: address + 2056, GPU: gpu1, Type: abi.QueueAQL}), unix.ESRCH},
	} {
		t.Run(name, func(t *testing.T) {
			c, p := newProcess(t)
			succeed(t, c.takeAll(t, p, test.before))
			if err := <-c.take(t, p, ask(abi.KFDAcquireVM, 0, abi.AcquireVM{GPU: gpu1})).result; !errors.Is(err, unix.EINVAL) {
				t.Errorf("ACQUIRE_VM with no DRM node gave %v", err)
			}
			if err := <-c.take(t, p, test.request).result; !errors.Is(err, test.want) {
				t.Errorf("got %v, want %v", err, test.want)
			}
			succeed(t, c.takeAll(t, p, slices.Concat(acquire(gpu1), steps(test.request))))
		})
	}
}
