// Package record saves the dispatches of a run in one file, and runs them again.
//
// Each dispatch is saved whole: the pages that it could see, at their addresses,
// and the pages that it changed. So any one can be run without the others, and
// what the host and the copy engines did in between needs no description.
// Equal pages are stored once. docs/recording-format.md defines the file.
package record

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"iter"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
)

const (
	magic   = "\x89SWREC\r\n"
	version = 2

	fileHeaderSize   = 16
	recordHeaderSize = 20
	pageSize         = 4096
	maxBlockPages    = 256 // in one record
	maxRecordSize    = 64 << 20
	addressLimit     = 1 << 47
)

// The kinds of record. A reader skips those from firstOptional on that it does not know.
const (
	kindStart = 1 + iota
	kindPages
	kindDispatch
	kindEnd
	firstOptional = 0x8000
)

// The ways that a record's payload is stored.
const (
	plain = iota
	compressed
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	zeroPage   = make([]byte, pageSize)
)

func checksum(p []byte) uint32 { return crc32.Checksum(p, castagnoli) }

// recordHeader precedes each payload, and is followed by a checksum of its own.
type recordHeader struct {
	Kind, Encoding uint16
	Stored, Size   uint32 // bytes in the file, and once decoded
	Checksum       uint32 // of the stored bytes
}

// headerChecksum covers a header's place too, so that records cannot be lost or moved unseen.
func headerChecksum(header []byte, offset int64) uint32 {
	return crc32.Update(checksum(header), castagnoli, le.AppendUint64(nil, uint64(offset)))
}

// Start describes the run.
type Start struct {
	Command  []string `json:"command"`
	Softwave string   `json:"softwave"` // the version that made the file
	Target   string   `json:"target"`
	LDS      uint32   `json:"lds"` // the most that a group may use
	Chip     isa.Chip `json:"chip"`
	Seed     *uint64  `json:"seed,omitempty"`
	// Arithmetic is HardwareArithmetic, or empty for the fast one.
	Arithmetic string `json:"arithmetic,omitempty"`
}

// HardwareArithmetic names the arithmetic that has the cards' own bits.
const HardwareArithmetic = "hardware"

// Hardware says whether the run had that.
func (s *Start) Hardware() bool { return s.Arithmetic == HardwareArithmetic }

// Dispatch is one launch of a kernel, with all that it saw and did.
type Dispatch struct {
	Number int    `json:"-"`      // from 1, in the order of the file
	Kernel string `json:"kernel"` // mangled; empty if unknown
	// Object is the kernel's code object, which was loaded at ObjectBase.
	Object     content `json:"object,omitzero"`
	ObjectBase uint64  `json:"object_base,omitzero"`

	Descriptor uint64         `json:"descriptor"`
	Kernarg    uint64         `json:"kernarg"`
	Packet     uint64         `json:"packet"`
	Queue      uint64         `json:"queue"`
	ID         uint64         `json:"id"`
	Grid       [3]uint32      `json:"grid"`
	Block      [3]uint16      `json:"block"`
	Cluster    amdhsa.Cluster `json:"cluster,omitzero"`
	LDS        uint32         `json:"lds"`
	Scratch    uint32         `json:"scratch"`

	Memory  []allocation `json:"memory"` // by address
	Order   *order       `json:"order,omitempty"`
	Outcome outcome      `json:"outcome"`
}

// allocation is one that a dispatch used. Before is the part that it could see.
type allocation struct {
	Base     uint64   `json:"base"`
	Size     uint64   `json:"size"`
	ReadOnly bool     `json:"read_only,omitzero"`
	Grain    vm.Grain `json:"grain,omitzero"`
	Before   extent   `json:"before"`
	After    []extent `json:"after,omitempty"` // the pages that changed, by address
}

// order is what a dispatch needs besides memory if its waves can see each other.
type order struct {
	Steps   content `json:"steps"`
	Clocks  content `json:"clocks,omitzero"`
	Changes content `json:"changes,omitzero"`
}

// extent is pages at an address.
type extent struct {
	Address uint64   `json:"address"`
	Pages   pageList `json:"pages"`
}

func (e *extent) end() uint64 { return e.Address + e.Pages.count()*pageSize }

// content is a string of bytes: its pages, the last cut short.
type content struct {
	Size  uint64   `json:"size"`
	Pages pageList `json:"pages"`
}

// pageList is page numbers, as runs of a first, a count and a step. Page 0 is
// zeros; the others count the pages of the file from 1.
type pageList [][3]uint64

func (l *pageList) add(page uint64) {
	if n := len(*l); n > 0 {
		run := &(*l)[n-1]
		if step := page - run[0]; run[1] == 1 && step <= 1 {
			run[2] = step
		}
		if page == run[0]+run[1]*run[2] {
			run[1]++
			return
		}
	}
	*l = append(*l, [3]uint64{page, 1, 0})
}

func listOf(pages []uint64) (l pageList) {
	for _, page := range pages {
		l.add(page)
	}
	return l
}

func (l pageList) count() (n uint64) {
	for _, run := range l {
		n += run[1]
	}
	return n
}

// all visits each page's place in the list, and its number.
func (l pageList) all() iter.Seq2[int, uint64] {
	return func(yield func(int, uint64) bool) {
		at := 0
		for _, run := range l {
			for i := range run[1] {
				if !yield(at, run[0]+i*run[2]) {
					return
				}
				at++
			}
		}
	}
}

// lists gives every list of pages in a dispatch.
func (d *Dispatch) lists() []*pageList {
	var all []*pageList
	for _, c := range d.contents() {
		all = append(all, &c.Pages)
	}
	for i := range d.Memory {
		a := &d.Memory[i]
		all = append(all, &a.Before.Pages)
		for j := range a.After {
			all = append(all, &a.After[j].Pages)
		}
	}
	return all
}

func (d *Dispatch) contents() []*content {
	if o := d.Order; o != nil {
		return []*content{&d.Object, &o.Steps, &o.Clocks, &o.Changes}
	}
	return []*content{&d.Object}
}

// outcome is how a dispatch ended.
type outcome string

const (
	finished outcome = "finished"
	stopped  outcome = "stopped"
)

func outcomeOf(err error) outcome {
	switch {
	case err == nil:
		return finished
	case errors.As(err, new(*engine.Stopped)):
		return stopped
	case errors.As(err, new(*engine.Fault)):
		return "fault"
	case errors.As(err, new(*engine.Trap)):
		return "trap"
	case errors.As(err, new(*engine.Unsupported)):
		return "unsupported"
	}
	return "invalid"
}
