package gpu

import (
	"encoding/binary"
	"errors"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
)

func pm4(opcode uint32, body ...uint32) words {
	return append(words{3<<30 | uint32(len(body)-1)<<16 | opcode<<8}, body...)
}

const testBuffer = 0x3000

// runCommands runs a buffer of PM4, from a ring or from a vendor packet, on 16 words that count from zero.
func runCommands(t *testing.T, target string, vendor bool, packets ...words) (words, error) {
	t.Helper()
	buffer := slices.Concat(append(packets, pm4(0x49, 0x514, 1<<24, 0, 0, 0, 0, 0))...) // an interrupt
	call := pm4(pm4IndirectBuffer, testBuffer, 0, 1<<23|uint32(len(buffer)))
	ring, written := Ring{PM4: !vendor, Base: testRing, Size: 64, ReadIndex: testRing + 64, WriteIndex: testRing + 72}, len(call)
	if vendor {
		call, written = append(words{amdhsa.VendorPM4 << 16}, call...), 1
	}
	data := words{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}
	memory := map[uint64][]byte{testRing: encode(call, make(words, 18-len(call)), uint64(written)), testData: encode(data), testBuffer: encode(buffer)}
	space := spaceOf(t, memory)
	m, _ := model.Named(target)
	eng, _ := engine.New(engine.Options{Backend: "interp"})
	heard := make(outcomes, 2)
	q := NewDevices(m, 1, eng, NewPoller(t.Context()))[0].StartQueue(t.Context(), ring, space, heard)
	defer q.Stop()
	select {
	case err := <-heard:
		_, _ = binary.Decode(memory[testData], le, data)
		return data, err
	case <-time.After(time.Minute):
		return nil, errors.New("the queue is stuck")
	}
}

func TestPM4Packets(t *testing.T) {
	const d, toMemory, none = testData, 5 << 8, ^uint32(0)
	atomic := func(opcode, address, data, compare uint32) words {
		return pm4(0x1e, opcode, address, 0, data, 0, compare, 0, 0)
	}
	for name, c := range map[string]struct {
		packets []words
		want    words // the first four
	}{
		"fillers":          {[]words{{0xffff1000, 0x80000000}, pm4(pm4Nop, none, none)}, words{0, 1, 2, 3}},
		"write":            {[]words{pm4(0x37, toMemory, d+4, 0, 7, 8)}, words{0, 7, 8, 3}},
		"write one word":   {[]words{pm4(0x37, 1<<16|toMemory, d+4, 0, 7, 8)}, words{0, 8, 2, 3}},
		"copy 64 bits":     {[]words{pm4(0x40, 1<<16|toMemory|1, d+32, 0, d+8, 0)}, words{0, 1, 8, 9}},
		"copy a register":  {[]words{pm4(0x76, 0x241, 77), pm4(0x40, toMemory, 0x2e41, 0, d, 0)}, words{77, 1, 2, 3}},
		"DMA":              {[]words{pm4(0x50, 3<<29|3<<20, d+40, 0, d, 0, 8), pm4(0x50, 2<<29, 5, 0, d+12, 0, 4)}, words{10, 11, 2, 5}},
		"release":          {[]words{pm4(0x49, 0x514, 2<<29, d, 0, 5, 6, 0), pm4(0x49, 0x514, 1<<29, d+8, 0, 7, 8, 0)}, words{5, 6, 7, 3}},
		"wait":             {[]words{pm4(0x3c, 0x15, d+60, 0, 14, 14, 4), pm4(0x93, 0x13, d+8, 0, 2, 3, none, none, 4)}, words{0, 1, 2, 3}},
		"condition":        {[]words{pm4(0x22, d, 0, 0, 5), pm4(0x37, toMemory, d, 0, 9), pm4(0x22, d+4, 0, 0, 5), pm4(0x37, toMemory, d+4, 0, 9)}, words{0, 9, 2, 3}},
		"chain":            {[]words{pm4(0x3f, testBuffer+36, 0, 1<<23|1<<20|8), pm4(0x37, toMemory, d, 0, 9)}, words{0, 1, 2, 3}},
		"swap, and result": {[]words{atomic(39, d+8, 50, 0), pm4(0x40, 1<<16|toMemory|6, 0, 0, d, 0)}, words{2, 3, 50, 0}},
		"compare and swap": {[]words{atomic(8, d+4, 50, 1), atomic(8, d+8, 50, 1)}, words{0, 50, 2, 3}},
		"no carry":         {[]words{atomic(16, d, 1, 0), atomic(15, d+8, none, 0)}, words{none, 1, 1, 3}},
		"signed, unsigned": {[]words{atomic(17, d, none, 0), atomic(18, d+4, none, 0), atomic(19, d+8, none, 0), atomic(20, d+12, none, 0)}, words{none, 1, 2, none}},
		"wrap":             {[]words{atomic(25, d, 9, 0), atomic(25, d+4, 9, 0), atomic(24, d+8, 2, 0), atomic(24, d+12, 9, 0)}, words{9, 0, 0, 4}},
	} {
		for _, vendor := range []bool{false, true} {
			if got, err := runCommands(t, "gfx1100", vendor, c.packets...); err != nil || !slices.Equal(got[:4], c.want) {
				t.Errorf("%s: want %v, got %v, %v", name, c.want, got, err)
			}
		}
	}
}

