// Package span describes an access as runs of bytes, and provides the memory that shadows them.
package span

import (
	"math/bits"
	"slices"
	"sort"
)

// Run is bytes that some lanes touch. The lanes lie end to end, Step bytes each,
// or, if Step is zero, all touch all the bytes.
type Run struct {
	At           uint64 // from the start of the buffer, LDS or scratch
	Lanes        uint64
	Size, Stride uint32
}

// Extend adds a lane, which is above theirs, to some runs.
func Extend(runs []Run, lane int, at uint64, size uint32) []Run {
	if len(runs) > 0 {
		switch last := &runs[len(runs)-1]; {
		case last.At == at && last.Size == size && (last.Stride == 0 || last.Stride == size):
			last.Lanes, last.Stride = last.Lanes|1<<lane, 0
			return runs
		case last.At+uint64(last.Size) == at && last.Stride == size && last.Lanes>>(lane-1) != 0:
			last.Lanes, last.Size = last.Lanes|1<<lane, last.Size+size
			return runs
		}
	}
	return append(runs, Run{At: at, Lanes: 1 << lane, Size: size, Stride: size})
}

// Moved appends some runs, moved on by a distance.
func Moved(to, runs []Run, distance uint64) []Run {
	for _, r := range runs {
		r.At += distance
		to = append(to, r)
	}
	return to
}

// Union adds the bytes of a run to some that are in order and apart.
func Union(runs []Run, r Run) []Run {
	first, end := r.At, r.At+uint64(r.Size)
	from := sort.Search(len(runs), func(i int) bool { return runs[i].At+uint64(runs[i].Size) >= first })
	to := from
	for ; to < len(runs) && runs[to].At <= end; to++ {
		first, end = min(first, runs[to].At), max(end, runs[to].At+uint64(runs[to].Size))
	}
	return slices.Replace(runs, from, to, Run{At: first, Lanes: 1, Size: uint32(end - first)})
}

// Without appends the parts of a run that are outside some which are in order and apart. Each part is taken to be that of all its lanes.
func Without(to []Run, r Run, others []Run) []Run {
	at, end := r.At, r.At+uint64(r.Size)
	for _, other := range others {
		if stop := min(other.At, end); at < stop {
			to = append(to, Run{At: at, Lanes: r.Lanes, Size: uint32(stop - at)})
		}
		at = max(at, other.At+uint64(other.Size))
	}
	if at < end {
		to = append(to, Run{At: at, Lanes: r.Lanes, Size: uint32(end - at)})
	}
	return to
}

// First is the run's lowest lane.
func (r *Run) First() int { return bits.TrailingZeros64(r.Lanes) }

// Of is where a lane's bytes begin.
func (r *Run) Of(lane int) uint64 { return r.At + uint64(lane-r.First())*uint64(r.Stride) }

// Words is the range of 4-byte words that the run touches.
func (r *Run) Words() (first, end uint64) { return r.At / 4, (r.At + uint64(r.Size) + 3) / 4 }

// Aligned says whether the run is whole words.
func (r *Run) Aligned() bool { return (r.At|uint64(r.Size))%4 == 0 }

// Bytes has a bit for each byte of a word that the run touches.
func (r *Run) Bytes(word uint64) uint8 {
	from, to := max(r.At, 4*word)-4*word, min(r.At+uint64(r.Size)-4*word, 4)
	return 1<<to - 1<<from
}

// LanesAt is the lanes that touch some bytes of a word.
func (r *Run) LanesAt(word uint64, bytes uint8) (lanes uint64) {
	if r.Stride == 0 {
		return r.Lanes
	}
	for ; bytes != 0; bytes &= bytes - 1 {
		lanes |= 1 << (r.First() + int((4*word+uint64(bits.TrailingZeros8(bytes))-r.At)/uint64(r.Stride)))
	}
	return lanes
}

// Vectors is the data of an access: for each element of Size bytes, a word for
// each lane or one for all.
type Vectors struct {
	Size     int
	Elements [][]uint32
}

// Locate says where in v a byte of a run is. If the run's lanes share it, the last is meant.
func (v *Vectors) Locate(r *Run, at uint64) (element []uint32, lane int, shift uint32) {
	offset, lane := uint32(at-r.At), 63-bits.LeadingZeros64(r.Lanes)
	if r.Stride != 0 {
		offset, lane = offset%r.Stride, r.First()+int(offset/r.Stride)
	}
	element = v.Elements[offset/uint32(v.Size)]
	return element, min(lane, len(element)-1), offset % uint32(v.Size) * 8
}

// Byte is a byte of a run.
func (v *Vectors) Byte(r *Run, at uint64) byte {
	element, lane, shift := v.Locate(r, at)
	return byte(element[lane] >> shift)
}
