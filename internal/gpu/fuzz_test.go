package gpu

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/testkit"
)

// The pages of a queue that is fuzzed. On the host, a page that nothing may touch lies around each.
const (
	page = 0x1000

	fuzzRing     = 1 * page
	fuzzData     = 2 * page
	fuzzRemote   = 3 * page
	fuzzReadOnly = 4 * page // holds a kernel
	fuzzIndexes  = 6 * page

	untouched = 0xa5
)

type remotePage []byte

func (r remotePage) ReadAt(p []byte, off int64) (int, error) {
	return copy(p, r[off:][:len(p):page-off]), nil
}

func (r remotePage) WriteAt(p []byte, off int64) (int, error) {
	return copy(r[off:][:len(p):page-off], p), nil
}

func (r remotePage) Update(off int64, size int, f func(uint64) uint64) (uint64, error) {
	return vm.UpdateWord(r[off:][:size], f), nil
}

// lastFailure is an Owner that keeps why its queue stopped.
type lastFailure struct{ err error }

func (*lastFailure) Interrupt(uint32)                                 {}
func (l *lastFailure) Failed(_ *Queue, _ *engine.Dispatch, err error) { l.err = err }

// emptyKernel is a descriptor, and s_endpgm 256 bytes after it.
func emptyKernel(m *model.Model) []byte {
	kernel := make([]byte, page)
	le.PutUint64(kernel[16:], 256)
	le.PutUint32(kernel[256:], 0xbf810000)
	if m.Arch.Generation() >= 11 {
		le.PutUint32(kernel[256:], 0xbfb00000)
	}
	return kernel
}

// language is what a ring holds.
type language uint8

const (
	inAQL language = iota
	inSDMA
	inPM4
	languages
)

// servePackets serves a ring until it is empty or fails, or patience ends. data starts the
// writable pages. It gives the failure, and checks that no other memory has changed.
func servePackets(t *testing.T, d *Device, in language, packets, data []byte, patience time.Duration) error {
	t.Helper()
	host, space := bytes.Repeat([]byte{untouched}, 11*page), new(vm.Space)
	defer d.engine.Forget(space)
	contents := [][]byte{packets, data, data, emptyKernel(d.Model), nil}
	for i, base := range []uint64{fuzzRing, fuzzData, fuzzRemote, fuzzReadOnly, fuzzIndexes} {
		r := &vm.Region{Base: base, Size: page, Host: host[(2*i+1)*page:][:page:page], ReadOnly: base == fuzzReadOnly}
		clear(r.Host)
		if copy(r.Host, contents[i]); base == fuzzRemote {
			r.Host, r.Remote = nil, remotePage(r.Host)
		}
		if err := space.Map(r); err != nil {
			t.Fatal(err)
		}
	}
	ring, written := Ring{SDMA: in == inSDMA, PM4: in == inPM4, Base: fuzzRing, Size: page, ReadIndex: fuzzIndexes + amdhsa.QueueReadIndex, WriteIndex: fuzzIndexes}, uint64(len(packets))
	written /= [...]uint64{inAQL: amdhsa.PacketSize, inSDMA: 1, inPM4: 4}[in]
	_ = space.Store64(ring.WriteIndex, written)

	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var owner lastFailure
	q := d.StartQueue(t.Context(), ring, space, &owner)
	for read, stopped := uint64(0), false; read < written && !stopped && ctx.Err() == nil; read, _ = space.Load64(ring.ReadIndex) {
		select {
		case <-q.done:
			stopped = true
		case <-time.After(time.Microsecond):
		}
	}
	q.Stop()
	q.Works(0, q.Submitted())
	q.Raise(BadPacket)

	for i := 0; i < len(host); i += 2 * page {
		if bytes.Count(host[i:][:page], []byte{untouched}) != page {
			t.Errorf("page %d of the host, which is not mapped, has changed", i/page)
		}
	}
	if !bytes.Equal(space.Find(fuzzReadOnly).Host, emptyKernel(d.Model)) {
		t.Error("read-only memory has changed")
	}
	return owner.err
}

func encode(fields ...any) (data []byte) {
	for _, f := range fields {
		data, _ = binary.Append(data, le, f)
	}
	return data
}

func aql(fields ...any) []byte {
	packet := make([]byte, amdhsa.PacketSize)
	copy(packet, encode(fields...))
	le.PutUint64(packet[56:], fuzzData+64) // the completion signal
	return packet
}

