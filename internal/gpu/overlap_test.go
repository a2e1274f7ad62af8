package gpu

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/testkit"
)

// The memory of a bench. Each packet has a signal, and two words that its kernel gets as arguments.
const (
	benchRing, benchIndexes, benchKernel, benchSignals, benchWords = 0x10000, 0x20000, 0x21000, 0x30000, 0x40000

	started, released = 0, 4 // the offsets of the words
)

// heldKernel sets its first word, and ends when the second is set.
var heldKernel = []string{
	"v_mov_b32 v0, 0", "v_mov_b32 v1, 1", "global_store_dword v0, v1, s[0:1]",
	"global_load_dword v1, v0, s[0:1] offset:4 glc", "s_waitcnt vmcnt(0)", "v_cmp_eq_u32 vcc, 0, v1", "s_cbranch_vccnz 65531", "s_endpgm",
}

// bench is an AQL queue whose kernels run until the test releases them.
type bench struct {
	*Queue
	t       *testing.T
	written uint64
	failure chan failure
}

func (*bench) Interrupt(uint32) {}

func (b *bench) Failed(_ *Queue, d *engine.Dispatch, err error) {
	b.failure <- failure{dispatch: d, err: err}
}

func newBench(t *testing.T, slots uint64, serial bool) *bench {
	const wantsKernarg = 1 << 3
	kernel := make([]byte, 256)
	le.PutUint64(kernel[16:], 256)
	le.PutUint32(kernel[52:], 2<<1)
	le.PutUint16(kernel[56:], wantsKernarg)
	for _, line := range heldKernel {
		kernel = append(kernel, testkit.Must[[]byte](t)(isa.Target{Arch: isa.GFX90A, Lanes: 64}.Assemble(line))...)
	}
	b, space, d := &bench{t: t, failure: make(chan failure, 1)}, new(vm.Space), fuzzDevices(t)[0]
	// Kernels share this memory with the test, so it is kept from the race detector as all GPU memory is.
	host := testkit.Must[[]byte](t)(unix.Mmap(-1, 0, 0x40000, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON))
	t.Cleanup(func() { b.check(unix.Munmap(host)) })
	b.check(errors.Join(space.Map(&vm.Region{Base: benchRing, Size: uint64(len(host)), Host: host}), space.Write(benchKernel, kernel)))
	d.Serial = serial
	b.Queue = d.StartQueue(t.Context(), Ring{Base: benchRing, Size: slots * amdhsa.PacketSize, ReadIndex: benchIndexes + amdhsa.QueueReadIndex, WriteIndex: benchIndexes}, space, b)
	t.Cleanup(b.Stop)
	return b
}

func (b *bench) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func signalOf(index uint64) uint64 { return benchSignals + 64*index }
func wordsOf(index uint64) uint64  { return benchWords + 8*index }

func (b *bench) submit(p *amdhsa.Packet, flags uint32) {
	le.PutUint32(p[:], le.Uint32(p[:])|flags)
	le.PutUint64(p[56:], signalOf(b.written))
	b.check(errors.Join(b.space.Store64(signalOf(b.written)+amdhsa.SignalValue, 1), b.space.Write(b.slot(b.written), p[:]), b.space.Store64(b.Ring.WriteIndex, b.written+1)))
	b.written++
}

func (b *bench) launch(flags uint32) {
	b.submit(amdhsa.Dispatch{Dimensions: 1, Block: [3]uint16{1, 1, 1}, Grid: [3]uint32{1, 1, 1}, Descriptor: benchKernel, Kernarg: wordsOf(b.written)}.Packet(), flags)
}

func (b *bench) release(index uint64) { b.check(b.space.Store32(wordsOf(index)+released, 1)) }

// state has a letter for each packet: w if it waits, s if its kernel has started, and c if it is complete.
func (b *bench) state() string {
	letters := slices.Repeat([]byte{'w'}, int(b.written))
	for i := range b.written {
		if value, _ := b.space.Load64(signalOf(i) + amdhsa.SignalValue); value == 0 {
			letters[i] = 'c'
		} else if word, _ := b.space.Load32(wordsOf(i) + started); word != 0 {
			letters[i] = 's'
		}
	}
	return string(letters)
}

