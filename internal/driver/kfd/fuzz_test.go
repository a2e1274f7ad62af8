package kfd_test

import (
	"encoding/binary"
	"errors"
	"slices"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/driver/abi"
	"github.com/softwave-gpu/softwave/internal/driver/kfd"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/host/supervisor"
	"github.com/softwave-gpu/softwave/internal/testkit"
)

var le = binary.LittleEndian

// An input is a series of steps. In a step's struct, a 64-bit word whose high half
// is inStack stands for that offset in the caller's stack, which moves from run to run.
const inStack = 0x5757_5757 << 32

type step struct {
	Number, Flags uint8
	Size          uint16
	Struct        [64]byte
}

// The flags of a step.
const (
	toDRM = 1 << iota
	notIn
	notOut
	badPointer
	onlyWrite // the struct is put in the stack's second page, and there is no request
)

const (
	gpu0    = 0x5100
	address = 0x10000
	data    = inStack | abi.PageSize
)

func steps(list ...step) []byte { return abi.Encode(list) }

func ask(number, flags uint8, args any) step {
	s := step{Number: number, Flags: flags}
	s.Size = uint16(copy(s.Struct[:], abi.Encode(args)))
	return s
}

// debug is a request of a process that debugs itself.
func debug(op uint32, args any) step {
	request := abi.DebugTrap{Op: op}
	copy(request.Args[:], abi.Encode(args))
	return ask(abi.KFDDebugTrap, 0, request)
}

var (
	allocate = ask(abi.KFDAllocMemory, 0, abi.AllocMemory{Address: address, Size: 32 << 10, GPU: gpu0, Flags: abi.AllocVRAM | abi.AllocWritable})
	mapFirst = steps(ask(0, onlyWrite, uint32(gpu0)), ask(abi.KFDMapMemory, 0, abi.MapMemory{Handle: 1, GPUs: data, Count: 1}))
	makeGEM  = steps(allocate, ask(abi.KFDExportDMABuf, 0, abi.ExportDMABuf{Handle: 1}), ask(abi.DRMPrimeFDToHandle, toDRM, abi.Prime{}))
)

func acquire(gpu uint32) []byte {
	return steps(ask(abi.KFDAcquireVM, 0, abi.AcquireVM{FD: renderNode, GPU: gpu}))
}

func mapGEM(operation uint32, offset, size uint64) []byte {
	return steps(ask(abi.DRMMapGEM, toDRM, abi.MapGEM{Handle: 1, Operation: operation, Flags: abi.GEMWritable, Address: 2 * address, Offset: offset, Size: size}))
}

func queue(kind uint32) []byte {
	return steps(
		ask(abi.KFDCreateQueue, 0, abi.CreateQueue{RingBase: address, RingSize: 1024, ReadPointer: address + 2048, WritePointer: address + 2056, GPU: gpu0, Type: kind}),
		ask(abi.KFDUpdateQueue, 0, abi.UpdateQueue{}), ask(abi.KFDSetCUMask, 0, abi.CUMask{Bits: 32, Mask: data}), ask(abi.KFDAllocQueueGWS, 0, abi.QueueGWS{}),
		ask(abi.KFDDestroyQueue, 0, abi.ID{}))
}

