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

// readBundles reads bundles that follow one another, with padding between.
func readBundles(data []byte) ([]Entry, error) {
	var all []Entry
	for n := 0; isBundle(data); n++ {
		read := readBundle
		if bytes.HasPrefix(data, []byte(compressedMagic)) {
			read = readCompressedBundle
		}
		entries, size, err := read(data, n)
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

func readBundle(data []byte, n int) (entries []Entry, size uint64, err error) {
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
		id := data[at:][:idLength]
		at += idLength
		if length == 0 {
			continue
		}
		if !within(offset, length, len(data)) {
			return nil, 0, fmt.Errorf("the offset (%d) and size (%d) of entry %.80q pass the end, at %d: the file is truncated or corrupt", offset, length, id, len(data))
		}
		size = max(size, offset+length)
		if object := data[offset:][:length]; Is(object) && length >= elfHeaderSize {
			entries = append(entries, newEntry(object, n))
		}
	}
	return entries, max(size, at), nil
}

func readCompressedBundle(data []byte, n int) ([]Entry, uint64, error) {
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
	plain, err := decompress(le.Uint16(data[6:]), data[header:total], plainSize)
	if err != nil {
		return nil, 0, fmt.Errorf("cannot decompress it: %w", err)
	}
	if !bytes.HasPrefix(plain, []byte(bundleMagic)) {
		return nil, 0, errors.New("what it compresses is not a bundle")
	}
	entries, _, err := readBundle(plain, n)
	return entries, total, err
}

func decompress(method uint16, data []byte, size uint64) ([]byte, error) {
	var r io.Reader
	switch method {
	case 0:
		z, err := zlib.NewReader(bytes.NewReader(data))
		if err != nil {
			return nil, err
		}
		r = z
	case 1:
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