// expect waits for a state, and checks that the queue stays in it although the poller looks.
func (b *bench) expect(state string, readIndex uint64) {
	b.t.Helper()
	for deadline := time.Now().Add(20 * time.Second); b.state() != state && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	b.Device.poller.Look()
	time.Sleep(5 * time.Millisecond)
	if read, _ := b.space.Load64(b.Ring.ReadIndex); b.state() != state || read != readIndex {
		b.t.Fatalf("the packets are %s with read index %d; want %s with %d", b.state(), read, state, readIndex)
	}
}

func TestPacketsWithoutTheBarrierBitOverlapAndCompleteInOrder(t *testing.T) {
	b := newBench(t, 8, false)
	b.launch(amdhsa.HeaderBarrier)
	b.expect("s", 0)
	b.launch(0)
	b.expect("ss", 0)
	b.release(1)
	b.expect("ss", 0)
	b.launch(0)
	b.launch(amdhsa.HeaderBarrier)
	b.launch(0)
	b.expect("sssww", 0)
	b.release(0)
	b.expect("ccsww", 2)
	b.release(2)
	b.expect("cccss", 3)
	b.release(4)
	b.release(3)
	b.expect("ccccc", 5)
}

func TestABarrierPacketHoldsBackLaterPacketsOnlyForItsSignals(t *testing.T) {
	const value = benchSignals - 64 + amdhsa.SignalValue
	b := newBench(t, 8, false)
	b.check(b.space.Store64(value, 1))
	b.launch(0)
	b.submit((*amdhsa.Packet)(aql([]uint64{amdhsa.PacketBarrierAnd, value - amdhsa.SignalValue})), 0)
	b.launch(0)
	b.expect("sww", 0)
	b.check(b.space.Store64(value, 0))
	b.expect("sws", 0)
	b.release(0)
	b.expect("ccs", 2)
}

func TestASerialDeviceOverlapsNothing(t *testing.T) {
	b := newBench(t, 8, true)
	b.launch(0)
	b.launch(0)
	b.expect("sw", 0)
	b.release(0)
	b.expect("cs", 1)
}

func TestOnlySoManyPacketsAreUnderWay(t *testing.T) {
	b := newBench(t, 2*maxUnderWay, false)
	for range maxUnderWay + 2 {
		b.launch(0)
	}
	running := strings.Repeat("s", maxUnderWay)
	b.expect(running+"ww", 0)
	b.release(0)
	b.expect("c"+running+"w", 1)
}

// A program takes an index before it waits for that slot to be free.
func TestAFullRingIsNotReadTwice(t *testing.T) {
	b := newBench(t, 2, false)
	b.launch(0)
	b.launch(0)
	b.check(b.space.Store64(b.Ring.WriteIndex, 4))
	b.expect("ss", 0)
	b.release(0)
	b.release(1)
	b.expect("cc", 2)
}

func TestAQueueReportsThePacketThatFailedAndNotThoseThatItStopped(t *testing.T) {
	b := newBench(t, 8, false)
	b.launch(0)
	b.expect("s", 0)
	b.submit(amdhsa.Dispatch{Descriptor: benchKernel}.Packet(), 0)
	select {
	case f := <-b.failure:
		if !errors.As(f.err, new(*PacketError)) || f.dispatch.ID != 1 {
			t.Errorf("dispatch %d failed with %v", f.dispatch.ID, f.err)
		}
	case <-time.After(20 * time.Second):
		t.Fatal("the queue has not failed")
	}
	b.expect("sw", 0)
}

func TestAStoppedQueueReportsItsOldestKernel(t *testing.T) {
	b := newBench(t, 8, false)
	for range 3 {
		b.launch(0)
	}
	b.expect("sss", 0)
	b.Stop()
	if f := <-b.failure; !errors.As(f.err, new(*engine.Stopped)) || f.dispatch.ID != 0 {
		t.Errorf("dispatch %d failed with %v", f.dispatch.ID, f.err)
	}
}