// sessions are series of requests that all succeed.
var sessions = map[string][]byte{
	"setup": steps(ask(abi.KFDGetVersion, 0, abi.Version{}), ask(abi.KFDAcquireVM, 0, abi.AcquireVM{FD: renderNode, GPU: gpu0}),
		ask(abi.KFDGetApertures, 0, abi.GetApertures{Apertures: data, Count: 2}), ask(abi.KFDGetClockCounters, 0, abi.ClockCounters{}),
		ask(abi.KFDSetScratchBackingVA, 0, abi.GPUValue{Value: 1, GPU: gpu0}), allocate, ask(abi.KFDAvailableMemory, 0, abi.GPUValue{GPU: gpu0})),
	"memory": slices.Concat(steps(allocate), mapFirst, steps(ask(abi.KFDUnmapMemory, 0, abi.MapMemory{Handle: 1, GPUs: data, Count: 1}),
		ask(abi.KFDExportIPC, 0, abi.ExportIPC{Handle: 1}), ask(abi.KFDFreeMemory, 0, abi.FreeMemory{Handle: 1}))),
	"AQL": slices.Concat(steps(allocate), mapFirst, queue(abi.QueueAQL)),
	"SDMA in user pages": slices.Concat(steps(ask(abi.KFDAllocMemory, 0,
		abi.AllocMemory{Address: address, Size: 8192, MmapOffset: data, GPU: gpu0, Flags: abi.AllocUserPtr | abi.AllocWritable})), mapFirst, queue(abi.QueueSDMA)),
	"events": steps(allocate, ask(abi.KFDCreateEvent, 0, abi.CreateEvent{Page: 1}), ask(abi.KFDCreateEvent, 0, abi.CreateEvent{Type: abi.EventMemory}),
		ask(0, onlyWrite, [6]uint64{abi.EventDataID / 8: 1}), ask(abi.KFDWaitEvents, 0, abi.WaitEvents{Events: data, Count: 1, Timeout: abi.WaitForever}),
		ask(abi.KFDSetEvent, 0, abi.ID{ID: 1}), ask(abi.KFDResetEvent, 0, abi.ID{ID: 1}), ask(abi.KFDDestroyEvent, 0, abi.ID{ID: 1})),
	"sharing": slices.Concat(makeGEM, mapGEM(abi.GEMMap, 4096, 8192), mapGEM(abi.GEMUnmap, 0, 0), steps(
		ask(abi.KFDGetDMABufInfo, 0, abi.DMABufInfo{}), ask(abi.KFDImportDMABuf, 0, abi.ImportDMABuf{Address: 4 * address, GPU: gpu0}),
		ask(abi.DRMMmapGEM, toDRM, abi.MmapGEM{Value: 1}), ask(abi.DRMPrimeHandleToFD, toDRM, abi.Prime{Handle: 1}), ask(abi.DRMCloseGEM, toDRM, abi.ID{ID: 1}))),
	"metadata": slices.Concat(makeGEM, steps(ask(abi.DRMMetadataGEM, toDRM, [8]uint32{1, abi.GEMSetMetadata, 6: 4}),
		ask(abi.DRMMetadataGEM, toDRM, [2]uint32{1, abi.GEMGetMetadata}), ask(abi.DRMOperateGEM, toDRM, abi.OperateGEM{Handle: 1, Value: data}),
		ask(abi.KFDGetDMABufInfo, 0, abi.DMABufInfo{Metadata: data, MetadataSize: 4}))),
	"sync objects": steps(ask(abi.DRMCreateSyncobj, toDRM, abi.Syncobj{}), ask(0, onlyWrite, [2]uint64{1, 5}),
		ask(abi.DRMSignalTimelines, toDRM, abi.SyncobjPoints{Handles: data, Points: data + 8, Count: 1}),
		ask(abi.DRMWaitTimelines, toDRM, abi.WaitTimelines{Handles: data, Points: data + 8, SyncobjWait: abi.SyncobjWait{Count: 1}}),
		ask(abi.DRMQueryTimelines, toDRM, abi.SyncobjPoints{Handles: data, Points: data + 8, Count: 1}),
		ask(abi.DRMResetSyncobjs, toDRM, abi.Syncobjs{Handles: data, Count: 1}), ask(abi.DRMDestroySyncobj, toDRM, abi.Syncobj{Handle: 1})),
	"debugger": slices.Concat(steps(ask(abi.KFDRuntimeEnable, 0, abi.RuntimeEnable{Mode: abi.RuntimeEnabled}), allocate), mapFirst, queue(abi.QueueAQL)[:binary.Size(step{})], steps(
		debug(abi.DebugEnable, abi.DebugSession{Exceptions: abi.OfQueues, Runtime: data, Size: 16}),
		debug(abi.DebugDeviceSnapshot, abi.Snapshot{Entries: data, Count: 2, Size: 120}), debug(abi.DebugQueueSnapshot, abi.Snapshot{Entries: data, Count: 1, Size: 64}),
		debug(abi.DebugSetWatch, abi.SetWatch{GPU: gpu0}), debug(abi.DebugSetLaunchOverride, abi.LaunchOverride{Enabled: abi.TrapWatch}), ask(0, onlyWrite, uint32(0)),
		debug(abi.DebugSuspendQueues, abi.SuspendQueues{QueueList: abi.QueueList{IDs: data, Count: 1}}), debug(abi.DebugResumeQueues, abi.QueueList{IDs: data, Count: 1}),
		debug(abi.DebugClearWatch, abi.ClearWatch{GPU: gpu0}), debug(abi.DebugSendRuntimeEvent, abi.DebugEvent{Exceptions: abi.ProcessRuntime}), debug(abi.DebugDisable, abi.ID{}))),
	"facts": steps(ask(abi.DRMGetVersion, toDRM, [4]uint64{2: 16, 3: data}), ask(abi.DRMInfo, toDRM, abi.Info{Result: data, Size: 448, Query: abi.InfoDevice}),
		ask(abi.DRMInfo, toDRM, abi.Info{Result: data, Size: 16, Query: abi.InfoRegister, Operands: [4]uint32{0x263e, 4}})),
}

