package record

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sort"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
)

const (
	cachedBlocks = 256
	maxLDS       = 1 << 20
)

// Unreadable is a file that is not a recording, is damaged, or is beyond this softwave or this machine.
type Unreadable struct{ Reason string }

func (u *Unreadable) Error() string { return u.Reason }

func unreadable(format string, args ...any) error { return &Unreadable{fmt.Sprintf(format, args...)} }

func damaged(offset int64, why string) error {
	return unreadable("the recording is damaged at byte %d: %s; get another copy, or record again", offset, why)
}

// Reader goes through a recording. It trusts nothing in it.
type Reader struct {
	Start Start
	// Complete says, once Next has given io.EOF, that the file was not cut short.
	Complete bool

	in      io.ReaderAt
	version uint32
	arch    isa.Arch
	offset  int64 // of the next record
	count   int   // of dispatches so far
	pages   uint64
	blocks  []block
	cache   map[int][]byte // by index in blocks
	decoder *zstd.Decoder
	stored  []byte
}

// block is a record of pages.
type block struct {
	offset int64
	end    uint64 // the number of its last page
}

// Open opens a recording, which stays open until close is called.
func Open(path string) (r *Reader, close func(), err error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, nil, unreadable("%s is not a regular file", path)
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, nil, unreadable("cannot read the recording: %v", err)
	}
	close = func() { _ = f.Close() } // it was only read
	if r, err = NewReader(f); err != nil {
		close()
	}
	return r, close, err
}

// NewReader reads the beginning of a recording.
func NewReader(in io.ReaderAt) (*Reader, error) {
	header := make([]byte, fileHeaderSize)
	n, err := in.ReadAt(header, 0)
	const tooShort = "the recording ends before its description; record again"
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, unreadable("cannot read the recording: %v", err)
	case !strings.HasPrefix(magic, string(header[:min(n, len(magic))])):
		return nil, unreadable("this is not a recording; `softwave record` makes one")
	case n < fileHeaderSize:
		return nil, unreadable(tooShort)
	case checksum(header[:12]) != le.Uint32(header[12:]):
		return nil, damaged(0, "the header's checksum is wrong")
	case le.Uint32(header[8:])-1 >= version:
		return nil, unreadable("the recording has format version %d, and this softwave reads versions 1 to %d; use a newer one", le.Uint32(header[8:]), version)
	}
	r := &Reader{version: le.Uint32(header[8:]), in: in, offset: fileHeaderSize, cache: map[int][]byte{}}
	if r.decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxMemory(maxRecordSize)); err != nil {
		return nil, err
	}
	h, err := r.record(r.offset)
	switch {
	case errors.Is(err, io.EOF):
		return nil, unreadable(tooShort)
	case err != nil:
		return nil, err
	case h.Kind != kindStart:
		return nil, damaged(r.offset, "the first record is not a description")
	}
	if err := r.parse(h, r.offset, &r.Start); err != nil {
		return nil, err
	}
	m, known := model.Named(r.Start.Target)
	if !known || r.Start.LDS > maxLDS {
		return nil, unreadable("the recording is of a %.40q with %d bytes of LDS, which this softwave does not know; use a newer one", r.Start.Target, r.Start.LDS)
	}
	if r.Start.Arithmetic != "" && !r.Start.Hardware() {
		return nil, unreadable("the recording was made with the arithmetic %.40q, which this softwave does not know; use a newer one", r.Start.Arithmetic)
	}
	if r.arch = m.Arch; r.Start.Chip == (isa.Chip{}) {
		r.Start.Chip = m.Chip()
	}
	r.offset += recordHeaderSize + int64(h.Stored)
	return r, nil
}

// record reads and checks the record at an offset, into r.stored. It gives io.EOF if that is not all there.
func (r *Reader) record(offset int64) (h recordHeader, err error) {
	read := func(n int, at int64) error {
		r.stored = slices.Grow(r.stored[:0], n)[:n]
		got, err := r.in.ReadAt(r.stored, at)
		switch {
		case got == n:
			return nil
		case errors.Is(err, io.EOF):
			return io.EOF
		}
		return unreadable("cannot read the recording: %v", err)
	}
	if err := read(recordHeaderSize, offset); err != nil {
		return h, err
	}
	n, _ := binary.Decode(r.stored, le, &h)
	switch {
	case headerChecksum(r.stored[:n], offset) != le.Uint32(r.stored[n:]):
		return h, damaged(offset, "a record's header has the wrong checksum")
	case h.Size > maxRecordSize || h.Stored > h.Size || h.Encoding > compressed || h.Encoding == plain && h.Stored != h.Size,
		h.Kind == kindPages && (h.Size == 0 || h.Size%pageSize != 0 || h.Size > maxBlockPages*pageSize):
		return h, damaged(offset, "a record has an impossible size or encoding")
	}
	if err := read(int(h.Stored), offset+recordHeaderSize); err != nil {
		return h, err
	}
	if checksum(r.stored) != h.Checksum {
		return h, damaged(offset, "a record has the wrong checksum")
	}
	return h, nil
}

