package record_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

const kept = "testdata/version1.swr"

func programs(t *testing.T, flags ...string) string {
	t.Helper()
	return testkit.HIP52(t, "gfx90a", "testdata/programs.hip", append(flags, "-std=c++17")...)
}

// expect runs softwave, and checks its exit code and what it writes.
func expect(t *testing.T, code int, pattern string, args ...string) {
	t.Helper()
	if r := testkit.Run(t, args...); r.Code != code || !regexp.MustCompile(pattern).MatchString(r.Stderr+r.Stdout) {
		t.Errorf("%q: want exit code %d and `%s`, got %v", args, code, pattern, r)
	}
}

func recorded(t *testing.T, code int, pattern string, args ...string) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "run.swr")
	expect(t, code, pattern, append([]string{"record", "--timeout=1m", "--output", path}, args...)...)
	return path
}

// expectReplays checks a recording on each engine. Another seed stands for any change to the scheduler.
func expectReplays(t *testing.T, path, pattern string) {
	t.Helper()
	expect(t, 0, pattern, "replay", path, "--seed=5")
	for _, engine := range testkit.Engines() {
		expect(t, 0, pattern, "replay", path, "--engine", engine)
	}
}

const allSame = `^dispatches: [1-9]\d* as recorded, 0 different\n$`

func TestProgramsReplay(t *testing.T) {
	t.Parallel()
	own, runtime := programs(t), testkit.HIP52(t, "gfx90a", "../../host/machine/testdata/runtime.hip", "-std=c++17", "-pthread")
	for _, args := range [][]string{
		{own, "pointers"}, {own, "atomics"}, {"--seed=3", own, "atomics"}, {own, "conversation"}, {own, "contention"},
		{"--ordered", own, "data_race"}, {own, "duet"}, {"--gpus=2", own, "duet"},
		{runtime, "printf"}, {runtime, "device_malloc"}, {runtime, "host_memory"}, {runtime, "streams"}, {runtime, "threads"},
		{runtime, "grid_sync"}, {runtime, "groups_wait"}, {runtime, "ipc_memory"},
	} {
		t.Run(args[len(args)-1], func(t *testing.T) {
			t.Parallel()
			expectReplays(t, recorded(t, 0, `^(thread .*\n)?ok\n$`, args...), allSame)
		})
	}
}

func TestVersion1(t *testing.T) {
	t.Parallel()
	expectReplays(t, kept, `(?s)dispatch 6 fails as it did: kernel stray wrote 4 bytes at address 0x8.*dispatches: 6 as recorded, 0 different`)
	expect(t, 0, `(?s)target: +gfx90a.* 2 +1536,1,1 +128,1,1 .* finished +race \[ordered\]\n.* fault +stray\n$`, "replay", kept, "--info")
}

func TestArithmeticIsNoted(t *testing.T) {
	t.Parallel()
	for arithmetic, other := range map[string]string{"fast": "hardware", "hardware": "fast"} {
		path := recorded(t, 0, "^ok\n$", "--arithmetic", arithmetic, programs(t), "estimates")
		expectReplays(t, path, allSame)
		expect(t, 1, "1 different", "replay", path, "--arithmetic", other)
		info := map[string]string{"fast": `gfx90a\n.*format 2`, "hardware": `gfx90a, with --arithmetic hardware\n.*format 2`}
		expect(t, 0, info[arithmetic], "replay", path, "--info")
	}
}

func TestRaceIsADifference(t *testing.T) {
	t.Parallel()
	path := recorded(t, 0, "^ok\n$", "--seed=1", programs(t), "data_race")
	expect(t, 0, allSame, "replay", path)
	expect(t, 1, `trample, differs in 1 of(?s:.*)record --ordered`, "replay", path, "--seed=2")
}

// Without copy engines the runtime copies with kernels that are in no code object.
func TestNamelessKernels(t *testing.T) {
	t.Parallel()
	path := recorded(t, 0, "^ok\n$", "env", "HSA_ENABLE_SDMA=0", "MIB=4", programs(t), "table")
	expect(t, 0, `(?m)finished +the kernel at 0x[0-9a-f]+$`, "replay", path, "--info")
	expect(t, 0, allSame, "replay", path, "--kernel=^$")
}

