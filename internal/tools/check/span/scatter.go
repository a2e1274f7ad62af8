package span

import "math/bits"

// Scatter is an access whose lanes lie anywhere in one buffer. It is cheaper to make and to copy than a Run for each lane.
type Scatter struct {
	Mask uint64
	Size uint32     // bytes a lane
	At   [64]uint32 // of the lanes in Mask, in their order
}

// Places is where the active lanes are.
func (s *Scatter) Places() []uint32 { return s.At[:bits.OnesCount64(s.Mask)] }

// Runs appends the same access as runs.
func (s *Scatter) Runs(to []Run) []Run {
	runs, mask := to[len(to):], s.Mask
	for _, at := range s.Places() {
		runs, mask = Extend(runs, bits.TrailingZeros64(mask), uint64(at), s.Size), mask&(mask-1)
	}
	return append(to, runs...)
}

// Bytes gives the bytes of all the lanes, which may overlap, as runs that name no lanes. It gives nil if they do not fit in room.
func (s *Scatter) Bytes(room []Run) []Run {
	places := s.Places()
	count, first, last := 0, places[0], places[0]
	for _, at := range places[1:] {
		if at-first > last-first+s.Size {
			if room[count] = (Run{At: uint64(first), Size: last - first + s.Size}); count+1 == len(room) {
				return nil
			}
			count, first, last = count+1, at, at
		}
		last = max(last, at)
	}
	room[count] = Run{At: uint64(first), Size: last - first + s.Size}
	return room[:count+1]
}
