package span

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Table is an array of integers that start as zero. A large one takes memory only
// where it is used. Items is valid for as long as the Table can be reached.
type Table[T ~uint8 | ~uint64] struct {
	Items  []T
	mapped []byte
}

// huge is the size from which a table asks for huge pages.
const huge = 4 << 20

// NewTable makes a table of at least n items, aligned to eight bytes.
func NewTable[T ~uint8 | ~uint64](n uint64) *Table[T] {
	n = n&^7 + 16
	t, size := new(Table[T]), int(n)*int(unsafe.Sizeof(T(0)))
	if size >= large {
		t.mapped, _ = unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	}
	if t.mapped == nil {
		t.Items = make([]T, n)
		return t
	}
	if size >= huge {
		_ = unix.Madvise(t.mapped, unix.MADV_HUGEPAGE) // only a speed-up
	}
	t.Items = unsafe.Slice((*T)(unsafe.Pointer(&t.mapped[0])), n)
	runtime.AddCleanup(t, func(mapped []byte) { _ = unix.Munmap(mapped) }, t.mapped)
	return t
}

// Clear makes every item zero again, and gives back the memory of a large table.
func (t *Table[T]) Clear() {
	if t.mapped == nil || unix.Madvise(t.mapped, unix.MADV_DONTNEED) != nil {
		clear(t.Items)
	}
}

// Around is the aligned 32 bits that hold byte i of a table, for atomic use.
func Around(t *Table[uint8], i uint64) *uint32 {
	return (*uint32)(unsafe.Pointer(&t.Items[i&^3:][:4][0]))
}
