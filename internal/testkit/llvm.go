package testkit

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// HoldToLLVM has LLVM's tools read a code object that softwave has written: its ELF, its debug information and its
// descriptors. Each instruction must be one that llvm-mc assembles for the target, and so keep the rules for operands.
func HoldToLLVM(t testing.TB, path, target string) {
	t.Helper()
	run := func(tool string, args ...string) string {
		t.Helper()
		r := Exec(t, Tool(t, tool+"-22", "llvm-22"), args...)
		if r.Code != 0 || r.Stderr != "" {
			t.Errorf("%s objects to %s: %.2000s%.2000s", tool, path, r.Stderr, r.Stdout[max(len(r.Stdout)-500, 0):])
		}
		return r.Stdout
	}
	elf := run("llvm-readelf", "--all", "--notes", path)
	if !strings.Contains(elf, "Flags:") || !strings.Contains(elf, ", "+target) {
		t.Errorf("llvm-readelf does not find %s in the header of %s", target, path)
	}
	run("llvm-dwarfdump", "--verify", "--quiet", path)
	if text := run("llvm-objdump", "--disassemble", "--section=.rodata", path); strings.Contains(text, "error decoding") {
		t.Errorf("llvm-objdump cannot read a descriptor of %s: %.300s", path, text[strings.Index(text, "error decoding"):])
	}
	features := "--mattr=+wavefrontsize64"
	if strings.Contains(elf, ".wavefront_size: 32") {
		features = "--mattr=+wavefrontsize32"
	}
	if strings.HasPrefix(target, "gfx11") || strings.HasPrefix(target, "gfx12") {
		features += ",+real-true16"
	}
	distinct := map[string]bool{}
	for line := range strings.Lines(run("llvm-objdump", "--disassemble", features, path)) {
		if text, _, ok := strings.Cut(line, "//"); ok && strings.HasPrefix(line, "\t") {
			distinct[strings.TrimSpace(text)] = true
		}
	}
	source := filepath.Join(t.TempDir(), "all.s")
	if err := os.WriteFile(source, []byte(strings.Join(slices.Sorted(maps.Keys(distinct)), "\n")+"\n"), 0o666); err != nil || len(distinct) == 0 {
		t.Fatalf("%d instructions in %s: %v", len(distinct), path, err)
	}
	for text := range distinct {
		if strings.HasPrefix(text, ".") || strings.Contains(text, "nvalid") {
			t.Fatalf("LLVM cannot read an instruction of %s: %s", path, text)
		}
	}
	run("llvm-mc", "-triple=amdgcn-amd-amdhsa", "-mcpu="+target, features, "-filetype=null", source)
}
