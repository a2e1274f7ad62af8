package codeobject

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// This file finds the archives of a binary whose code has been moved into them. It looks where the runtime does.

const (
	referenceSection = ".rocm_kpack_ref"
	anyTarget        = "@GFXARCH@" // in a path, it stands for the GPU's target ID
)

// reference is what that section holds.
type reference struct {
	// Name, a # and the number of a translation unit make the name of a member.
	Name  string   `json:"kernel_name"`
	Paths []string `json:"kpack_search_paths"` // from the binary's folder
}

// ArchiveError says why the code that a binary keeps in kpack archives cannot be read.
type ArchiveError struct{ Cause error }

func (e *ArchiveError) Error() string { return "its code is in kpack archives, but " + e.Cause.Error() }
func (e *ArchiveError) Unwrap() error { return e.Cause }

// patterns lists the places of the archives, best first.
func (r *reference) patterns(binary string) []string {
	listed := func(variable string) []string {
		return slices.DeleteFunc(filepath.SplitList(os.Getenv(variable)), func(path string) bool { return path == "" })
	}
	if only := listed("ROCM_KPACK_PATH"); len(only) > 0 {
		return only
	}
	if resolved, err := filepath.EvalSymlinks(binary); err == nil {
		binary = resolved
	}
	all := listed("ROCM_KPACK_PATH_PREFIX")
	for _, path := range r.Paths {
		if !filepath.IsAbs(path) {
			path = filepath.Join(filepath.Dir(binary), path)
		}
		all = append(all, path)
	}
	return all
}

// candidate is a file that may be an archive. If its path has a target, the runtime opens it only for that one.
type candidate struct{ path, target string }

func expand(pattern string) (found []candidate) {
	before, after, varies := strings.Cut(pattern, anyTarget)
	paths := []string{pattern}
	if varies {
		literal := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace
		paths, _ = filepath.Glob(literal(before) + "gfx*" + literal(after)) // the pattern is well formed
	}
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			c := candidate{path: path}
			if varies {
				c.target, _ = isa.SplitID(strings.TrimSuffix(strings.TrimPrefix(path, before), after))
			}
			found = append(found, c)
		}
	}
	return found
}

// unit says which translation unit of the binary a member is, if it is one.
func (r *reference) unit(member string) (int, bool) {
	number, mine := strings.CutPrefix(member, r.Name+"#")
	n, err := strconv.Atoi(number)
	return n, mine && err == nil || member == r.Name
}

// follow gives the code objects that the section of the binary at a path refers to.
func follow(section []byte, binary string, whole bool) ([]Entry, error) {
	var r reference
	if err := unmarshalMessagePack(section, &r); err != nil {
		return nil, fmt.Errorf("its section %s is corrupt: %w", referenceSection, err)
	} else if r.Name == "" || len(r.Paths) == 0 {
		return nil, fmt.Errorf("its section %s lacks kernel_name or kpack_search_paths", referenceSection)
	} else if binary == "" {
		return nil, errors.New("they can be found only from the binary's own file")
	}
	var entries []Entry
	var searched []string
	patterns, taken := r.patterns(binary), map[string]bool{}
	for _, pattern := range patterns {
		for _, c := range expand(pattern) {
			more, err := r.take(c, taken, whole)
			if err != nil {
				return nil, fmt.Errorf("%s cannot be read: %w", c.path, err)
			}
			entries, searched = append(entries, more...), append(searched, c.path)
		}
	}
	const advice = "install the package with its code for your GPU, or name its archive in ROCM_KPACK_PATH"
	switch {
	case searched == nil:
		return nil, fmt.Errorf("there is none at %q; %s", strings.Join(patterns, ":"), advice)
	case entries == nil:
		return nil, fmt.Errorf("%.200q is not in %s; %s", r.Name, strings.Join(searched, " or "), advice)
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Bundle, b.Bundle) })
	return entries, nil
}

// take gives those of the binary's code objects in one archive that no earlier archive has had.
func (r *reference) take(c candidate, taken map[string]bool, whole bool) (entries []Entry, err error) {
	file, err := os.Open(c.path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	a, err := openArchive(io.NewSectionReader(file, 0, size))
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(a.Members)) {
		unit, mine := r.unit(name)
		for _, id := range slices.Sorted(maps.Keys(a.Members[name])) {
			key := fmt.Sprint(unit, " ", id)
			if target, _ := isa.SplitID(id); !mine || taken[key] || c.target != "" && c.target != target {
				continue
			}
			e, err := a.entry(name, id, unit, whole)
			if err != nil {
				return nil, err
			}
			entries, taken[key] = append(entries, e), true
		}
	}
	return entries, nil
}
