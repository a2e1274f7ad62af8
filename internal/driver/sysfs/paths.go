package sysfs

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// claimed are the paths that the tree replaces, with all below them.
var claimed = []string{
	"/dev/kfd", "/dev/dri", "/proc/modules", "/sys/module/amdgpu", "/sys/class/kfd", "/sys/class/drm",
	kfdDir, pciRoot, "/sys/bus/pci/drivers/amdgpu", kfdLink,
}

// claim has the tree replace a path, and list it in the folders above.
func (t *Tree) claim(path string) {
	t.claimed = append(t.claimed, path)
	for dir := filepath.Dir(path); path != "/"; path, dir = dir, filepath.Dir(dir) {
		if name := filepath.Base(path); !slices.Contains(t.entries[dir], name) {
			t.entries[dir] = append(t.entries[dir], name)
			t.names[name] = true
		}
	}
}

func (t *Tree) claims(clean string) bool {
	return slices.ContainsFunc(t.claimed, func(dir string) bool {
		rest, ok := strings.CutPrefix(clean, dir)
		return ok && (rest == "" || rest[0] == '/')
	})
}

// File gives the real file for a path in the tree, which it writes or brings up to date first.
// The error says that the tree could not be written.
func (t *Tree) File(path string) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.root == "" && t.err == nil {
		t.build()
	}
	if t.err == nil && strings.Contains(path, "/kfd/proc") {
		t.listProcesses()
	}
	return t.root + path, t.err
}

// Resolve is File for any absolute path. It says whether the tree stands for that.
func (t *Tree) Resolve(path string) (file string, ok bool, err error) {
	switch clean := filepath.Clean(path); {
	case strings.HasSuffix(clean, "/libdrm/amdgpu.ids"): // wherever it is installed
		path = namesFile
	case !t.claims(clean):
		return "", false, nil
	}
	file, err = t.File(path)
	return file, err == nil, err
}

// Follow implements that method of supervisor.Handler. It takes the host's folders not to be links.
func (t *Tree) Follow(path string, last bool) (final string, through bool) {
	if !strings.Contains(path, "..") && !t.claims(filepath.Clean(path)) {
		return path, false
	}
	final = "/"
	for rest, links := path, 0; rest != ""; {
		name, after, more := strings.Cut(rest, "/")
		if final, rest = filepath.Join(final, name), after; !t.claims(final) {
			continue
		}
		through = true
		file, err := t.File(final)
		if err != nil {
			return path, false
		}
		if target, err := os.Readlink(file); err == nil && (more || last) && links < 40 {
			if final, rest, links = filepath.Dir(final), target, links+1; more {
				rest += "/" + after
			}
		} else if info, err := os.Stat(file); more && (err != nil || !info.IsDir()) {
			return final + "/", true // which fails as the whole path would
		}
	}
	if !through {
		return path, false
	}
	return final, true
}

// MayMean implements that method of supervisor.Handler.
func (t *Tree) MayMean(relative string) bool {
	for name := range strings.SplitSeq(relative, "/") {
		if t.names[name] {
			return true
		}
	}
	return t.entered.Load()
}

// NameOf implements that method of supervisor.Handler.
func (t *Tree) NameOf(file string) (path string, ours bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if path, ok := strings.CutPrefix(file, t.root); ok && t.root != "" && strings.HasPrefix(path, "/") {
		return path, true
	}
	return file, false
}

// Entries implements that method of supervisor.Handler.
func (t *Tree) Entries(dir string) []string { return t.entries[filepath.Clean(dir)] }
