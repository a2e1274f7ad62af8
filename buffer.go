package softwave

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"unsafe"

	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/tools/check/undefined"
)

// Buffer is a Go slice that a GPU's kernels can reach. They use the slice itself, and not a copy, so
// the program must leave it alone during a launch. An access one byte past its end is a fault.
type Buffer struct {
	// Name, if set, is what findings call the buffer.
	Name string

	gpu    *GPU
	region *vm.Region
	typ    string // of its elements
}

// NewBuffer makes a buffer over a slice of numbers, or of arrays or structs of numbers that have no hidden padding.
// It must not overlap another of the GPU's buffers: pass a [Pointer] into that one instead.
func NewBuffer[T any](g *GPU, data []T) (*Buffer, error) { return newBuffer(g, data, false) }

// NewReadOnlyBuffer is [NewBuffer] for a slice to which any write is a fault.
func NewReadOnlyBuffer[T any](g *GPU, data []T) (*Buffer, error) { return newBuffer(g, data, true) }

func newBuffer[T any](g *GPU, data []T, readOnly bool) (*Buffer, error) {
	memory, err := bytesOf(data)
	if err != nil {
		return nil, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return nil, ErrClosed
	}
	if slices.ContainsFunc(g.buffers, func(b *Buffer) bool { return overlap(b.region.Host, memory) }) {
		return nil, errors.New("the slice overlaps another buffer's; free that one, or pass a Pointer into it")
	}
	b := &Buffer{gpu: g, region: g.device.Place(memory, readOnly), typ: numberType(reflect.TypeFor[T]())}
	g.buffers = append(g.buffers, b)
	return b, nil
}

// bytesOf gives the memory of a slice. It refuses any type that could hold a pointer, so a kernel cannot break Go's own.
func bytesOf[T any](data []T) ([]byte, error) {
	size := int(unsafe.Sizeof(*new(T)))
	if binary.Size([1]T{}) != size {
		return nil, fmt.Errorf("a buffer cannot hold %v; use sized numbers such as int32, and write out a struct's padding as fields", reflect.TypeFor[T]())
	}
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(data))), len(data)*size), nil
}

func overlap(a, b []byte) bool {
	x, y := uintptr(unsafe.Pointer(unsafe.SliceData(a))), uintptr(unsafe.Pointer(unsafe.SliceData(b)))
	return max(x, y) < min(x+uintptr(len(a)), y+uintptr(len(b)))
}

// Address is where kernels see the buffer. It may be stored in a struct or in another buffer.
func (b *Buffer) Address() uint64 { return b.region.Base }

// MoveTo makes kernels see the buffer at another address. That is for data which holds pointers that were made elsewhere.
func (b *Buffer) MoveTo(address uint64) (err error) {
	g := b.gpu
	g.mu.Lock()
	defer g.mu.Unlock()
	if !slices.Contains(g.buffers, b) {
		return errors.New("the buffer has been freed")
	}
	if address != b.region.Base {
		b.region, err = g.device.Move(b.region, address)
	}
	return err
}

// Free takes the slice away from the GPU. Closing the GPU does so too.
func (b *Buffer) Free() {
	g := b.gpu
	g.mu.Lock()
	defer g.mu.Unlock()
	g.buffers = slices.DeleteFunc(g.buffers, func(other *Buffer) bool { return other == b })
	g.device.Space.Unmap(b.region)
}

// Poison marks a slice as uninitialized, by filling it with the word 0xffd5a7c3, which is a NaN.
// Under [Options.Check], a word of a buffer has no value for as long as it holds that pattern.
func Poison[T any](data []T) error {
	memory, err := bytesOf(data)
	undefined.Poison(memory)
	return err
}