func TestFaultOpensNoSource(t *testing.T) {
	t.Parallel()
	path := recorded(t, 134, `programs.hip:\d+ +extern "C" __global__ void stray`, programs(t), "fault")
	expect(t, 0, `null pointer\n +at \S*programs.hip:\d+\n`, "replay", path)
}

func TestHang(t *testing.T) {
	t.Parallel()
	// The time limit must outlast the program's start, however slow the host is.
	for _, limit := range []string{"2s", "10s", "50s"} {
		path := recorded(t, 124, `timed out`, "--timeout="+limit, programs(t), "hang")
		if strings.Contains(testkit.Run(t, "replay", path, "--info").Stdout, "stopped   alternate") {
			expect(t, 0, `(?s)give --timeout to run it.*1 not run`, "replay", path)
			expect(t, 124, `kernel alternate had finished 0 of 1 group`, "replay", path, "--kernel=alternate", "--timeout=1s")
			return
		}
	}
	t.Error("the kernel that hangs is not in the recording")
}

func TestExtract(t *testing.T) {
	t.Parallel()
	small := filepath.Join(t.TempDir(), "small.swr")
	expect(t, 125, `none of the 6 dispatches`, "replay", kept, "--dispatch=7", "--output", small)
	expect(t, 0, `^$`, "replay", kept, "--dispatch=5", "--output", small)
	expectReplays(t, small, `^dispatches: 1 as recorded`)
	expect(t, 125, `exists; .*--force`, "replay", kept, "--output", small)
	expect(t, 125, `would replace the input`, "replay", small, "--output", small, "--force")
	expect(t, 0, `^$`, "replay", kept, "--kernel=^(ask|race)$", "--output", small, "--force")
	expectReplays(t, small, `^dispatches: 2 as recorded`)
}

func TestReplace(t *testing.T) {
	t.Parallel()
	path := recorded(t, 0, "^ok\n$", "--kernel=scale", programs(t), "pointers")
	near := "--replace=scale=" + programs(t, "-DSCALED=x*factor*1.000001f")
	expect(t, 0, `^dispatches: 1 as recorded`, "replay", path, "--replace=scale="+programs(t))
	expect(t, 0, allSame, "replay", path, near, "--tolerance=1e-5")
	expect(t, 1, `differs in 256 of its 4-byte words\n.* byte 0 of argument 1\n +recorded 0x41700000 \(15\)\n +replayed .*\(15.00001`, "replay", path, near)
	expect(t, 125, `no dispatch that was replayed is of race`, "replay", path, "--replace=race="+programs(t))
	expect(t, 125, `talked to the host`, "replay", kept, "--replace=ask="+programs(t))
}

func TestEqualPagesAreStoredOnce(t *testing.T) {
	t.Parallel()
	path := recorded(t, 0, "^ok\n$", "--whole", "--kernel=pick", "env", "MIB=4", programs(t), "table")
	// The table does not compress, and each launch adds a little.
	if info, err := os.Stat(path); err != nil || info.Size() < 4<<20 || info.Size() > 8<<20 {
		t.Errorf("a thousand launches over 4 MiB: %v, %v", info, err)
	}
	expect(t, 0, `^dispatches: 1000 as recorded`, "replay", path)
}

func TestFiles(t *testing.T) {
	t.Parallel()
	path := recorded(t, 3, `ran no kernel`, "sh", "-c", "exit 3")
	expect(t, 125, `exists; give another name`, "record", "--output", path, "true")
	expect(t, 0, `^dispatches: 0 as recorded`, "replay", path)
	expect(t, 125, `cut short.*no space left`, "record", "--force", "--output=/dev/full", "true")
	expect(t, 125, `name the file`, "record", "true")
	expect(t, 2, `is not a recording`, "replay", "testdata/programs.hip")
	expect(t, 2, `no such file`, "replay", "absent.swr")
	data, err := os.ReadFile(kept)
	if err == nil {
		err = os.WriteFile(path, data[:len(data)-30], 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	expect(t, 0, `(?s)cut short.*dispatches: 5 as recorded`, "replay", path)
}
