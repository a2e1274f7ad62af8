package record

import (
	"fmt"
	"math"
	"sort"

	"github.com/zeebo/xxh3"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
)

const (
	// keptBytes bounds the buffers that are kept for later dispatches.
	keptBytes   = 1 << 30
	unknownPage = math.MaxUint64
)

// buffer is the saved part of an allocation, in memory.
type buffer struct {
	address uint64
	data    []byte
	pages   []uint64       // which page of the file each of its own was when last looked at
	sums    []xxh3.Uint128 // of those
	region  vm.Region
}

// bufferAt finds the one that holds an address, among buffers in order.
func bufferAt(buffers []*buffer, address uint64) *buffer {
	i := sort.Search(len(buffers), func(i int) bool { return buffers[i].address > address }) - 1
	if i < 0 || address-buffers[i].address >= uint64(len(buffers[i].data)) {
		return nil
	}
	return buffers[i]
}

func (b *buffer) page(i int) []byte { return b.data[i*pageSize:][:pageSize] }

// holds notes that a page of the buffer is equal to one of the file.
func (b *buffer) holds(i int, number uint64) { b.pages[i], b.sums[i] = number, xxh3.Hash128(b.page(i)) }

// forget notes that the buffer may hold anything.
func (b *buffer) forget() {
	for i := range b.pages {
		b.pages[i] = unknownPage
	}
}

// shelf keeps buffers and code objects from one dispatch to the next, so that what has not changed is not loaded again.
type shelf struct {
	buffers map[[2]uint64]*buffer // by address and end
	bytes   int

	objects     map[string]*codeobject.Object // by content
	objectBytes uint64
}

// object gives a code object, or nil if it is not a valid one. It is only for names: the code that runs is in memory.
func (s *shelf) object(r *Reader, c content) (*codeobject.Object, error) {
	key := fmt.Sprint(c)
	if o, ok := s.objects[key]; ok {
		return o, nil
	}
	data, err := r.content(c)
	if err != nil {
		return nil, err
	}
	if s.objectBytes += c.Size; s.objects == nil || s.objectBytes > keptBytes {
		s.objects, s.objectBytes = map[string]*codeobject.Object{}, c.Size
	}
	s.objects[key], _ = codeobject.Parse(data)
	return s.objects[key], nil
}

// load gives a dispatch's memory as it was at the start.
func (s *shelf) load(r *Reader, d *Dispatch) ([]*buffer, error) {
	var all []*buffer
	used, bytes := map[[2]uint64]*buffer{}, 0
	for _, a := range d.Memory {
		key := [2]uint64{a.Before.Address, a.Before.end()}
		b := s.buffers[key]
		if b == nil {
			n := a.Before.Pages.count()
			b = &buffer{address: key[0], data: make([]byte, n*pageSize), pages: make([]uint64, n), sums: make([]xxh3.Uint128, n)}
			b.forget()
			s.buffers[key], s.bytes = b, s.bytes+len(b.data)
		}
		for i, number := range a.Before.Pages.all() {
			if b.pages[i] == number {
				continue
			}
			page, err := r.page(number)
			if err != nil {
				return nil, err
			}
			copy(b.page(i), page)
			b.holds(i, number)
		}
		b.region = vm.Region{Base: b.address, Size: uint64(len(b.data)), Host: b.data, ReadOnly: a.ReadOnly, Grain: a.Grain}
		all, used[key], bytes = append(all, b), b, bytes+len(b.data)
	}
	if s.bytes-bytes > keptBytes {
		s.buffers, s.bytes = used, bytes
	}
	return all, nil
}
