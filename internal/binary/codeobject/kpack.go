package codeobject

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// This file reads kpack archives, in which ROCm's newest builds keep the code objects of their programs and libraries.
// The format is that of ROCm/rocm-kpack: a header, the code objects, and then a table of contents in MessagePack.

const (
	kpackMagic      = "KPAK"
	kpackVersion    = 1
	kpackHeaderSize = 16
	maxContentsSize = 256 << 20
)

// The ways that an archive stores its code objects.
const (
	storedPlain = "none"
	storedZstd  = "zstd-per-kernel" // a count, and then each frame after its size
)

// archive is one whose table of contents has been read.
type archive struct {
	Scheme string `json:"compression_scheme"`
	// Members is by the name of the binary that a code object was taken from, and then by target ID.
	Members    map[string]map[string]member `json:"toc"`
	Blobs      []blob                       `json:"blobs"` // by ordinal
	ZstdOffset uint64                       `json:"zstd_offset"`
	ZstdSize   uint64                       `json:"zstd_size"`

	file *io.SectionReader
}

type member struct {
	Ordinal uint32 `json:"ordinal"`
	Size    uint64 `json:"original_size"`
}

type blob struct {
	Offset uint64 `json:"offset"`
	Size   uint64 `json:"size"`
}

func openArchive(file *io.SectionReader) (*archive, error) {
	a := &archive{file: file}
	header, err := a.read(blob{0, kpackHeaderSize}, "its header")
	switch {
	case err != nil:
		return nil, err
	case !bytes.HasPrefix(header, []byte(kpackMagic)):
		return nil, errors.New("it is no kpack archive: the magic number is unknown")
	case le.Uint32(header[4:]) != kpackVersion:
		return nil, fmt.Errorf("its kpack version is %d; softwave reads %d", le.Uint32(header[4:]), kpackVersion)
	}
	start, end := le.Uint64(header[8:]), uint64(file.Size())
	text, err := a.read(blob{start, min(max(end-min(start, end), 1), maxContentsSize)}, "its table of contents")
	if err != nil {
		return nil, err
	}
	switch err := unmarshalMessagePack(text, a); {
	case err != nil:
		return nil, fmt.Errorf("its table of contents is truncated or corrupt: %w", err)
	case a.Members == nil:
		return nil, errors.New("its table of contents has no field toc")
	case a.Scheme != "" && a.Scheme != storedPlain && a.Scheme != storedZstd:
		return nil, fmt.Errorf("its compression_scheme is %.40q; softwave reads %s and %s", a.Scheme, storedPlain, storedZstd)
	}
	return a, nil
}

func (a *archive) read(b blob, what string) ([]byte, error) {
	if !within(b.Offset, b.Size, int(a.file.Size())) {
		return nil, fmt.Errorf("%s, at %d, passes the end of the archive, at %d: the file is truncated or corrupt", what, b.Offset, a.file.Size())
	}
	data := make([]byte, b.Size)
	_, err := io.ReadFull(io.NewSectionReader(a.file, int64(b.Offset), int64(b.Size)), data)
	return data, err
}

// findFrames lists the compressed code objects as Blobs.
func (a *archive) findFrames() error {
	rest := blob{a.ZstdOffset, a.ZstdSize}
	take := func(size uint64) (blob, error) {
		if size > rest.Size {
			return blob{}, fmt.Errorf("frame %d passes zstd_size (%d)", len(a.Blobs), a.ZstdSize)
		}
		rest = blob{rest.Offset + size, rest.Size - size}
		return blob{rest.Offset - size, size}, nil
	}
	number := func() (uint64, error) {
		at, err := take(4)
		if err != nil {
			return 0, err
		}
		word, err := a.read(at, "the size of a frame")
		if err != nil {
			return 0, err
		}
		return uint64(le.Uint32(word)), nil
	}
	const mostFrames = 1 << 20 // as in the runtime
	count, err := number()
	if count > mostFrames {
		return fmt.Errorf("its number of frames, %d, is impossible", count)
	}
	for a.Blobs = []blob{}; err == nil && uint64(len(a.Blobs)) < count; {
		var frame blob
		if frame.Size, err = number(); err == nil {
			frame, err = take(frame.Size)
		}
		a.Blobs = append(a.Blobs, frame)
	}
	return err
}

func (a *archive) unpack(m member) (data []byte, err error) {
	if a.Scheme == storedZstd && a.Blobs == nil {
		if err := a.findFrames(); err != nil {
			return nil, err
		}
	}
	switch {
	case int(m.Ordinal) >= len(a.Blobs):
		return nil, fmt.Errorf("its ordinal is %d, but the archive has only %d", m.Ordinal, len(a.Blobs))
	case m.Size > maxBundleSize:
		return nil, fmt.Errorf("its original_size, %d, is impossible", m.Size)
	}
	if data, err = a.read(a.Blobs[m.Ordinal], "its data"); err != nil || a.Scheme != storedZstd {
		return data, err
	}
	if data, err = decompress(methodZstd, data, m.Size); err != nil {
		return nil, fmt.Errorf("cannot decompress it: %w", err)
	}
	return data, nil
}

// entry gives one code object. It has only its target unless it is wanted whole.
func (a *archive) entry(name, id string, bundle int, whole bool) (Entry, error) {
	if !whole {
		target, features := isa.SplitID(id)
		return Entry{Target: target, Features: features, Bundle: bundle}, nil
	}
	data, err := a.unpack(a.Members[name][id])
	if err == nil && (!Is(data) || len(data) < elfHeaderSize) {
		err = errors.New("it is no code object")
	}
	if err != nil {
		return Entry{}, fmt.Errorf("the entry %.200q for %.40q: %w", name, id, err)
	}
	return newEntry(data, bundle), nil
}

// readArchive gives the code objects of all the binaries in an archive.
func readArchive(data []byte, whole bool) (entries []Entry, err error) {
	a, err := openArchive(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
	if err != nil {
		return nil, err
	}
	used := map[uint32]bool{} // or a small file could ask for any amount of memory
	for n, name := range slices.Sorted(maps.Keys(a.Members)) {
		for _, id := range slices.Sorted(maps.Keys(a.Members[name])) {
			ordinal := a.Members[name][id].Ordinal
			if used[ordinal] {
				continue
			}
			e, err := a.entry(name, id, n, whole)
			if err != nil {
				return nil, err
			}
			entries, used[ordinal] = append(entries, e), true
		}
	}
	return entries, nil
}
