package supervisor

import (
	"bytes"
	"errors"
	"os"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

func TestMemoryEndsWhereThePagesDo(t *testing.T) {
	size := 2 * os.Getpagesize()
	pages := testkit.Must[[]byte](t)(unix.Mmap(-1, 0, 2*size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS))
	defer func() { _ = unix.Munmap(pages) }()
	if err := unix.Mprotect(pages[size:], unix.PROT_NONE); err != nil {
		t.Fatal(err)
	}
	own, start := Memory(os.Getpid()), uint64(uintptr(unsafe.Pointer(&pages[0])))
	end := start + uint64(size)

	copy(pages, bytes.Repeat([]byte("x"), size))
	if _, err := own.String(start); !errors.Is(err, unix.ENAMETOOLONG) {
		t.Errorf("a string that is longer than a path: got %v", err)
	}
	if _, err := own.String(end - 3); !errors.Is(err, unix.EFAULT) {
		t.Errorf("a string that runs off the end: got %v", err)
	}
	if n, err := own.ReadAt(make([]byte, 8), int64(end-3)); n > 3 || !errors.Is(err, unix.EFAULT) {
		t.Errorf("a read that runs off the end: got %d bytes and %v", n, err)
	}
	testkit.Must[int](t)(own.WriteAt([]byte("ab\x00"), int64(end-3)))
	if text, err := own.String(end - 4); text != "xab" || err != nil {
		t.Errorf("a string that ends with the last byte: got %q, %v", text, err)
	}
}
