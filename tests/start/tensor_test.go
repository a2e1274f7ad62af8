package start

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/softwave-gpu/softwave/internal/tools/launch"
)

// tensor is the fields of a descriptor. Lengths are in elements.
type tensor struct {
	disabled             bool
	elementLog           int
	inMemory, inLDS      int // in bytes
	extent, tile, stride [5]int
	interval, padding    int   // in dwords
	rows                 []int // to gather
	wideRows             bool
	rounds, rowsApart    int // to iterate: each round starts so many rows further on,
	apartInLDS           int // and so much further in LDS
	barrier              int // its address, if not zero
}

// words lays a descriptor out as MLIR's lowering of amdgpu.make_dma_descriptor does.
func (d *tensor) words() []uint32 {
	words := make([]uint32, 20)
	put := func(group, offset, value int) {
		for at := 32*[]int{0, 4, 12, 16}[group] + offset; value != 0; at, value = at+1, value>>1 {
			words[at/32] |= uint32(value&1) << (at % 32)
		}
	}
	flag := func(group, offset int, on bool) bool {
		if on {
			put(group, offset, 1)
		}
		return on
	}
	flag(0, 0, !d.disabled)
	put(0, 32, d.inLDS)
	put(0, 64, d.inMemory)
	put(0, 126, 2)
	put(1, 16, d.elementLog)
	flag(1, 18, d.barrier != 0)
	put(1, 32, d.barrier/8)
	if flag(1, 20, d.padding != 0) {
		put(1, 22, slices.Index([]int{2, 4, 8, 16, 32, 64, 128, 256}, d.interval))
		put(1, 25, d.padding-1)
	}
	for i, at := range [][3][2]int{{{1, 48}, {1, 112}}, {{1, 80}, {1, 128}, {1, 160}}, {{2, 0}, {1, 144}, {1, 208}}, {{2, 32}, {2, 112}, {2, 64}}, {{3, 48}, {3, 80}, {3, 0}}} {
		put(at[0][0], at[0][1], d.extent[i])
		put(at[1][0], at[1][1], d.tile[i])
		put(at[2][0], at[2][1], d.stride[i]*min(i, 1))
	}
	if flag(1, 19, d.rounds != 0) {
		put(2, 32, d.apartInLDS)
		put(2, 64, d.rowsApart*d.stride[1])
		put(2, 112, d.rounds-1)
	}
	flag(0, 31, d.rows != nil)
	width := 16
	if flag(0, 30, d.wideRows) {
		width = 32
	}
	for i, row := range d.rows {
		put(2, i*width, row)
	}
	return words
}

// apply makes the copy, one element at a time.
func (d *tensor) apply(memory, lds []byte, stores bool) {
	size, next := 1<<d.elementLog, 0
	var walk func(dimension, offset, firstRow int, inside bool)
	walk = func(dimension, offset, firstRow int, inside bool) {
		switch {
		case dimension >= 0 && d.tile[dimension] == 0:
			walk(dimension-1, offset, firstRow, inside)
		case dimension >= 0:
			for i := range d.tile[dimension] {
				if dimension == 1 && d.rows != nil {
					i = d.rows[i]
				} else if dimension == 1 {
					i += firstRow
				}
				walk(dimension-1, offset+i*d.stride[dimension], firstRow, inside && i < d.extent[dimension])
			}
		default:
			at := next * size
			if next++; d.padding != 0 && !stores {
				at += at / (4 * d.interval) * 4 * d.padding
			}
			switch near := lds[min(d.inLDS+at, len(lds)):min(d.inLDS+at+size, len(lds))]; {
			case stores && inside:
				copy(memory[d.inMemory+offset*size:], append(slices.Clone(near), make([]byte, size-len(near))...))
			case inside:
				copy(near, memory[d.inMemory+offset*size:])
			case !stores:
				clear(near)
			}
		}
	}
	for round := 0; round < max(d.rounds, 1) && !d.disabled; round++ {
		next = round * d.apartInLDS
		walk(4, 0, round*d.rowsApart, true)
	}
	if d.barrier != 0 && !d.disabled {
		lds[d.barrier]--
	}
}

func randomTensor(r *rand.Rand) (d tensor, elements int) {
	d = tensor{disabled: r.IntN(16) == 0, elementLog: r.IntN(4), inMemory: 8 * r.IntN(9), inLDS: 16 * (2 + r.IntN(9)), barrier: 8 * r.IntN(3)}
	rank, unit := 1+r.IntN(5), []int{1, 16 >> d.elementLog}[r.IntN(2)]
	d.tile[0], d.extent[0], d.stride[0] = unit*(1+r.IntN(6)), unit*r.IntN(8), 1
	for i := 1; i < rank; i++ {
		d.tile[i], d.extent[i], d.stride[i] = 1+r.IntN(4), 2+r.IntN(3), max(d.extent[i-1], 1)*d.stride[i-1]+r.IntN(3)
	}
	if r.IntN(2) == 0 {
		d.interval, d.padding = 2<<r.IntN(8), 2+2*r.IntN(5)
	}
	switch mode := r.IntN(3); {
	case rank != 2:
	case mode == 0:
		d.extent[1], d.wideRows = 20, r.IntN(2) == 0
		d.rows = r.Perm(24)[:map[bool]int{false: 16, true: 8}[d.wideRows]-r.IntN(3)]
		d.tile[1] = len(d.rows)
	case mode == 1:
		d.extent[1], d.rounds, d.rowsApart, d.apartInLDS = 14, 1+r.IntN(4), d.tile[1]+r.IntN(3), d.tile[0]*d.tile[1]+r.IntN(5)
	}
	return d, d.stride[rank-1] * (d.extent[rank-1] + 1)
}

func TestTensors(t *testing.T) {
	onGFX1250(t, func(t *testing.T, g gfx1250) {
		source := rand.NewChaCha8([32]byte{})
		r := rand.New(source)
		for i := range 160 {
			d, elements := randomTensor(r)
			memory, lds, stores, times := make([]byte, d.inMemory+8+elements<<d.elementLog), make([]byte, 8192), r.IntN(2), 1+i%3
			_, _ = source.Read(memory) // it cannot fail
			_, _ = source.Read(lds)
			le.PutUint64(lds[d.barrier:], 9)
			wantMemory, wantLDS := slices.Clone(memory), slices.Clone(lds)
			for range times {
				d.apply(wantMemory, wantLDS, stores == 1)
			}
			g.run("move", launch.Line(1, 64), d.words(), memory, lds, uint32(stores), uint32(times))
			if !bytes.Equal(memory, wantMemory) || !bytes.Equal(lds, wantLDS) {
				t.Fatalf("case %d, with stores=%d, has the wrong result: %+v", i, stores, d)
			}
		}
		row := [5]int{64}
		for want, d := range map[string]tensor{
			"a dimension of 0 below":     {tile: [5]int{1, 0, 1}},
			"more than 16 MiB":           {tile: [5]int{65535, 65535}},
			"more indices than":          {tile: [5]int{1, 9}, rows: []int{0}, wideRows: true},
			"two or three dimensions":    {tile: row, rounds: 2},
			"past the end of the GPU me": {tile: row, extent: row},
		} {
			expectError(t, g.try(t.Context(), "move", launch.Line(1, 64), d.words(), make([]byte, 32), make([]byte, 8192), uint32(0), uint32(1)), want)
		}
	})
}
