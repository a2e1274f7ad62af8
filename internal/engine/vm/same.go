package vm

import "unsafe"

// Same is slices.Equal, with the host's vector instructions.
func Same[T ~uint32 | ~uint64](a, b []T) bool { return bytesOf(a) == bytesOf(b) }

func bytesOf[T ~uint32 | ~uint64](items []T) string {
	return unsafe.String((*byte)(unsafe.Pointer(unsafe.SliceData(items))), len(items)*int(unsafe.Sizeof(T(0))))
}
