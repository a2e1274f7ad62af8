package vm

import (
	"encoding/binary"
	"sync/atomic"
	"unsafe"
)

// The accesses in this file are atomic if the word is aligned and in Host memory.

// hostWord gives the address of such a word, or nil. The caller holds the space, or has locked its accesses.
func (s *Space) hostWord(addr, size uint64, write bool) unsafe.Pointer {
	r := s.Find(addr)
	if r == nil || r.Remote != nil || write && r.ReadOnly || addr%size != 0 || r.Size-(addr-r.Base) < size {
		return nil
	}
	return unsafe.Pointer(&r.Host[addr-r.Base])
}

// Load32 reads a 32-bit word.
func (s *Space) Load32(addr uint64) (uint32, error) {
	s.accesses.RLock()
	defer s.accesses.RUnlock()
	if p := s.hostWord(addr, 4, false); p != nil {
		return atomic.LoadUint32((*uint32)(p)), nil
	}
	var b [4]byte
	err := s.Transfer(addr, b[:], false)
	return binary.LittleEndian.Uint32(b[:]), err
}

// Load64 reads a 64-bit word.
func (s *Space) Load64(addr uint64) (uint64, error) {
	s.accesses.RLock()
	defer s.accesses.RUnlock()
	if p := s.hostWord(addr, 8, false); p != nil {
		return atomic.LoadUint64((*uint64)(p)), nil
	}
	var b [8]byte
	err := s.Transfer(addr, b[:], false)
	return binary.LittleEndian.Uint64(b[:]), err
}

// Store32 writes a 32-bit word.
func (s *Space) Store32(addr uint64, v uint32) error {
	s.accesses.RLock()
	defer s.accesses.RUnlock()
	if p := s.hostWord(addr, 4, true); p != nil {
		atomic.StoreUint32((*uint32)(p), v)
		return nil
	}
	return s.Transfer(addr, binary.LittleEndian.AppendUint32(nil, v), true)
}

// Store64 writes a 64-bit word.
func (s *Space) Store64(addr, v uint64) error {
	s.accesses.RLock()
	defer s.accesses.RUnlock()
	if p := s.hostWord(addr, 8, true); p != nil {
		atomic.StoreUint64((*uint64)(p), v)
		return nil
	}
	return s.Transfer(addr, binary.LittleEndian.AppendUint64(nil, v), true)
}

// Add64 adds to a 64-bit word.
func (s *Space) Add64(addr uint64, delta int64) error {
	s.accesses.RLock()
	defer s.accesses.RUnlock()
	_, err := Update(s, addr, 8, func(old uint64) uint64 { return old + uint64(delta) })
	return err
}

// Update replaces an aligned word of 4 or 8 bytes with a function of it, and gives the old value. The caller holds the space.
func Update(m Memory, addr uint64, size int, f func(old uint64) uint64) (uint64, error) {
	switch r := m.FindWritable(addr); {
	case r == nil || addr%uint64(size) != 0 || r.Size-(addr-r.Base) < uint64(size):
	case r.Remote == nil:
		return UpdateWord(r.Host[addr-r.Base:][:size], f), nil
	default:
		if old, err := r.Remote.Update(r.OffsetOf(addr), size, f); err == nil {
			return old, nil
		}
	}
	return 0, &Unmapped{addr}
}

// UpdateWord atomically replaces an aligned word of 4 or 8 bytes with a function of it, and gives the old value.
func UpdateWord(word []byte, f func(old uint64) uint64) uint64 {
	for p := unsafe.Pointer(&word[0]); ; {
		if len(word) == 4 {
			if old := atomic.LoadUint32((*uint32)(p)); atomic.CompareAndSwapUint32((*uint32)(p), old, uint32(f(uint64(old)))) {
				return uint64(old)
			}
		} else if old := atomic.LoadUint64((*uint64)(p)); atomic.CompareAndSwapUint64((*uint64)(p), old, f(old)) {
			return old
		}
	}
}
