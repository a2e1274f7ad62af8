package start

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

// sumAfter is what extended.cpp prints if its buffer ends with the values that a function gives.
func sumAfter(value func(first []uint32, i int) uint32) string {
	first, sum := counting(4096), uint64(0)
	for i := range first {
		sum += uint64(i) * uint64(value(first, i))
	}
	return fmt.Sprintf("^%d\n", sum)
}

func TestExtendedPacket(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	code, recording := filepath.Join(folder, "gfx1250.co"), filepath.Join(folder, "run.swrec")
	if err := os.WriteFile(code, buildGFX1250(t), 0o666); err != nil {
		t.Fatal(err)
	}
	client := testkit.Compile(t, testkit.Tool(t, "g++", "g++"), "testdata/extended.cpp", "-std=c++17", "-I../../internal/host/machine/testdata")
	expect := func(args []string, exit int, patterns ...string) {
		t.Helper()
		r := testkit.Run(t, args...)
		for _, pattern := range patterns {
			if r.Code != exit || !regexp.MustCompile(pattern).MatchString(r.Stdout+r.Stderr) {
				t.Errorf("%s: want exit code %d and `%s`, got %v", strings.Join(args, " "), exit, pattern, r)
			}
		}
	}
	under := func(tool, launch string) []string {
		return slices.Concat(strings.Fields(strings.Replace(tool+" ", " ", " --gpu=gfx1250 --timeout=1m ", 1)), []string{"--", client, code}, strings.Fields(launch))
	}
	const rotate, partners, reverse = "rotate 16 4 64 5 3", "partners 32 1 128 3", "reverse_in_time 1 1 64"
	results := map[string]string{
		rotate: sumAfter(func(first []uint32, i int) uint32 {
			if rank := i / 64 % 4; rank < 3 {
				return first[i+64*((rank+5)%3-rank)] + 5
			}
			return first[i]
		}),
		partners: sumAfter(func(first []uint32, i int) uint32 { return [2]uint32{first[i^64] + 3, first[i] + 6}[i/32%2] }),
		reverse: sumAfter(func(first []uint32, i int) uint32 {
			if i/1024 == 2 {
				return first[3071-i]
			}
			return first[i]
		}),
	}
	const unfollowed = `used a named barrier, its cluster's, or one in LDS.*not checked for`
	for launch, result := range results {
		expect(under("run", launch), 0, result+"$")
		expect(under("record --seed=3 --force -o "+recording, launch), 0, result)
		expect([]string{"replay", recording}, 0, "1 as recorded, 0 different")
		expect(under("profile --output "+filepath.Join(folder, launch[:3]), launch), 0, result, "the timing model does not know")
	}
	// Two tensors of 4 KiB are loaded, and two waves each store 16 times.
	counts := testkit.Must[[]byte](t)(os.ReadFile(filepath.Join(folder, reverse[:3], "profile.json")))
	if !regexp.MustCompile(`(?s)"vmem": ?34,.*"bytes_read": ?8192,`).Match(counts) {
		t.Errorf("the rounds of a tensor are counted wrongly: %s", counts)
	}
	const noRuntime = "unchecked: the process drives the GPU with no shared HSA runtime"
	expect(under("check", rotate), 66, results[rotate], noRuntime, unfollowed, "2 findings")
	expect(under("check", partners), 66, results[partners], noRuntime, unfollowed, "2 findings")
	expect(under("check", reverse), 66, results[reverse], noRuntime, "1 finding")
	expect(under("check", "reverse_too_soon 1 1 64"), 66, "read LDS before a write to it had been waited for")
	expect([]string{"lint", code}, 66, "reverse_in_time.* moves tensors")

	expect(under("run", "rotate 1 17 64 1 1"), 0, "queue error 2\n", "a cluster of 17 groups")
	expect(under("run", "rotate 1 0 64 1 1"), 0, "queue error 2\n", "a cluster of 0 groups")
	expect(under("run", "rotate 4000000000 2 64 1 1"), 0, "queue error 2\n", "under 2\\^32")
	expect(under("run --gpu=gfx1201", rotate), 0, "queue error", "gfx1200 has no clusters")
}
