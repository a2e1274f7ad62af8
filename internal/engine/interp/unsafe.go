package interp

import (
	"sync/atomic"
	"unsafe"
)

// This file holds the package's uses of unsafe. Each reinterprets memory that
// the caller already holds, within its length; the host is little-endian.

func unsafeOne(p *uint32) []uint32 { return unsafe.Slice(p, 1) }

// read loads all of p, which is 1, 2, 4 or 8 bytes, in one access.
func read(p []byte) uint64 {
	at := unsafe.Pointer(&p[0])
	switch len(p) {
	case 1:
		return uint64(p[0])
	case 2:
		return uint64(*(*uint16)(at))
	case 4:
		return uint64(*(*uint32)(at))
	}
	return *(*uint64)(at)
}

// write is the reverse of read.
func write(p []byte, x uint64) {
	at := unsafe.Pointer(&p[0])
	switch len(p) {
	case 1:
		p[0] = byte(x)
	case 2:
		*(*uint16)(at) = uint16(x)
	case 4:
		*(*uint32)(at) = uint32(x)
	default:
		*(*uint64)(at) = x
	}
}

// exchange stores words in p, which is 8 or 16 bytes, or loads them, in one access.
// It is a call so that the compiler cannot take the words apart.
//
//go:noinline
func exchange(p []byte, words *[4]uint32, store bool) {
	to, from := unsafe.Pointer(words), unsafe.Pointer(&p[0])
	if store {
		to, from = from, to
	}
	if len(p) == 8 {
		*(*uint64)(to) = *(*uint64)(from)
	} else {
		*(*[16]byte)(to) = *(*[16]byte)(from)
	}
}

// swapIfEqual is compare-and-swap on p, which is 4 or 8 bytes and aligned.
func swapIfEqual(p []byte, old, next uint64) bool {
	at := unsafe.Pointer(&p[0])
	if len(p) == 4 {
		return atomic.CompareAndSwapUint32((*uint32)(at), uint32(old), uint32(next))
	}
	return atomic.CompareAndSwapUint64((*uint64)(at), old, next)
}
