package codeobject

import (
	"bytes"
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"slices"
)

// Find lists the code objects in data, which is a code object, an offload bundle, a kpack archive,
// or a host executable, library or object file. A host file may hold none.
func Find(data []byte) ([]Entry, error) { return find(data, "", true) }

// find is given the path of the data's file, if it has one. Unless entries are wanted whole, they may lack their Data.
func find(data []byte, path string, whole bool) ([]Entry, error) {
	unpack := nameEntries
	if whole {
		unpack = unpackEntries
	}
	switch {
	case len(data) == 0:
		return nil, errors.New("the file is empty")
	case isBundle(data):
		return readBundles(data, unpack)
	case bytes.HasPrefix(data, []byte(kpackMagic)):
		return readArchive(data, whole)
	case !bytes.HasPrefix(data, []byte(elf.ELFMAG)):
		return nil, errors.New("not a code object, an offload bundle, a kpack archive or an ELF program: the magic number is unknown")
	case Is(data) || len(data) < elfHeaderSize:
		if _, err := extent(data); err != nil {
			return nil, err
		}
		return []Entry{newEntry(data, 0)}, nil
	}
	host, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("the ELF section headers (e_shoff) are truncated or corrupt: %w", err)
	}
	s := cmp.Or(host.Section(referenceSection), host.Section(".hip_fatbin"))
	if s == nil || s.Type == elf.SHT_NOBITS {
		return embedded(data), nil
	}
	if !within(s.Offset, s.FileSize, len(data)) {
		return nil, fmt.Errorf("sh_offset and sh_size of %s pass the end of the file", s.Name)
	}
	if data = data[s.Offset:][:s.FileSize]; s.Name != referenceSection {
		return readBundles(data, unpack)
	}
	entries, err := follow(data, path, whole)
	if err != nil {
		return nil, &ArchiveError{err}
	}
	return entries, nil
}

// embedded finds code objects that lie in a host file as plain data, as those of OpenMP do.
func embedded(data []byte) []Entry {
	start := append([]byte(elf.ELFMAG), byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT), osABIAMDHSA)
	var entries []Entry
	for {
		i := bytes.Index(data, start)
		if i < 0 {
			return entries
		}
		size, err := extent(data[i:])
		if err == nil {
			entries = append(entries, newEntry(data[i:][:size], len(entries)))
		} else {
			size = 1
		}
		data = data[i:][size:]
	}
}

// FindInFile is Find for a file, whose code may be in kpack archives. Errors name it.
func FindInFile(path string) ([]Entry, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	entries, err := find(data, path, true)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return entries, nil
}

// Targets lists the targets of entries, each once, in order of appearance.
func Targets(entries []Entry) []string {
	return distinct(entries, func(e Entry) string { return e.Target })
}

// TargetIDs is Targets with their features, as in gfx90a:xnack-.
func TargetIDs(entries []Entry) []string {
	return distinct(entries, func(e Entry) string { return e.Target + e.Features })
}

func distinct(entries []Entry, name func(Entry) string) (names []string) {
	for _, e := range entries {
		if !slices.Contains(names, name(e)) {
			names = append(names, name(e))
		}
	}
	return names
}
