package testkit

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// HIP52 builds a HIP program with Debian 12's hipcc, whose targets end at gfx90a
// and gfx1030. The flags come after -O2 -g.
func HIP52(t testing.TB, target, source string, flags ...string) string {
	t.Helper()
	return compile(t, Tool(t, "hipcc", "hipcc"), source, append([]string{"-O2", "-g", "--offload-arch=" + target}, flags...), nil)
}

// HIP63 builds a HIP program with clang 22, for any target, against the ROCm 6.3
// runtime. The headers are those of HIP 5.2. The flags come after -O2 -g. With
// --cuda-device-only the result is a bundle, and with --no-gpu-bundle-output as
// well, a bare code object.
func HIP63(t testing.TB, target, source string, flags ...string) string {
	t.Helper()
	clang := Tool(t, "clang++-22", "clang-22 lld-22 clang-tools-22")
	if _, err := os.Stat("/usr/include/hip/hip_runtime.h"); err != nil {
		Missing(t, "hip_runtime.h", "apt-get install libamdhip64-dev")
	}
	rocm := ROCm63(t)
	wave := "64"
	if strings.HasPrefix(target, "gfx1") {
		wave = "32"
	}
	before := append([]string{
		"-O2", "-g", "--offload-arch=" + target, "-mcode-object-version=5", "-no-hip-rt",
		"--rocm-path=/usr", "--hip-version=5.2.21153", "--rocm-device-lib-path=" + rocm + "/lib/amdgcn/bitcode",
		"-D__AMDGCN_WAVEFRONT_SIZE=" + wave, "-include", filepath.Join(Root(), "internal/testkit/work_item_fence.h"), "-w",
	}, flags...)
	after := []string{"-L" + rocm + "/lib", "-l:libamdhip64.so.6", "-Wl,-rpath," + rocm + "/lib", "-Wl,--allow-shlib-undefined"}
	return compile(t, clang, source, append(before, "-x", "hip"), after)
}

// ROCm63 gives the folder of the ROCm 6.3 runtime, $ROCM63 or softwave/rocm63 in
// the user's cache folder, or calls Missing.
func ROCm63(t testing.TB) string {
	t.Helper()
	dir := os.Getenv("ROCM63")
	if dir == "" {
		cache, err := cacheDir()
		if err != nil {
			t.Fatal(err)
		}
		dir = filepath.Join(cache, "rocm63")
	}
	if _, err := os.Stat(dir + "/lib/libamdhip64.so.6"); err != nil {
		Missing(t, "the ROCm 6.3 runtime", "micromamba create -p "+dir+" -c conda-forge hip-runtime-amd=6.3.3 rocm-device-libs")
	}
	return dir
}
