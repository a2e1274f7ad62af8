package codeobject

import (
	"bytes"
	"io"
	"slices"
)

// This file reads and writes code as programs hand it to a runtime: by its address, with no size.

// ReadUnless reads the code object or the one bundle that some bytes begin with. It gives nil if they are neither, or if it has a target ID that passes a test.
func ReadUnless(r io.ReaderAt, suits func(id string) bool) []Entry {
	for size := int64(pageSize); size <= maxBundleSize; size *= 2 {
		data, _ := io.ReadAll(io.NewSectionReader(r, 0, size)) // memory may end anywhere
		var entries []Entry
		var err error
		switch {
		case Is(data) && len(data) >= elfHeaderSize:
			if entries = []Entry{newEntry(data, 0)}; suits(entries[0].Target + entries[0].Features) {
				return nil
			}
			var end uint64
			if end, err = extent(data); err == nil {
				entries[0].Data = data[:end]
			}
		case bytes.HasPrefix(data, []byte(compressedMagic)):
			entries, _, err = readCompressedBundle(data, 0, unpackEntries)
		case isBundle(data):
			entries, _, err = readBundle(data, 0)
		default:
			return nil
		}
		if err == nil && !slices.ContainsFunc(TargetIDs(entries), suits) {
			return entries
		} else if err == nil || int64(len(data)) < size {
			return nil
		}
	}
	return nil
}

// Bundle gives an offload bundle that holds a code object, as clang writes one for HIP.
func Bundle(object []byte) []byte {
	target, features := targetOf(object)
	out := le.AppendUint64([]byte(bundleMagic), 2)
	for i, id := range []string{"host-x86_64-unknown-linux-gnu-", "hipv4-amdgcn-amd-amdhsa--" + target + features} {
		out = append(le.AppendUint64(le.AppendUint64(le.AppendUint64(out, pageSize), uint64(i*len(object))), uint64(len(id))), id...)
	}
	return append(pad(out, pageSize), object...)
}
