package supervisor

import (
	"bytes"

	"golang.org/x/sys/unix"
)

const pageSize = 4096

// Memory is the address space of the thread or process with this ID. Offsets are addresses.
type Memory int

// ReadAt fills p, or fails.
func (m Memory) ReadAt(p []byte, address int64) (int, error) {
	thawed.RLock()
	defer thawed.RUnlock()
	return m.transfer(unix.ProcessVMReadv, p, address)
}

// WriteAt writes all of p, or fails.
func (m Memory) WriteAt(p []byte, address int64) (int, error) {
	thawed.RLock()
	defer thawed.RUnlock()
	return m.transfer(unix.ProcessVMWritev, p, address)
}

func (m Memory) transfer(call func(int, []unix.Iovec, []unix.RemoteIovec, uint) (int, error), p []byte, address int64) (int, error) {
	for done := 0; done < len(p); {
		local := []unix.Iovec{{Base: &p[done], Len: uint64(len(p) - done)}}
		n, err := call(int(m), local, []unix.RemoteIovec{{Base: uintptr(address) + uintptr(done), Len: len(p) - done}}, 0)
		if err != nil {
			return done, err
		}
		done += n
	}
	return len(p), nil
}

// String reads a C string no longer than a path.
func (m Memory) String(address uint64) (string, error) {
	var text []byte
	for len(text) < unix.PathMax {
		part := make([]byte, min(256, pageSize-address%pageSize))
		if _, err := m.ReadAt(part, int64(address)); err != nil {
			return "", err
		}
		part, _, ended := bytes.Cut(part, []byte{0})
		if text = append(text, part...); ended {
			return string(text), nil
		}
		address += uint64(len(part))
	}
	return "", unix.ENAMETOOLONG
}
