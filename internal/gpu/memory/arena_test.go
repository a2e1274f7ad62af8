package memory

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

// newArena gives an arena, and its file as a program would open it.
func newArena(t *testing.T) (*Arena, *os.File) {
	a := testkit.Must[*Arena](t)(NewArena())
	f := testkit.Must[*os.File](t)(a.Open())
	t.Cleanup(func() { _ = f.Close() })
	return a, f
}

// resident is how much memory the kernel says that a file takes.
func resident(t *testing.T, f *os.File) int64 {
	var info unix.Stat_t
	if err := unix.Fstat(int(f.Fd()), &info); err != nil {
		t.Fatal(err)
	}
	return 512 * info.Blocks
}

func TestAProgramSeesEachBlockAtItsOffset(t *testing.T) {
	a, f := newArena(t)
	end := uint64(HugePage)
	for _, size := range []uint64{8, 4096, HugePage, HugePage + 8, 4096} {
		b := testkit.Must[*Block](t)(a.Allocate(size))
		if b.Offset < end || b.Offset%HugePage != 0 || uint64(cap(b.Bytes)) != size {
			t.Fatalf("%d bytes: got %d at %#x, though offsets up to %#x have been used", size, cap(b.Bytes), b.Offset, end)
		}
		if address := uintptr(unsafe.Pointer(&b.Bytes[0])); size >= HugePage && address%HugePage != 0 {
			t.Errorf("%d bytes are mapped at %#x, where huge pages cannot back them", size, address)
		}
		end = b.Offset + size
		copy(b.Bytes, "from")
		seen := make([]byte, 4)
		_, readErr := f.ReadAt(seen, int64(b.Offset))
		_, writeErr := f.WriteAt([]byte("back"), int64(end-4))
		if err := errors.Join(readErr, writeErr); err != nil || string(seen) != "from" || !bytes.HasSuffix(b.Bytes, []byte("back")) {
			t.Errorf("%d bytes: the program read %q, and softwave %q; %v", size, seen, b.Bytes[size-4:], err)
		}
		b.Free()
	}
}

func TestOnlyTouchedPagesTakeMemoryUntilTheyAreFreed(t *testing.T) {
	a, f := newArena(t)
	b := testkit.Must[*Block](t)(a.Allocate(1 << 30))
	if n := resident(t, f); n != 0 {
		t.Errorf("an untouched block takes %d bytes", n)
	}
	b.Bytes[1<<29] = 1
	if n := resident(t, f); n == 0 || n > HugePage {
		t.Errorf("one touched byte takes %d", n)
	}
	if b.Free(); resident(t, f) != 0 {
		t.Errorf("a freed block takes %d bytes", resident(t, f))
	}
}

func TestHugePagesAreGivenOnlyToThePartAskedFor(t *testing.T) {
	a, f := newArena(t)
	b := testkit.Must[*Block](t)(a.Allocate(16 * HugePage))
	defer b.Free()
	b.Bytes[4*HugePage] = 7
	if !b.UseHugePages(4*HugePage-1, 2) {
		t.Skip("this kernel has no huge pages for shared memory")
	}
	if n := resident(t, f); n > 2*HugePage || b.Bytes[4*HugePage] != 7 {
		t.Errorf("two bytes take %d, and the one that was written is %d", n, b.Bytes[4*HugePage])
	}
}

func TestImpossibleSizesAreOutOfMemory(t *testing.T) {
	a, _ := newArena(t)
	for _, size := range []uint64{0, 1 << 50, 1<<64 - 1} {
		if _, err := a.Allocate(size); !errors.Is(err, unix.ENOMEM) {
			t.Errorf("%#x bytes: got %v", size, err)
		}
	}
}

func TestAnArenaKnowsItsOwnFile(t *testing.T) {
	a, own := newArena(t)
	_, other := newArena(t)
	for f, want := range map[*os.File]bool{own: true, other: false} {
		if got := a.Is(fmt.Sprintf("/proc/self/fd/%d", f.Fd())); got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}