// decode gives the payload of the record just read, in spare if that is large enough.
func (r *Reader) decode(h recordHeader, offset int64, spare []byte) ([]byte, error) {
	spare = slices.Grow(spare[:0], int(h.Size))
	if h.Encoding == plain {
		return append(spare, r.stored...), nil
	}
	payload, err := r.decoder.DecodeAll(r.stored, spare)
	if err != nil || len(payload) != int(h.Size) {
		return nil, damaged(offset, "a record does not decompress")
	}
	return payload, nil
}

func (r *Reader) parse(h recordHeader, offset int64, value any) error {
	text, err := r.decode(h, offset, nil)
	if err == nil && json.Unmarshal(text, value) != nil {
		return damaged(offset, "a record is not the JSON that it should be")
	}
	return err
}

// Next gives the next dispatch, or io.EOF after the last whole one.
func (r *Reader) Next() (*Dispatch, error) {
	for !r.Complete {
		at := r.offset
		h, err := r.record(at)
		if err != nil {
			return nil, err
		}
		r.offset += recordHeaderSize + int64(h.Stored)
		switch {
		case h.Kind == kindPages:
			r.pages += uint64(h.Size / pageSize)
			r.blocks = append(r.blocks, block{at, r.pages})
		case h.Kind == kindDispatch:
			r.count++
			d := &Dispatch{Number: r.count}
			if err := r.parse(h, at, d); err != nil {
				return nil, err
			}
			if why := d.impossible(r.pages); why != "" {
				return nil, damaged(at, "a dispatch "+why)
			}
			return d, nil
		case h.Kind == kindEnd:
			r.Complete = true
		case h.Kind < firstOptional:
			return nil, damaged(at, fmt.Sprintf("a record of kind %d cannot be here", h.Kind))
		}
	}
	return nil, io.EOF
}

// impossible says what is wrong with a dispatch, in a file of so many pages.
func (d *Dispatch) impossible(pages uint64) string {
	const most = addressLimit / pageSize
	var total uint64
	for _, list := range d.lists() {
		for _, run := range *list {
			first, count, step := run[0], run[1], run[2]
			if total += min(count, most); count == 0 || total >= most || step > 1 || first > pages || (count-1)*step > pages-first {
				return "names pages that are not in the file"
			}
		}
	}
	for _, c := range d.contents() {
		if c.Size > addressLimit || (c.Size+pageSize-1)/pageSize != c.Pages.count() {
			return "has content of the wrong size"
		}
	}
	inside := func(e *extent, from, to uint64) bool {
		return e.Address%pageSize == 0 && e.Address >= from && e.Address < to && len(e.Pages) > 0 && e.end() <= to
	}
	var end uint64
	for _, a := range d.Memory {
		if a.Base < end || a.Base >= addressLimit || a.Size > addressLimit-a.Base || !inside(&a.Before, a.Base, a.Base+a.Size) {
			return "has memory that overlaps, or is out of range"
		}
		from, to := a.Before.Address, a.Before.end()
		for _, e := range a.After {
			if !inside(&e, from, to) {
				return "has results outside its memory"
			}
			from = e.end()
		}
		end = a.Base + a.Size
	}
	return ""
}

// page gives a page, which is valid until the next call.
func (r *Reader) page(number uint64) ([]byte, error) {
	if number == 0 {
		return zeroPage, nil
	}
	i := sort.Search(len(r.blocks), func(i int) bool { return r.blocks[i].end >= number })
	b, data := r.blocks[i], r.cache[i]
	if data == nil {
		for other, spare := range r.cache {
			if len(r.cache) >= cachedBlocks {
				data = spare
				delete(r.cache, other)
			}
			break
		}
		h, err := r.record(b.offset)
		if err == nil {
			data, err = r.decode(h, b.offset, data)
		}
		if errors.Is(err, io.EOF) {
			err = damaged(b.offset, "the file changed while it was read")
		}
		if err != nil {
			return nil, err
		}
		r.cache[i] = data
	}
	at := len(data) - int(b.end-number+1)*pageSize
	if at < 0 {
		return nil, damaged(b.offset, "the file changed while it was read")
	}
	return data[at:][:pageSize], nil
}

// content gives a string of bytes. The caller has checked its size.
func (r *Reader) content(c content) ([]byte, error) {
	data := make([]byte, c.Size)
	for i, number := range c.Pages.all() {
		page, err := r.page(number)
		if err != nil {
			return nil, err
		}
		copy(data[i*pageSize:], page)
	}
	return data, nil
}
