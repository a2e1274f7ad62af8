package codeobject

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/testkit"
)

func build(t testing.TB, target string, flags ...string) string {
	t.Helper()
	return testkit.Compile(t, testkit.Tool(t, "clang-22", "clang-22 lld-22"), "testdata/kernels.cl",
		append([]string{"-target", "amdgcn-amd-amdhsa", "-mcpu=" + target, "-cl-std=CL2.0", "-nogpulib", "-O1", "-g"}, flags...)...)
}

func read(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func parse(t *testing.T, path string) *Object {
	t.Helper()
	o, err := Parse(read(t, path))
	if err != nil {
		t.Fatal(err)
	}
	return o
}

// bundle packs code for gfx90a and gfx1100 with LLVM's own tool.
func bundle(t testing.TB, flags ...string) []byte {
	t.Helper()
	out := filepath.Join(t.TempDir(), "bundle")
	r := testkit.Exec(t, testkit.Tool(t, "clang-offload-bundler-22", "clang-tools-22"), append(flags, "-type=o", "-output="+out,
		"-targets=host-x86_64-unknown-linux-gnu,hipv4-amdgcn-amd-amdhsa--gfx90a,hipv4-amdgcn-amd-amdhsa--gfx1100",
		"-input=/dev/null", "-input="+build(t, "gfx90a"), "-input="+build(t, "gfx1100"))...)
	if r.Code != 0 {
		t.Fatal(r)
	}
	return read(t, out)
}

func TestTargets(t *testing.T) {
	for _, id := range append(model.Targets(), "gfx90a:sramecc-:xnack+", "gfx9-generic", "gfx9-4-generic", "gfx10-3-generic", "gfx11-generic", "gfx12-generic") {
		if o := parse(t, build(t, id)); o.Target+o.Features != id {
			t.Errorf("%s is read as %s%s", id, o.Target, o.Features)
		}
	}
}

func TestKernel(t *testing.T) {
	for version, flag := range map[int]string{4: "4", 5: "5", 6: "6"} {
		o := parse(t, build(t, "gfx90a", "-mcode-object-version="+flag))
		k, err := o.Kernel("fill")
		if err != nil || o.Version != version {
			t.Fatalf("version %d is read as %d: %v", version, o.Version, err)
		}
		var layout []uint32
		for _, a := range k.Args[:3] {
			layout = append(layout, a.Offset, a.Size)
		}
		if !slices.Equal(layout, []uint32{0, 8, 8, 1, 16, 8}) || k.Args[0].Kind != "global_buffer" || k.WaveSize != 64 {
			t.Errorf("version %d: %+v", version, k)
		}
		if f, ok := o.FunctionAt(k.Entry + 4); !ok || f.Name != "fill" {
			t.Errorf("the entry point is in %+v", f)
		}
	}
}

func TestImageIsRelocated(t *testing.T) {
	const base = 0x7000_0000_0000
	o := parse(t, build(t, "gfx90a"))
	image, _, err := o.Image(base)
	if err != nil {
		t.Fatal(err)
	}
	pointer, _ := o.Symbol("pointer")
	if target := le.Uint64(image[pointer.Address:]) - base; target >= uint64(len(image)) || le.Uint32(image[target:]) != 3 {
		t.Errorf("pointer leads to %#x, not to table[2]", target)
	}
}

func TestInlinedFrames(t *testing.T) {
	o := parse(t, build(t, "gfx90a"))
	k := o.Kernels[0]
	for pc := k.Entry; pc < k.Entry+k.CodeSize; pc += 4 {
		if f := o.Frames(pc); len(f) >= 2 && f[0].Function == "put" {
			if f[0].Line != 5 || !strings.HasSuffix(f[1].Function, "fill") || f[1].Line != 9 || filepath.Base(f[1].File) != "kernels.cl" {
				t.Errorf("got %+v", f)
			}
			return
		}
	}
	t.Error("no instruction comes from the inlined function")
}

func TestBundles(t *testing.T) {
	plain, compressed := bundle(t), bundle(t, "-compress")
	entries, err := Find(slices.Concat(plain, make([]byte, 100), compressed, plain))
	if err != nil || len(entries) != 6 || entries[5].Bundle != 2 {
		t.Fatalf("got %d entries, %v", len(entries), err)
	}
	for _, e := range entries {
		if !bytes.Equal(e.Data, read(t, build(t, e.Target))) {
			t.Errorf("%s of bundle %d is not what went in", e.Target, e.Bundle)
		}
	}
}

func TestTargetsAreListedWithoutUnpacking(t *testing.T) {
	const padding = 64 << 20
	want := []string{"gfx90a:sramecc+:xnack-", "gfx11-generic"}
	large, out := filepath.Join(t.TempDir(), "large"), filepath.Join(t.TempDir(), "bundle")
	if err := os.WriteFile(large, append(read(t, build(t, want[0])), make([]byte, padding)...), 0o666); err != nil {
		t.Fatal(err)
	}
	r := testkit.Exec(t, testkit.Tool(t, "clang-offload-bundler-22", "clang-tools-22"), "-compress", "-type=o", "-output="+out,
		"-targets=host-x86_64-unknown-linux-gnu,hipv4-amdgcn-amd-amdhsa--"+want[0]+",hipv4-amdgcn-amd-amdhsa--"+want[1],
		"-input=/dev/null", "-input="+large, "-input="+build(t, want[1]))
	if r.Code != 0 {
		t.Fatal(r)
	}
	data := slices.Concat(read(t, out), bundle(t, "-compress"))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	got, err := FindTargetIDs(data, "")
	runtime.ReadMemStats(&after)
	if want = append(want, "gfx90a", "gfx1100"); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
	if taken := after.TotalAlloc - before.TotalAlloc; taken > padding/4 {
		t.Errorf("listing took %d MiB", taken>>20)
	}
}

func TestVersion3InExecutable(t *testing.T) {
	entries, err := FindInFile(testkit.HIP52(t, "gfx906", filepath.Join(testkit.Root(), "examples/fault.hip"), "-mcode-object-version=3"))
	if err != nil || len(entries) != 1 {
		t.Fatalf("got %d entries, %v", len(entries), err)
	}
	o, err := Parse(entries[0].Data)
	if err != nil {
		t.Fatal(err)
	}
	if k, err := o.Kernel("scale"); err != nil || o.Version != 3 || o.Target != "gfx906" || k.Args[1].Size != 4 {
		t.Errorf("version %d, %s, %+v, %v", o.Version, o.Target, k, err)
	}
}

func TestDamageIsNamed(t *testing.T) {
	object, plain, compressed := read(t, build(t, "gfx90a")), bundle(t), bundle(t, "-compress")
	changed := func(at int, b byte) []byte { return slices.Replace(slices.Clone(object), at, at+1, b) }
	for want, data := range map[string][]byte{
		"empty":                   nil,
		"magic number":            []byte("#!/bin/sh\n"),
		"ELF header is truncated": object[:40],
		"e_shoff":                 object[:len(object)-1],
		"e_phoff":                 changed(38, 1),
		"EI_ABIVERSION":           changed(8, 9),
		"metadata note":           changed(bytes.Index(object, []byte("amdhsa.kernels"))-1, 0xc1),
		"number of entries":       plain[:40],
		"offset (":                plain[:len(plain)-1],
		"total size":              compressed[:len(compressed)-1],
	} {
		if err := readAll(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error that says %q, got %v", want, err)
		}
	}
}

// readAll uses every reader of the package.
func readAll(data []byte) error {
	_, _ = FindTargetIDs(data, "") // it reads less, so Find reports its errors too
	entries, err := Find(data)
	for _, e := range entries {
		o, err := Parse(e.Data)
		if err != nil {
			return err
		}
		for _, k := range o.Kernels {
			o.Frames(k.Entry)
			o.Variables(k.Entry)
			o.SharedOf(k)
			o.Globals()
		}
		_, free, err := o.Image(0)
		if err != nil {
			return err
		}
		free()
	}
	return err
}

func TestClaimedSizesTakeNoMemory(t *testing.T) {
	const memszOffset, headerSize = 40, 56 // in a program header
	object := read(t, build(t, "gfx90a"))
	le.PutUint64(object[le.Uint64(object[32:])+headerSize+memszOffset:], 3<<30)
	if o, err := Parse(object); err != nil || o.Segments[0].Size != 3<<30 {
		t.Fatalf("the first segment has not grown: %v", err)
	}
	const frame = "\x28\xb5\x2f\xfd\x00\xa0\x09\x00\x00x" // of Zstandard, with a window of 1 GiB and one raw byte
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	if err := readAll(object); err != nil {
		t.Error(err)
	}
	if _, err := decompress(1, []byte(frame), 1); err == nil {
		t.Error("a frame of one byte may have a window of 1 GiB")
	}
	runtime.ReadMemStats(&after)
	if taken := after.TotalAlloc - before.TotalAlloc; taken > 256<<20 {
		t.Errorf("reading took %d MiB", taken>>20)
	}
}

func TestCompressedDebugInfo(t *testing.T) {
	object := read(t, build(t, "gfx90a", "-Wl,--compress-debug-sections=zlib"))
	o, err := Parse(object)
	if err != nil || len(o.Frames(o.Kernels[0].Entry)) == 0 {
		t.Fatalf("its lines are lost: %v", err)
	}
	le.PutUint64(object[o.file.Section(".debug_info").Offset+8:], 1<<32)
	if _, err := Parse(object); err == nil || !strings.Contains(err.Error(), "ch_size") {
		t.Errorf("a section may claim 4 GiB: %v", err)
	}
}

func TestNameThatDoublesWithEachArgument(t *testing.T) {
	name := "_Z1f1pIiiE" // f(p<int, int>, and then each argument is p of the last one twice
	for i := range int64(24) {
		last := "S" + strings.ToUpper(strconv.FormatInt(i, 36)) + "_"
		name += "S_I" + last + last + "E"
	}
	if got := Demangle(name); !strings.HasPrefix(got, "f(p<int, int>, p<p<int, int>") || len(got) > 1<<20 {
		t.Errorf("got %d bytes: %.40s", len(got), got)
	}
}

func TestDebugInfoThatEndsInsideANumber(t *testing.T) {
	object := read(t, build(t, "gfx90a"))
	o, err := Parse(object)
	if err != nil {
		t.Fatal(err)
	}
	s := o.file.Section(".debug_info")
	object[s.Offset+s.Size-1] = 0x80
	if o, err = Parse(object); err != nil {
		t.Fatal(err)
	}
	if entry := o.Kernels[0].Entry; len(o.Frames(entry)) == 0 || len(o.Variables(entry)) == 0 {
		t.Error("what comes before the damage is lost")
	}
}

func FuzzRead(f *testing.F) {
	f.Add(read(f, build(f, "gfx90a")))
	f.Add(bundle(f))
	f.Add(bundle(f, "-compress"))
	f.Fuzz(func(t *testing.T, data []byte) {
		before := slices.Clone(data)
		_ = readAll(data) // any error will do, but no panic
		if !bytes.Equal(data, before) {
			t.Error("reading changed the input")
		}
	})
}

func TestMetadataWithNumbersForKeys(t *testing.T) {
	var o Object
	note := "\x82\xa1x\x81\x03\x04\xadamdhsa.printf\x91\xa2hi" // {"x": {3: 4}, "amdhsa.printf": ["hi"]}
	if err := o.readMetadata([]byte(note)); err != nil || !slices.Equal(o.Printf, []string{"hi"}) {
		t.Errorf("got %q, %v", o.Printf, err)
	}
}

func TestLineTableThatClaimsTooMuch(t *testing.T) {
	const start = "\x00\x01\x00\x00\x05\x00\x08\x00\x40\x00\x00\x00\x01\x01\x01\xfb\x0e\x02\x00"
	const paths, one, many = "\x01\x01\x08", "\x01a\x00", "\xff\xff\xff\x7fa\x00"
	for rest, want := range map[string]bool{paths + one + paths + one: true, paths + many + paths + one: false, paths + one + paths + many: false, "": false} {
		if _, ok := (&lineSections{tables: []byte(start + rest)}).fileNames(0); ok != want {
			t.Errorf("%q: want %t", rest, want)
		}
	}
}

// TestSourcePaths builds as a container does, in a folder that shares only / with the source's.
func TestSourcePaths(t *testing.T) {
	source, err := filepath.Abs("testdata/kernels.cl")
	if err != nil {
		t.Fatal(err)
	}
	top := filepath.Dir(filepath.Dir(source))
	for flags, want := range map[string]string{
		"-fdebug-compilation-dir=/softwave-build":                                         source,
		"-fdebug-compilation-dir=" + filepath.Join(top, "build"):                          source,
		"-fdebug-compilation-dir=/softwave-build -fdebug-prefix-map=" + top + "=../there": "/there/testdata/kernels.cl",
		"-fdebug-compilation-dir=build -fdebug-prefix-map=" + top + "=../there":           "there/testdata/kernels.cl",
	} {
		for _, version := range []string{"-gdwarf-4", "-gdwarf-5"} {
			args := append(strings.Fields(flags), version, "-O2", "--target=amdgcn-amd-amdhsa", "-mcpu=gfx90a", "-nogpulib", "-cl-std=CL2.0")
			data, err := os.ReadFile(testkit.Compile(t, testkit.Tool(t, "clang-22", "clang-22 lld-22"), source, args...))
			if err != nil {
				t.Fatal(err)
			}
			o, err := Parse(data)
			if err != nil {
				t.Fatal(err)
			}
			if frames := o.Frames(o.Kernels[0].Entry); len(frames) == 0 || frames[len(frames)-1].File != want {
				t.Errorf("with %s %s, the kernel starts at %v, not in %s", flags, version, frames, want)
			}
		}
	}
}
