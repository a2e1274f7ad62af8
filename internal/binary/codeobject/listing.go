package codeobject

import (
	"bytes"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// This file lists the targets of a file without unpacking its code, which may be gigabytes. A bundle names them in its header.

// headLog gives the size of the start of a compressed bundle that is searched for those names, as a power of two.
const headLog = 17

// FindTargetIDs lists the targets of the code objects that FindInFile would, with their features, each once and in order. It is given the file's contents too.
func FindTargetIDs(data []byte, path string) ([]string, error) {
	entries, err := find(data, path, false)
	return TargetIDs(entries), err
}

// nameEntries gives the entries of a compressed bundle, without their Data.
func nameEntries(c compressed, n int) ([]Entry, error) {
	var header zstd.Header
	if c.size <= 1<<headLog {
		return unpackEntries(c, n)
	}
	head := compressed{c.method, c.data, 1 << headLog}
	if c.method == methodZstd && header.Decode(c.data) == nil {
		// The decoder takes memory for the frame's whole window, so it gets a frame whose window has room only for the head and one more block.
		const magic, window, enough = "\x28\xb5\x2f\xfd", (headLog + 1 - 10) << 3, 4 << headLog
		blocks := c.data[header.HeaderSize:]
		head.data = slices.Concat([]byte(magic), []byte{0, window}, blocks[:min(len(blocks), enough)])
	}
	plain, err := decompress(head.method, head.data, head.size)
	if err != nil || !bytes.HasPrefix(plain, []byte(bundleMagic)) {
		return unpackEntries(c, n)
	}
	parts, _, err := readHeader(plain)
	if err != nil {
		return unpackEntries(c, n)
	}
	var entries []Entry
	for _, p := range parts {
		if _, id, ok := strings.Cut(string(p.id), "amdgcn-amd-amdhsa-"); ok {
			id = strings.TrimPrefix(id, "-")
			target, _, _ := strings.Cut(id, ":")
			entries = append(entries, Entry{Target: target, Features: id[len(target):], Bundle: n})
		}
	}
	return entries, nil
}
