package codeobject

import (
	"bytes"
	"compress/zlib"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
)

const (
	bundleMagic     = "__CLANG_OFFLOAD_BUNDLE__"
	compressedMagic = "CCOB"
	maxBundleSize   = 8 << 30
)

// Entry is a code object found in a file, not yet parsed.
type Entry struct {
	Target, Features string // as in Object
	Bundle           int    // which of the file's bundles held it, from 0
	Data             []byte
}

func newEntry(data []byte, bundle int) Entry {
	target, features := targetOf(data)
	return Entry{target, features, bundle, data}
}

func isBundle(data []byte) bool {
	return bytes.HasPrefix(data, []byte(bundleMagic)) || bytes.HasPrefix(data, []byte(compressedMagic))
}

// compressed is a bundle as it is stored.
type compressed struct {
	method uint16
	data   []byte
	size   uint64 // once it is unpacked
}

// The methods of compression.
const (
	methodZlib = 0
	methodZstd = 1
)

// unpacker gives the entries of a file's nth bundle.
type unpacker func(c compressed, n int) ([]Entry, error)

// readBundles reads bundles that follow one another, with padding between.
func readBundles(data []byte, unpack unpacker) ([]Entry, error) {
	var all []Entry
	for n := 0; isBundle(data); n++ {
		var entries []Entry
		var size uint64
		var err error
		if bytes.HasPrefix(data, []byte(compressedMagic)) {
			entries, size, err = readCompressedBundle(data, n, unpack)
		} else {
			entries, size, err = readBundle(data, n)
		}
		if err != nil {
			return nil, fmt.Errorf("offload bundle %d: %w", n, err)
		}
		all = append(all, entries...)
		for data = data[size:]; len(data) > 0 && !isBundle(data); {
			data = data[1:]
		}
	}
	return all, nil
}

// part is what the header of a bundle says of an entry.
type part struct {
	offset, length uint64
	id             []byte
}

func readHeader(data []byte) (parts []part, size uint64, err error) {
	at := uint64(len(bundleMagic) + 8)
	if uint64(len(data)) < at {
		return nil, 0, errors.New("it is truncated before the number of entries")
	}
	count := le.Uint64(data[len(bundleMagic):])
	for i := range count {
		if !within(at, 24, len(data)) {
			return nil, 0, fmt.Errorf("the number of entries is %d, but it is truncated in the header of entry %d", count, i)
		}
		offset, length, idLength := le.Uint64(data[at:]), le.Uint64(data[at+8:]), le.Uint64(data[at+16:])
		if at += 24; !within(at, idLength, len(data)) {
			return nil, 0, fmt.Errorf("the ID length of entry %d (%d) passes the end of the file", i, idLength)
		}
		if length > 0 {
			parts = append(parts, part{offset, length, data[at:][:idLength]})
		}
		at += idLength
	}
	return parts, at, nil
}

func readBundle(data []byte, n int) (entries []Entry, size uint64, err error) {
	parts, size, err := readHeader(data)
	for _, p := range parts {
		if !within(p.offset, p.length, len(data)) {
			return nil, 0, fmt.Errorf("the offset (%d) and size (%d) of entry %.80q pass the end, at %d: the file is truncated or corrupt", p.offset, p.length, p.id, len(data))
		}
		size = max(size, p.offset+p.length)
		if object := data[p.offset:][:p.length]; Is(object) && p.length >= elfHeaderSize {
			entries = append(entries, newEntry(object, n))
		}
	}
	return entries, size, err
}

func readCompressedBundle(data []byte, n int, unpack unpacker) ([]Entry, uint64, error) {
	if len(data) < 32 {
		return nil, 0, errors.New("its compression header is truncated")
	}
	var header, total, plainSize uint64
	switch version := le.Uint16(data[4:]); version {
	case 1: // it does not give its own size
		header, total, plainSize = 20, uint64(len(data)), uint64(le.Uint32(data[8:]))
	case 2:
		header, total, plainSize = 24, uint64(le.Uint32(data[8:])), uint64(le.Uint32(data[12:]))
	case 3:
		header, total, plainSize = 32, le.Uint64(data[8:]), le.Uint64(data[16:])
	default:
		return nil, 0, fmt.Errorf("its compression version is %d; softwave reads 1 to 3", version)
	}
	if total < header || total > uint64(len(data)) {
		return nil, 0, fmt.Errorf("its total size is %d, but %d bytes remain: the file is truncated or corrupt", total, len(data))
	}
	if plainSize > maxBundleSize {
		return nil, 0, fmt.Errorf("its uncompressed size, %d, is impossible", plainSize)
	}
	entries, err := unpack(compressed{le.Uint16(data[6:]), data[header:total], plainSize}, n)
	return entries, total, err
}

func unpackEntries(c compressed, n int) ([]Entry, error) {
	plain, err := decompress(c.method, c.data, c.size)
	if err != nil {
		return nil, fmt.Errorf("cannot decompress it: %w", err)
	}
	if !bytes.HasPrefix(plain, []byte(bundleMagic)) {
		return nil, errors.New("what it compresses is not a bundle")
	}
	entries, _, err := readBundle(plain, n)
	return entries, err
}

func decompress(method uint16, data []byte, size uint64) ([]byte, error) {
	var r io.Reader
	switch method {
	case methodZlib:
		z, err := zlib.NewReader(bytes.NewReader(data))
		if err != nil {
			return nil, err
		}
		r = z
	case methodZstd:
		// The decoder takes as much memory as the frame claims for its window. Compressors ask for more than the size only up to 128 MiB.
		window := min(max(2*size, 128<<20), 1<<31)
		z, err := zstd.NewReader(bytes.NewReader(data), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(window))
		if err != nil {
			return nil, err
		}
		defer z.Close()
		r = z
	default:
		return nil, fmt.Errorf("compression method %d is neither zlib nor zstd", method)
	}
	plain, err := io.ReadAll(io.LimitReader(r, int64(size)))
	if err == nil && uint64(len(plain)) != size {
		err = fmt.Errorf("its uncompressed size is %d, but it holds %d bytes", size, len(plain))
	}
	return plain, err
}
