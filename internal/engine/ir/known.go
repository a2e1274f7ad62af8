package ir

import "slices"

// known is the pure values that a builder has made, so that equal ones are shared.
// Building spends much of its time here, and a map takes several times as long. The zero value is empty.
type known struct {
	slots []entry // a power of two of them; a value is in the first free one from its hash on
	used  int
}

type entry struct {
	value *Value
	hash  uint64
}

func mix(hash, x uint64) uint64 {
	hash = (hash ^ x) * 0x9e3779b97f4a7c15
	return hash ^ hash>>32
}

// find gives the slot that holds a value, or else the empty one that it should go in. That is good until the next find.
func (k *known) find(op Op, t Type, imm uint64, args []*Value) *entry {
	if 4*k.used >= 3*len(k.slots) {
		k.grow()
	}
	hash := mix(mix(uint64(op)<<8|uint64(t), imm>>32), imm)
	for _, a := range args {
		hash = mix(hash, uint64(a.ID))
	}
	for i := hash; ; i++ {
		s := &k.slots[i&uint64(len(k.slots)-1)]
		switch v := s.value; {
		case v == nil:
			s.hash = hash
			k.used++
			return s
		case s.hash == hash && v.Op == op && v.Type == t && v.Imm == imm && slices.Equal(v.Args, args):
			return s
		}
	}
}

func (k *known) grow() {
	old := k.slots
	k.slots = make([]entry, max(4*len(old), 64))
	mask := uint64(len(k.slots) - 1)
	for _, s := range old {
		if s.value != nil {
			i := s.hash
			for k.slots[i&mask].value != nil {
				i++
			}
			k.slots[i&mask] = s
		}
	}
}
