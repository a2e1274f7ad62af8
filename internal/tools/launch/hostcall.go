package launch

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
)

// This file is the host's side of hostcalls, as the ROCm device library (ockl) makes them. A wave takes a packet from
// a stack of free ones, fills in eight words for each lane, pushes it on a stack of ready ones, and rings a doorbell.
// It then spins until the host clears the packet's control word. A stack names a packet by its index, with a tag in the higher bits.

// The layout of the buffer. The device library fixes the fields; the places of the doorbell and the packets are softwave's choice.
const (
	atHeaders, atPayloads, atDoorbell, atFree, atReady, atIndexMask = 0, 8, 16, 24, 32, 40

	doorbell, signalMailbox, mailbox, firstHeader = 64, 16, 128, 192

	headerNext, headerLanes, headerService, headerControl, headerSize = 0, 8, 16, 20, 24

	slotSize, payloadSize = 64, 64 * 64
)

// A message is sent in parts. The first word of each has these flags, the number of words that follow, and the host's ID for it.
const (
	servicePrintf, serviceMalloc = 2, 3

	partBegins, partEnds, lengthShift, idShift = 1, 2, 5, 8
	// mostMessageBytes bounds all the messages that have begun and not ended.
	mostMessageBytes = 1 << 30
)

type hostcalls struct {
	*vm.Region
	packets int // a power of two
	print   func(toStderr bool, text []byte) error

	mu       sync.Mutex // guards the rest
	messages map[uint64][]byte
	lastID   uint64
	held     int
	failure  error
}

// hostcallPackets is enough for each wave that the GPU holds at once.
func hostcallPackets(m *model.Model) int {
	return 1 << bits.Len(uint(min(m.ComputeUnits*m.SIMDsPerCU*m.WavesPerSIMD, 1<<16)))
}

func hostcallSize(packets int) int { return firstHeader + packets*(headerSize+payloadSize) }

func (h *hostcalls) header(packet uint64) []byte {
	return h.Host[firstHeader+int(packet%uint64(h.packets))*headerSize:][:headerSize]
}

func (h *hostcalls) slot(packet uint64, lane int) []byte {
	return h.Host[firstHeader+h.packets*headerSize+int(packet%uint64(h.packets))*payloadSize+lane*slotSize:][:slotSize]
}

// reset makes all the packets free.
func (h *hostcalls) reset() {
	clear(h.Host[:firstHeader+h.packets*headerSize])
	for at, value := range map[int]uint64{
		atHeaders: h.Base + firstHeader, atPayloads: h.Base + firstHeader + uint64(h.packets)*headerSize,
		atDoorbell: h.Base + doorbell, atFree: uint64(h.packets), atIndexMask: uint64(h.packets) - 1,
		doorbell + signalMailbox: h.Base + mailbox, // a signal raises an interrupt only if it has one
	} {
		le.PutUint64(h.Host[at:], value)
	}
	for packet := range uint64(h.packets) - 1 {
		le.PutUint64(h.header(packet)[headerNext:], packet+1)
	}
	h.messages, h.held, h.failure = map[uint64][]byte{}, 0, nil
}

// begin is for one dispatch. Its context ends if a call cannot be served, and end then says why.
func (h *hostcalls) begin(parent context.Context) (ctx context.Context, interrupt func(uint32), end func(result error) error) {
	ctx, stop := context.WithCancel(parent)
	interrupt = func(uint32) {
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.failure == nil {
			if h.failure = h.serveReady(); h.failure != nil {
				stop()
			}
		}
	}
	return ctx, interrupt, func(result error) error {
		stop()
		failure := h.failure
		if result != nil || failure != nil {
			h.reset() // waves may have ended with packets in hand
		}
		return failure
	}
}

// serveReady answers the packets that wait. Its two atomics are aligned, because the buffer begins a page.
func (h *hostcalls) serveReady() error {
	packet := atomic.SwapUint64((*uint64)(unsafe.Pointer(&h.Host[atReady])), 0)
	for served := 0; packet != 0; served++ {
		header := h.header(packet)
		switch service := le.Uint32(header[headerService:]); {
		case served == h.packets:
			return errors.New("has overwritten the buffer of printf")
		case service == serviceMalloc:
			return errors.New("calls malloc or new, which need the HIP runtime; start its program with `softwave run`")
		case service != servicePrintf:
			return fmt.Errorf("asks the host for service %d, which needs the HIP runtime; start its program with `softwave run`", service)
		}
		for lanes := le.Uint64(header[headerLanes:]); lanes != 0; lanes &= lanes - 1 {
			if err := h.receive(h.slot(packet, bits.TrailingZeros64(lanes))); err != nil {
				return err
			}
		}
		packet = le.Uint64(header[headerNext:]) // before the wave may use the packet again
		atomic.StoreUint32((*uint32)(unsafe.Pointer(&header[headerControl])), 0)
	}
	return nil
}

// receive takes one lane's part of a message, and leaves the answer in its place.
func (h *hostcalls) receive(slot []byte) error {
	word := le.Uint64(slot)
	if word&partBegins != 0 {
		h.lastID++
		word, h.messages[h.lastID] = word&(1<<idShift-1)&^partBegins|h.lastID<<idShift, nil
	}
	id, part := word>>idShift, slot[8:][:8*(word>>lengthShift&7)]
	message, known := h.messages[id]
	if h.held += len(part); !known || h.held+64*len(h.messages) > mostMessageBytes {
		return errors.New("sent printf a message that was never begun, or that does not end")
	}
	if message = append(message, part...); word&partEnds == 0 {
		h.messages[id] = message
		le.PutUint64(slot, word)
		return nil
	}
	delete(h.messages, id)
	h.held -= len(message)
	// The message is a word that picks the stream, the format, and the arguments.
	args := &packedArguments{message}
	toStderr := args.number().bits&1 != 0
	text, err := sprintf(args.text(), args)
	if le.PutUint64(slot, uint64(len(text))); err != nil {
		return err
	}
	return h.print(toStderr, text)
}
