// Package memory is the cards' memory: one sparse file that softwave and the programs all map.
package memory

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// HugePage is the size and alignment of the host's large pages.
const HugePage = 2 << 20

const arenaSize = 1 << 56

// Arena is one sparse file that softwave and the programs all map. Offsets are
// never used twice, so a stale mapping cannot reach a later block. The first
// HugePage bytes belong to no block.
type Arena struct {
	file *os.File
	info os.FileInfo
	next atomic.Uint64
	// spareMirrors holds the offsets of those that have been freed. No process is left that has mapped them.
	spareMirrors chan uint64
}

// Block is a part of an arena, mapped in softwave.
type Block struct {
	Offset uint64
	Bytes  []byte

	arena   *Arena
	mapping []byte // Bytes and the slack that aligns it

	mu    sync.Mutex    // guards tried
	tried []bool        // for each huge page, whether UseHugePages has asked for it
	count atomic.Uint64 // of those
}

// NewArena makes an empty arena.
func NewArena() (*Arena, error) {
	fd, err := unix.MemfdCreate("softwave", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("cannot create GPU memory: memfd_create: %w", err)
	}
	a := &Arena{file: os.NewFile(uintptr(fd), "GPU memory"), spareMirrors: make(chan uint64, arenaSize/mirrorSize)}
	a.next.Store(HugePage)
	if err = a.file.Truncate(arenaSize); err == nil {
		a.info, err = a.file.Stat()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot create GPU memory (is `ulimit -f` set?): %w", err)
	}
	return a, nil
}

// Open opens the arena's file again, with a position of its own.
func (a *Arena) Open() (*os.File, error) {
	return os.OpenFile(fmt.Sprintf("/proc/self/fd/%d", a.file.Fd()), os.O_RDWR, 0)
}

// Is reports whether path leads to the arena's file.
func (a *Arena) Is(path string) bool {
	info, err := os.Stat(path)
	return err == nil && os.SameFile(info, a.info)
}

// Has reports whether a device and an inode are those of the arena's file.
func (a *Arena) Has(device, inode uint64) bool {
	s := a.info.Sys().(*syscall.Stat_t)
	return s.Dev == device && s.Ino == inode
}

// Allocate gives size bytes of zeros, which take no memory until they are touched.
func (a *Arena) Allocate(size uint64) (*Block, error) {
	span := (size + HugePage - 1) &^ (HugePage - 1)
	if size == 0 || size > arenaSize>>10 {
		return nil, unix.ENOMEM
	}
	return a.mapBlock(a.next.Add(span)-span, size)
}

func (a *Arena) mapBlock(offset, size uint64) (*Block, error) {
	b := &Block{Offset: offset, arena: a}
	var slack uint64
	if size >= HugePage {
		slack = HugePage
	}
	var err error
	b.mapping, err = unix.Mmap(int(a.file.Fd()), int64(b.Offset-slack), int(size+slack), unix.PROT_NONE, unix.MAP_SHARED|unix.MAP_NORESERVE)
	if err != nil {
		return nil, err
	}
	// The mapping is outside Go's heap, so its address is stable.
	var skip uintptr
	if slack > 0 {
		skip = -uintptr(unsafe.Pointer(&b.mapping[0])) % HugePage
	}
	b.Bytes = b.mapping[skip:][:size:size]
	_, err = unix.MmapPtr(int(a.file.Fd()), int64(b.Offset), unsafe.Pointer(&b.Bytes[0]), uintptr(size),
		unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_FIXED|unix.MAP_NORESERVE)
	if err != nil {
		_ = unix.Munmap(b.mapping)
		return nil, err
	}
	return b, nil
}

// UseHugePages backs a part of a block with huge pages at once, where the kernel can
// (from Linux 6.1, even if they are off for shared memory). That is several times
// cheaper than faulting the part in, and spares the TLB. It asks for each page only once, and reports whether none was refused.
func (b *Block) UseHugePages(offset, size uint64) bool {
	pages := uint64(len(b.Bytes)) / HugePage
	if b.count.Load() == pages {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.tried == nil {
		b.tried = make([]bool, pages)
	}
	for i := offset / HugePage; i < pages && i*HugePage < offset+size && b.count.Load() < pages; i++ {
		if b.tried[i] {
			continue
		}
		if !collapse(b.Bytes[i*HugePage:][:HugePage]) {
			b.count.Store(pages)
			return false
		}
		b.tried[i] = true
		b.count.Add(1)
	}
	return true
}

// collapse makes one huge page, and reports whether the kernel has such a thing.
func collapse(page []byte) bool {
	// The kernel does not collapse a range that is all hole, nor one that is busy just now.
	_ = unix.Madvise(page[:os.Getpagesize()], unix.MADV_POPULATE_READ)
	err := unix.Madvise(page, unix.MADV_COLLAPSE)
	return err == nil || errors.Is(err, unix.EAGAIN)
}

// Free returns the block's memory to the host. Nothing may use Bytes any longer.
func (b *Block) Free() {
	_ = unix.Munmap(b.mapping) // it cannot fail for a whole mapping
	b.arena.punch(b.Offset, uint64(len(b.Bytes)))
}

func (a *Arena) punch(offset, size uint64) {
	_ = unix.Fallocate(int(a.file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, int64(offset), int64(size)) // it cannot fail within the file
}