// Packets that succeed, on goodData: a signal at zero, a signal with a mailbox, and PM4 commands.
var (
	goodData = encode([16]uint64{9: 1, 10: fuzzRemote + 512, 11: 7}, []uint32{3<<30 | pm4Nop<<8, 0, 3<<30 | 5<<16 | pm4AcquireMem<<8, 0})
	goodAQL  = [][]byte{
		aql([]uint16{amdhsa.PacketDispatch, 3, 64, 2, 1, 0}, []uint32{200, 3, 2, 16, 256}, []uint64{fuzzReadOnly, fuzzData}),
		aql([]uint64{amdhsa.PacketBarrierAnd, fuzzData, fuzzRemote}),
		aql([]uint64{amdhsa.PacketBarrierOr, fuzzRemote + 64, fuzzData}),
		aql([]uint64{amdhsa.VendorBarrierValue << 16, fuzzData, 1, 0xff, 2}),
		aql([]uint64{amdhsa.VendorPM4 << 16, fuzzData + 128, 9}),
	}
	goodSDMA = [][]byte{
		encode([]uint32{1, 5000, 0, fuzzRemote, 0, fuzzData, 0}),
		encode([]uint32{0x401, fuzzReadOnly, 0, 1, 1 << 16, 63, fuzzRemote, 0, 0, 1 << 16, 15, 1<<16 | 1, 1}),
		encode([]uint32{2<<30 | 11, fuzzData, 0, 0x64636261, 4200}),
		encode([]uint32{2 << 16, 99, 99, 5, fuzzData + 4, 0, 1, 6, 0}),
		encode([]uint32{1<<31 | 2<<28 | 8, fuzzData + 1024, 0, ^uint32(0), 0xff, 0}),
		encode([]uint32{2, fuzzData, 0, 1, 5, 6, 9, fuzzData, 0, 0, 3, 0x107, fuzzData, 0, 1<<27 | 1, 9, 0, fuzzRemote, 0, fuzzData, 0, fuzzData + 99, 0}),
		encode([]uint32{47<<25 | 10, fuzzRemote, 0, 1, 0, 0, 0, 0, 0x20d, fuzzData, 0, 0x111, 0, 0, 0, 0}),
	}
	goodPM4 = [][]byte{
		encode(pm4(0x76, 0x207, 64, 2, 1, 0, 1, fuzzReadOnly>>8+1, 0), pm4(0x76, 0x212, 0, 1<<15|2<<1), pm4(0x15, 3, 2, 1, 1),
			pm4(0x49, 0x514, 3<<29|2<<24, fuzzData, 0, 0, 0, 0), pm4(0x46, 0x407)),
		encode(pm4(0x3f, fuzzData+128, 0, 1<<23|9), pm4(0x22, fuzzData+16, 0, 0, 5), pm4(0x37, 5<<8, fuzzRemote, 0, 1)),
		encode(pm4(0x1e, 1<<8|40, fuzzRemote+8, 0, 1, 0, 0, 0, 0), pm4(0x40, 5<<8|6, 0, 0, fuzzData, 0), pm4(0x3c, 0x13, fuzzRemote+8, 0, 1, 1, 4)),
		encode(pm4(0x50, 0, fuzzReadOnly, 0, fuzzData+1024, 0, 4000), pm4(0x79, 0x19c0, 4), pm4(0x79, 0x1808, 1), pm4(0x40, 5<<8, 0xd1c0, 0, fuzzData, 0)),
	}
	goodPackets = [...][][]byte{inAQL: goodAQL, inSDMA: goodSDMA, inPM4: goodPM4}
)

func fuzzDevices(t testing.TB) (devices []*Device) {
	t.Helper()
	eng, err := engine.New(engine.Options{Threads: 1})
	if err != nil {
		t.Fatal(err)
	}
	poller := NewPoller(t.Context())
	for _, name := range []string{"gfx90a", "gfx1201"} {
		m, _ := model.Named(name)
		devices = append(devices, NewDevices(m, 1, eng, poller)...)
	}
	return devices
}

func TestGoodPackets(t *testing.T) {
	for _, d := range fuzzDevices(t) {
		for in := range languages {
			if err := servePackets(t, d, in, slices.Concat(goodPackets[in]...), goodData, time.Minute); err != nil {
				t.Errorf("%s, language %d: %v", d.Model.Target, in, err)
			}
		}
	}
}

// serveAnything is for packets that may fail, or never end.
func serveAnything(t *testing.T, d *Device, in language, packets, data []byte) {
	t.Helper()
	switch err := servePackets(t, d, in, packets, data, 3*time.Millisecond); {
	case err == nil, errors.As(err, new(*PacketError)), errors.As(err, new(*Blocked)), errors.As(err, new(*vm.Unmapped)):
	case errors.As(err, new(*engine.Fault)), errors.As(err, new(*engine.Invalid)), errors.As(err, new(*engine.Stopped)):
	case errors.As(err, new(*engine.Trap)), errors.As(err, new(*engine.Unsupported)):
	default:
		t.Errorf("the queue stopped with a %T, which the driver does not know: %v", err, err)
	}
}

func TestSpoiledPackets(t *testing.T) {
	for _, d := range fuzzDevices(t) {
		for in, good := range goodPackets {
			for _, packets := range good {
				for spoiled := range testkit.Spoiled(packets) {
					serveAnything(t, d, language(in), spoiled, goodData)
				}
			}
		}
	}
}

// A program may put anything in its write index.
func TestWildWriteIndex(t *testing.T) {
	q := &Queue{Ring: Ring{Base: fuzzRing, Size: page}, space: new(vm.Space)}
	if q.Works(0, 1<<63) {
		t.Error("a ring with no packets holds work")
	}
}

func FuzzPackets(f *testing.F) {
	for in, good := range goodPackets {
		for i, packets := range append(good, slices.Concat(good...)) {
			f.Add(uint8(in), uint8(i), packets, goodData)
		}
	}
	devices := fuzzDevices(f)
	f.Fuzz(func(t *testing.T, kind, device uint8, packets, data []byte) {
		in := language(kind) % languages
		for packet := range slices.Chunk(packets, amdhsa.PacketSize) {
			if in == inAQL && len(packet) == amdhsa.PacketSize && le.Uint32(packet[24:])-(1<<16) <= 2<<20-1<<16 {
				t.Skip("so much scratch is allowed, but may take longer to clear than the fuzzer waits")
			}
		}
		serveAnything(t, devices[int(device)%len(devices)], in, packets, data)
	})
}
