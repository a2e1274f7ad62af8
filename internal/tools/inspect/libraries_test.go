package inspect

import (
	"encoding/binary"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// TestLibraries decodes every function in the files and folders that
// SOFTWAVE_TEST_LIBRARIES lists, as PATH does, and wants no unknown word.
func TestLibraries(t *testing.T) {
	paths := filepath.SplitList(os.Getenv("SOFTWAVE_TEST_LIBRARIES"))
	if len(paths) == 0 {
		t.Skip("SOFTWAVE_TEST_LIBRARIES names no library, such as librocblas.so")
	}
	kernels, instructions := map[string]int{}, map[string]int{}
	visit := func(path string, d fs.DirEntry, err error) error {
		if err != nil || !d.Type().IsRegular() || filepath.Ext(path) == ".dat" || filepath.Ext(path) == ".txt" {
			return err
		}
		entries, err := codeobject.FindInFile(path)
		for _, e := range entries {
			if arch, ok := isa.ArchOf(e.Target); ok {
				o, err := codeobject.Parse(e.Data)
				if err != nil {
					return err
				}
				kernels[e.Target] += len(o.Kernels)
				instructions[e.Target] += decodeAll(t, path, o, arch)
			}
		}
		return err
	}
	for _, path := range paths {
		if err := filepath.WalkDir(path, visit); err != nil {
			t.Fatal(err)
		}
	}
	if t.Logf("kernels: %v\ninstructions: %v", kernels, instructions); len(kernels) == 0 {
		t.Error("there are no kernels")
	}
}

// seen remembers short instructions that have decoded, since libraries repeat most of theirs.
var seen [1 << 20]struct {
	target isa.Target
	bytes  uint64
	size   int
}

func decodeAll(t *testing.T, path string, o *codeobject.Object, arch isa.Arch) (count int) {
	for _, f := range functions(o, arch) {
		for code := f.code; len(code) > 0; count++ {
			var next [8]byte
			copy(next[:], code)
			bytes := binary.LittleEndian.Uint64(next[:])
			known := &seen[bytes*0x9e3779b97f4a7c15>>44]
			if known.target == f.target && known.bytes == bytes && known.size <= len(code) {
				code = code[known.size:]
				continue
			}
			in, err := isa.Decode(f.target, code)
			if err != nil {
				t.Errorf("%s: %s: %s at %#x (% x): %v", filepath.Base(path), o.Target, f.name[:min(len(f.name), 40)], len(f.code)-len(code), code[:min(len(code), 8)], err)
				return count
			}
			if code = code[in.Size:]; in.Size <= len(next) {
				known.target, known.bytes, known.size = f.target, bytes, in.Size
			}
		}
	}
	return count
}
