package gpu

import (
	"context"
	"fmt"
)

// This file has the registers that PM4 packets read and write. Their addresses count dwords.

const (
	shaderSpace = 0x2c00
	configSpace = 0xc000

	// Each queue has its own compute registers.
	computeSpace     = 0x2e00
	computeRegisters = 0x80

	hdpFlushRequest = 0xe26
	hdpFlushDone    = 0xe27
)

// The compute registers, from computeSpace. The rest only tune speed, or say where scratch is, which softwave keeps itself.
const (
	regStart          = 0x04 // x, y and z
	regThreads        = 0x07 // the same
	regCountEnable    = 0x0b
	regProgram        = 0x0c // low and high
	regResources      = 0x12 // 1 and 2
	regScratchSize    = 0x18
	regResources3     = 0x28
	regResources3CDNA = 0x2d
	regUserData       = 0x40
)

func (s *stream) setShaderRegisters(_ context.Context, w words) error {
	first := shaderSpace + uint64(w[1]&0xffff)
	if first < computeSpace || first+uint64(len(w)-2) > computeSpace+computeRegisters {
		return malformed("sets %d registers from %#x on; those of a compute queue are from %#x to %#x", len(w)-2, first, computeSpace, computeSpace+computeRegisters-1)
	}
	return s.setRegisters(first, 1, w[2:])
}

func (s *stream) setConfigRegisters(_ context.Context, w words) error {
	return s.setRegisters(configSpace+uint64(w[1]&0xffff), 1, w[2:])
}

func (s *stream) setRegisters(address, step uint64, values words) error {
	for _, v := range values {
		switch {
		case address-computeSpace < computeRegisters:
			if s.commands.compute[address-computeSpace] = v; address-computeSpace == regCountEnable {
				s.counted.Store(v&1 != 0)
			}
		case s.Device.traces(address):
			return errThreadTrace()
		case address == regMonitor && v>>4&15 == monitorStart:
			return malformed("starts streaming counters (SPM), which softwave does not model")
		case !s.Device.counters.set(address, v):
			s.Device.warn(fmt.Sprintf("a PM4 packet writes register %#x, which is not modelled; the write is ignored", address))
		}
		address += step
	}
	return nil
}

// register reads a register of the first die that carries out the packet.
func (s *stream) register(address uint64) uint32 {
	if address-computeSpace < computeRegisters {
		return s.commands.compute[address-computeSpace]
	}
	return s.Device.counters.get(address, s.active())
}

// traces says whether a register is one of SQ_THREAD_TRACE_*.
func (d *Device) traces(address uint64) bool {
	switch d.Model.Arch.Generation() {
	case 9:
		return address-0xc330 < 0x14
	case 10:
		return address-0x2340 < 0x10
	}
	return address-0xd9e8 < 0x18
}

func errThreadTrace() error {
	return malformed("sets up a thread trace (SQTT), which softwave does not model; use counters or `softwave profile`")
}