// take carries out a step. It gives nil if that is no request.
func (c *client) take(t *testing.T, p *kfd.Process, s step) *call {
	t.Helper()
	for word := range slices.Chunk(s.Struct[:], 8) {
		if x := le.Uint64(word); x>>32 == inStack>>32 {
			le.PutUint64(word, c.stack+x&0xffff)
		}
	}
	if s.Number == abi.KFDDebugTrap { // no other process is ever named
		le.PutUint32(s.Struct[:], uint32(c.pid))
	}
	arg, request := c.stack, 3<<30|abi.Request(s.Size&0x3fff)<<16|abi.TypeKFD<<8|abi.Request(s.Number)
	if s.Flags&onlyWrite != 0 {
		arg += abi.PageSize
	}
	if _, err := supervisor.Memory(c.pid).WriteAt(s.Struct[:], int64(arg)); err != nil {
		t.Fatal(err)
	}
	switch {
	case s.Flags&onlyWrite != 0:
		return nil
	case s.Flags&badPointer != 0:
		arg -= 8
	}
	if s.Flags&toDRM != 0 {
		request ^= (abi.TypeKFD ^ abi.TypeDRM) << 8
	}
	return c.request(p, request&^(abi.Request(s.Flags&(notIn|notOut))<<29), arg)
}

// session makes the requests of an input as a new process that has acquired the first GPU, and gives their results.
// Each must be answered once, and the end of the process must give everything back.
func (c *client) session(t *testing.T, input []byte) (results []error) {
	t.Helper()
	p, err := c.driver.Attach(&call{client: c})
	if err != nil {
		t.Fatal(err)
	}
	succeed(t, c.takeAll(t, p, acquire(gpu0)))
	if _, err := supervisor.Memory(c.pid).WriteAt(make([]byte, 4*abi.PageSize), int64(c.stack)); err != nil {
		t.Fatal(err)
	}
	var calls []*call
	for chunk := range slices.Chunk(input, binary.Size(step{})) {
		var s step
		abi.Decode(chunk, &s)
		if made := c.take(t, p, s); made != nil {
			if calls = append(calls, made); s.Number != abi.KFDWaitEvents {
				made.result <- <-made.result
			}
		}
		for r := p.Space.Before(1 << 63); r != nil; r = p.Space.Before(r.Base) {
			if !inWholePages(r) {
				t.Errorf("%d bytes are mapped at %#x, and not in whole pages", r.Size, r.Base)
			}
		}
	}
	p.Release()
	for i, made := range calls {
		err := <-made.result
		if results = append(results, err); made.answers.Load() != 1 || err != nil && !errors.As(err, new(unix.Errno)) {
			t.Errorf("request %d was answered %d times, first with %v", i, made.answers.Load(), err)
		}
	}
	for _, f := range c.files {
		_ = f.Close()
	}
	c.files = nil
	for _, d := range c.driver.Devices {
		if c.driver.Available(d); d.MemoryUsed.Load() != 0 || c.driver.SystemUsed.Load() != 0 {
			t.Fatalf("%d bytes of device memory and %d of the host's are still in use", d.MemoryUsed.Load(), c.driver.SystemUsed.Load())
		}
	}
	return results
}

func inWholePages(r *vm.Region) bool {
	return (r.Base|r.Size|uint64(uintptr(unsafe.Pointer(unsafe.SliceData(r.Host)))))%abi.PageSize == 0
}

func TestSessions(t *testing.T) {
	c := newClient(t)
	for name, input := range sessions {
		if results := c.session(t, input); errors.Join(results...) != nil {
			t.Errorf("%s: %v", name, results)
		}
	}
}

func TestSpoiledSessions(t *testing.T) {
	c := newClient(t)
	for name, good := range sessions {
		for input := range testkit.Spoiled(good) {
			if c.session(t, input); t.Failed() {
				t.Fatalf("%s: %x", name, input)
			}
		}
	}
}

func FuzzIoctls(f *testing.F) {
	for _, input := range sessions {
		f.Add(input)
	}
	c := newClient(f)
	f.Fuzz(func(t *testing.T, input []byte) { c.session(t, input[:min(len(input), 8<<10)]) })
}