// Each of eight dies carries out a vendor packet, and only one a PM4 queue.
func TestPM4OnSeveralDies(t *testing.T) {
	add := func(word uint32) words { return pm4(0x1e, 15, testData+4*word, 0, 100, 0, 0, 0, 0) }
	for vendor, want := range map[bool]words{true: {800, 201, 2, 803}, false: {100, 1, 2, 103}} {
		got, err := runCommands(t, "gfx942", vendor, add(0), pm4(0x23, 0x06<<24|9), add(1), pm4(0x23, 9), add(2), add(3))
		if err != nil || !slices.Equal(got[:4], want) {
			t.Errorf("want %v, got %v, %v", want, got, err)
		}
	}
}

func TestPM4Failures(t *testing.T) {
	groups, code := pm4(0x76, 0x207, 64, 1, 1), pm4(0x76, 0x20c, 1, 0)
	for want, packets := range map[string][]words{
		`packet at 0x3000 has the header 0x0+, of type 0`: {{0}},
		`packet at 0x3000 has opcode 0x2d`:                {pm4(0x2d, 0, 0)},
		`NOP at 0x3000 has 102 words, but only 9`:         {{3<<30 | 100<<16 | pm4Nop<<8}},
		`WRITE_DATA .* wrong count`:                       {pm4(0x37, 0)},
		`WRITE_DATA .* not a multiple of 4`:               {pm4(0x37, 5<<8, testData+1, 0, 0)},
		`COPY_DATA .* SRC_SEL 3`:                          {pm4(0x40, 3, 0, 0, 0, 0)},
		`WAIT_REG_MEM .* comparison 7`:                    {pm4(0x3c, 0x17, testData, 0, 0, 0, 0)},
		`WAIT_REG_MEM .* register 0x1234 to change`:       {pm4(0x3c, 3, 0x1234, 0, 1, 1, 0)},
		`INDIRECT_BUFFER .* CHAIN`:                        {pm4(0x3f, testBuffer, 0, 1<<23|4)},
		`PRED_EXEC .* covers 99 words`:                    {pm4(0x23, 99)},
		`SET_SH_REG .* from 0x2c00 on`:                    {pm4(0x76, 0, 0)},
		`SET_UCONFIG_REG .* thread trace`:                 {pm4(0x79, 0x336, 1)},
		`DISPATCH_DIRECT .* groups of 0 threads`:          {pm4(0x15, 1, 1, 1, 1)},
		`DISPATCH_DIRECT .* no code`:                      {groups, pm4(0x15, 1, 1, 1, 1)},
		`DISPATCH_DIRECT .* COMPUTE_START_Y 2`:            {groups, pm4(0x76, 0x205, 2), pm4(0x15, 1, 1, 1, 1)},
		`DISPATCH_DIRECT .* 131072 bytes of LDS`:          {groups, code, pm4(0x76, 0x213, 256<<15), pm4(0x15, 1, 1, 1, 1)},
		`DISPATCH_INDIRECT .* scratch in several groups`:  {groups, code, pm4(0x76, 0x213, 1), pm4(0x16, testData+4, 0, 1)},
	} {
		for vendor, cause := range map[bool]Cause{false: BadPacket, true: BadVendorPacket} {
			_, err := runCommands(t, "gfx90a", vendor, packets...)
			if bad, ok := err.(*PacketError); !ok || bad.Cause != cause || !regexp.MustCompile(want).MatchString(bad.Reason) {
				t.Errorf("want %q, got %v", want, err)
			}
		}
	}
	if _, err := runCommands(t, "gfx90a", false, pm4(0x37, 5<<8, testData+60, 0, 1, 2)); !errors.As(err, new(*vm.Unmapped)) {
		t.Errorf("a write past the end gave %v", err)
	}
}

func TestPM4Grids(t *testing.T) {
	m, _ := model.Named("gfx90a")
	for initiator, want := range map[uint32][3]uint32{0: {192, 10, 7}, initiatorPartialGroups: {138, 10, 7}, initiatorInThreads: {3, 5, 7}} {
		s, d := &stream{Queue: new(Queue)}, &engine.Dispatch{Device: &engine.Device{Arch: m.Arch}}
		copy(s.commands.compute[regThreads:], words{10<<16 | 64, 2, 1})
		if err := s.shape(d, words{3, 5, 7}, initiator); err != nil || d.Grid != want || d.Block != [3]uint16{64, 2, 1} {
			t.Errorf("initiator %#x: want %v, got %v in groups of %v, %v", initiator, want, d.Grid, d.Block, err)
		}
	}
}
