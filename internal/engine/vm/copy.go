package vm

import "sync"

const (
	// copyChunk bounds how long a copy holds the space.
	copyChunk = 8 << 20
	// leastWarmed is the smallest copy that is worth a call of Region.Warm.
	leastWarmed = 128 << 10
)

// Copy moves n bytes within the space.
func (s *Space) Copy(dst, src, n uint64) error {
	for n > 0 {
		done, err := s.copyPart(dst, src, min(n, copyChunk))
		if err != nil {
			return err
		}
		dst, src, n = dst+done, src+done, n-done
	}
	return nil
}

const page, bufferSize = 4 << 10, 256 << 10

// buffers are aligned to a page, as all of Go's large objects are.
var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

func (s *Space) copyPart(dst, src, n uint64) (uint64, error) {
	defer s.Hold().Release()
	to, from := s.Find(dst), s.Find(src)
	switch {
	case from == nil:
		return 0, &Unmapped{src}
	case to == nil || to.ReadOnly:
		return 0, &Unmapped{dst}
	}
	n = min(n, to.Base+to.Size-dst, from.Base+from.Size-src)
	if to.Warm != nil && n >= leastWarmed {
		to.Warm(dst, n)
	}
	// The kernel copies with `rep movsb`, which Zen 3 runs at a fraction of its speed if the destination
	// is just past the source within a page, as a large block from malloc is. Such a copy goes by way of a buffer.
	slow := to.Remote != nil && n > page && (dst-src)%page-1 < 63
	switch {
	case from.Remote == nil && !slow:
		return n, s.Transfer(dst, from.Host[src-from.Base:][:n], true)
	case to.Remote == nil:
		return n, s.Transfer(src, to.Host[dst-to.Base:][:n], false)
	}
	buffer := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buffer)
	between := buffer[dst%page:][:min(n, bufferSize-page)]
	if err := s.Transfer(src, between, false); err != nil {
		return 0, err
	}
	return uint64(len(between)), s.Transfer(dst, between, true)
}
