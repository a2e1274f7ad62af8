package gpu

import (
	"errors"
	"testing"
	"time"

	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
)

// outcomes gets nil for an interrupt, and the error for a failure.
type outcomes chan error

func (o outcomes) Interrupt(uint32)                               { o <- nil }
func (o outcomes) Failed(_ *Queue, _ *engine.Dispatch, err error) { o <- err }

const (
	testRing = 0x1000
	testData = 0x2000
)

// spaceOf maps some bytes at each address.
func spaceOf(t *testing.T, memory map[uint64][]byte) *vm.Space {
	t.Helper()
	space := new(vm.Space)
	for base, host := range memory {
		if err := space.Map(&vm.Region{Base: base, Size: uint64(len(host)), Host: host}); err != nil {
			t.Fatal(err)
		}
	}
	return space
}

// runSDMA runs packets, placed so that they wrap round the ring, on 256 bytes that count from zero.
func runSDMA(t *testing.T, words ...uint32) ([]byte, error) {
	t.Helper()
	const size, first = 256, 248
	ring, data := make([]byte, size+16), make([]byte, 256)
	for i := range data {
		data[i] = byte(i)
	}
	words = append(words, 6, 0) // a trap
	for i, w := range words {
		le.PutUint32(ring[(first+4*i)%size:], w)
	}
	le.PutUint64(ring[size:], first)
	le.PutUint64(ring[size+8:], uint64(first+4*len(words)))
	space := spaceOf(t, map[uint64][]byte{testRing: ring, testData: data})
	m, _ := model.Named("gfx90a")
	heard := make(outcomes, 2)
	q := NewDevices(m, 1, nil, NewPoller(t.Context()))[0].StartQueue(t.Context(), Ring{SDMA: true, Base: testRing, Size: size, ReadIndex: testRing + size, WriteIndex: testRing + size + 8}, space, heard)
	defer q.Stop()
	select {
	case err := <-heard:
		return data, err
	case <-time.After(time.Minute):
		return nil, errors.New("the queue is stuck")
	}
}

func TestSDMAPackets(t *testing.T) {
	for name, c := range map[string]struct {
		words []uint32
		want  string // the first eight bytes
	}{
		"copy":       {[]uint32{1, 2, 0, testData + 'a', 0, testData + 1, 0}, "\x00abc\x04\x05\x06\x07"},
		"rectangle":  {[]uint32{0x401, testData, 0, 'a', 7 << 13, 0, testData, 0, 0, 3 << 13, 0, 1<<16 | 1, 0}, "ab\x02\x03ij\x06\x07"},
		"fill words": {[]uint32{2<<30 | 11, testData, 0, 0x64636261, 4}, "abcdabcd"},
		"fill bytes": {[]uint32{11, testData + 1, 0, 'z', 2}, "\x00zzz\x04\x05\x06\x07"},
		"pad, fence": {[]uint32{2 << 16, 99, 99, 5, testData + 4, 0, 0x64636261}, "\x00\x01\x02\x03abcd"},
		"write":      {[]uint32{2, testData, 0, 1, 0x64636261, 0x68676665}, "abcdefgh"},
		"broadcast":  {[]uint32{1<<27 | 1, 1, 0, testData + 'a', 0, testData, 0, testData + 4, 0}, "ab\x02\x03ab\x06\x07"},
		"condition":  {[]uint32{9, testData, 0, 1, 4, 5, testData, 0, 0, 9, testData, 0, 0x03020100, 4, 5, testData + 4, 0, 0x64636261}, "\x00\x01\x02\x03abcd"},
		"increment":  {[]uint32{0x107, testData, 0}, "\x01\x01\x02\x03\x04\x05\x06\x07"},
		"swap":       {[]uint32{7<<25 | 10, testData, 0, 0x64636261, 0, 0, 0, 0}, "abcd\x04\x05\x06\x07"},
		"decrement":  {[]uint32{47<<25 | 10, testData, 0, ^uint32(0), ^uint32(0), 0, 0, 0}, "\xff\x00\x02\x03\x04\x05\x06\x07"},
	} {
		if data, err := runSDMA(t, c.words...); err != nil || string(data[:8]) != c.want {
			t.Errorf("%s: want %q, got %.8q, %v", name, c.want, data, err)
		}
	}
}

func TestSDMAFailures(t *testing.T) {
	_, err := runSDMA(t, 1, 99, 0, testData+200, 0, testData, 0)
	if unmapped, ok := errors.AsType[*vm.Unmapped](err); !ok || unmapped.Address != testData+256 {
		t.Errorf("a copy past the end gave %v", err)
	}
	for _, header := range []uint32{0x77, 1} { // unknown, and cut short
		if _, err := runSDMA(t, header); !errors.As(err, new(*PacketError)) {
			t.Errorf("header %#x gave %v", header, err)
		}
	}
}
