package gpu

import (
	"slices"
	"testing"
	"time"

	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
)

// sleeper reads the ring's read index at the moment when an interrupt wakes it.
type sleeper struct {
	*testing.T
	index []byte
	saw   chan uint32
}

func (s sleeper) Interrupt(uint32)                               { s.saw <- le.Uint32(s.index) }
func (s sleeper) Failed(_ *Queue, _ *engine.Dispatch, err error) { s.Error(err) }

// kfdtest's QueueLatency fills the whole ring as soon as its event has come.
func TestTheRingIsFreeWhenItsLastPacketInterrupts(t *testing.T) {
	interrupt := pm4(0x49, 0x514, 1<<24, 0, 0, 0, 0, 0)
	call := func(offset, length uint32) words { return pm4(pm4IndirectBuffer, testBuffer+offset, 0, 1<<23|length) }
	const chain = 1 << 20
	for name, c := range map[string]struct {
		sdma          bool
		ring, buffer  words
		written, want uint32
	}{
		"PM4":                  {ring: interrupt, written: 8, want: 8},
		"at a buffer's end":    {ring: call(0, 8), buffer: interrupt, written: 4, want: 4},
		"at a chain's end":     {ring: call(0, 4), buffer: slices.Concat(call(16, chain|8), interrupt), written: 4, want: 4},
		"in a buffer's middle": {ring: call(0, 10), buffer: slices.Concat(interrupt, pm4(pm4Nop, 0)), written: 4, want: 0},
		"SDMA":                 {sdma: true, ring: words{6, 0}, written: 8, want: 8},
	} {
		t.Run(name, func(t *testing.T) {
			ring := encode(c.ring, make(words, 18-len(c.ring)), uint64(c.written))
			space := spaceOf(t, map[uint64][]byte{testRing: ring, testBuffer: encode(c.buffer, uint32(0))})
			m, _ := model.Named("gfx90a")
			host := sleeper{t, ring[64:], make(chan uint32, 1)}
			layout := Ring{PM4: !c.sdma, SDMA: c.sdma, Base: testRing, Size: 64, ReadIndex: testRing + 64, WriteIndex: testRing + 72}
			defer NewDevices(m, 1, nil, NewPoller(t.Context()))[0].StartQueue(t.Context(), layout, space, host).Stop()
			select {
			case got := <-host.saw:
				if got != c.want {
					t.Errorf("the read index is %d, want %d", got, c.want)
				}
			case <-time.After(time.Minute):
				t.Error("no interrupt came")
			}
		})
	}
}
