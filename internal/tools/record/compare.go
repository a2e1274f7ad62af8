package record

import (
	"bytes"
	"fmt"
	"math"

	"github.com/zeebo/xxh3"

	"github.com/softwave-gpu/softwave/internal/engine/softfloat"
)

// Tolerance is how far numbers may be from those recorded. The zero value wants the same bits.
type Tolerance struct {
	// Share is of the recorded number's magnitude, or of one if that is less.
	Share  float64
	format *softfloat.Format
	size   int
}

// NewTolerance takes results to be numbers of a type: f16, bf16, f32 or f64.
func NewTolerance(share float64, kind string) (Tolerance, error) {
	t, ok := map[string]Tolerance{
		"f16": {share, softfloat.F16, 2}, "bf16": {share, softfloat.BF16, 2}, "f32": {share, softfloat.F32, 4}, "f64": {share, softfloat.F64, 8},
	}[kind]
	switch {
	case !ok:
		return t, fmt.Errorf("there is no type %q; give f16, bf16, f32 or f64", kind)
	case !(share >= 0) || math.IsInf(share, 0):
		return t, fmt.Errorf("the tolerance is %v; give a number such as 1e-5", share)
	}
	return t, nil
}

func (t Tolerance) accepts(got, want uint64) bool {
	if got == want || t.Share == 0 {
		return got == want
	}
	x, y := t.format.Value(got), t.format.Value(want)
	return math.IsNaN(x) && math.IsNaN(y) || !math.IsInf(y, 0) && math.Abs(x-y) <= t.Share*max(math.Abs(y), 1)
}

func (t Tolerance) show(word uint64) string {
	return fmt.Sprintf("%#0*x (%s)", 2*t.size, word, fmt.Sprintf("%.*g", 2*t.size+1, t.format.Value(word)))
}

// difference is the words of a dispatch's results that are not as recorded.
type difference struct {
	count     int
	address   uint64 // of the first
	got, want uint64
}

// compare checks all of a dispatch's memory: what should have changed, and what should not.
func compare(r *Reader, d *Dispatch, buffers []*buffer, t Tolerance) (diff difference, err error) {
	for n, a := range d.Memory {
		b := buffers[n]
		for _, e := range a.After {
			for i, number := range e.Pages.all() {
				at := int(e.Address-b.address)/pageSize + i
				b.pages[at], b.sums[at] = number, xxh3.Uint128{}
			}
		}
		for i, number := range b.pages {
			got := b.page(i)
			sum := xxh3.Hash128(got)
			if sum == b.sums[i] {
				continue
			}
			want, err := r.page(number)
			if err != nil {
				return diff, err
			}
			if b.sums[i] = sum; !bytes.Equal(got, want) {
				b.pages[i] = unknownPage
				diff.add(b.address+uint64(i*pageSize), got, want, t)
			}
		}
	}
	return diff, nil
}

func (d *difference) add(address uint64, got, want []byte, t Tolerance) {
	for at := 0; at < len(got); at += t.size {
		x, y := wordOf(got[at:][:t.size]), wordOf(want[at:][:t.size])
		if t.accepts(x, y) {
			continue
		}
		if d.count++; d.count == 1 {
			d.address, d.got, d.want = address+uint64(at), x, y
		}
	}
}
