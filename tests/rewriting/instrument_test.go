package rewriting

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/testkit"
	"github.com/softwave-gpu/softwave/internal/tools/instrument"
)

// profiled is what profile has counted of an instruction.
type profiled struct {
	Instructions, VALU uint64
	Lanes              uint64 `json:"active_lanes"`
}

// profileOf gives the counts of a program's instructions, by their addresses in its module.
func profileOf(t *testing.T, program, code string) map[uint64]profiled {
	folder := t.TempDir()
	succeed(t, "right", "profile", "--output", folder, "--", program, "path", code)
	var profile struct {
		Kernels []struct {
			Instructions []struct {
				Offset   uint64
				Counters profiled
			}
		}
	}
	if err := json.Unmarshal(testkit.Must[[]byte](t)(os.ReadFile(filepath.Join(folder, "profile.json"))), &profile); err != nil {
		t.Fatal(err)
	}
	all := map[uint64]profiled{}
	for _, k := range profile.Kernels {
		for _, in := range k.Instructions {
			sum := all[in.Offset]
			all[in.Offset] = profiled{sum.Instructions + in.Counters.Instructions, sum.VALU + in.Counters.VALU, sum.Lanes + in.Counters.Lanes}
		}
	}
	return all
}

func TestCountsEqualProfiles(t *testing.T) {
	for _, target := range []string{"gfx908", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201"} {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			program, code := testkit.HIP63(t, target, app), module(t, target)
			counting, saved := filepath.Join(t.TempDir(), "counting.co"), filepath.Join(t.TempDir(), "counts")
			succeed(t, "6 of 6 kernels", "instrument", code, "-o", counting)
			succeed(t, "", "lint", counting)
			testkit.HoldToLLVM(t, counting, target)
			succeed(t, "right", "run", "--", program, "path", counting, saved)

			var report struct{ Blocks []instrument.CountedBlock }
			if err := json.Unmarshal([]byte(succeed(t, "", "instrument", counting, "--report", saved, "--format", "json").Stdout), &report); err != nil {
				t.Fatal(err)
			}
			compare(t, report.Blocks, profileOf(t, program, code))
			checkLcov(t, succeed(t, "", "instrument", counting, "--report", saved, "--report", saved, "--format", "lcov").Stdout)
		})
	}
}

// compare holds each instruction that has run to the block that it is in.
func compare(t *testing.T, blocks []instrument.CountedBlock, want map[uint64]profiled) {
	slices.SortFunc(blocks, func(a, b instrument.CountedBlock) int { return int(a.Address) - int(b.Address) })
	var profiledRuns, countedRuns uint64
	for address, p := range want {
		i, starts := slices.BinarySearchFunc(blocks, address, func(b instrument.CountedBlock, at uint64) int { return int(b.Address) - int(at) })
		if !starts {
			i--
		}
		if b := blocks[i]; b.Runs != p.Instructions || p.VALU > 0 && b.Lanes != p.Lanes {
			t.Errorf("at %#x in %s, profile has %+v and the block %+v", address, codeobject.Demangle(b.Function), p, b.Count)
		}
		profiledRuns += p.Instructions
	}
	for _, b := range blocks {
		countedRuns += b.Runs * uint64(b.Instructions)
	}
	if countedRuns != profiledRuns || countedRuns == 0 {
		t.Errorf("the blocks have run %d instructions, and profile has %d", countedRuns, profiledRuns)
	}
}

// checkLcov reads the report of two runs.
func checkLcov(t *testing.T, lcov string) {
	const threads = 1800
	_, record, _ := strings.Cut(lcov, "testdata/kernels.h\n")
	record, _, _ = strings.Cut(record, "end_of_record")
	source := strings.Split(string(testkit.Must[[]byte](t)(os.ReadFile("testdata/kernels.h"))), "\n")
	for text, want := range map[string]int{"// never": 0, "atomicAdd": 2 * threads} {
		line := 1 + slices.IndexFunc(source, func(line string) bool { return strings.Contains(line, text) })
		if !strings.Contains(record, fmt.Sprintf("DA:%d,%d\n", line, want)) {
			t.Errorf("threads have run line %d %d times, but the report has\n%s", line, want, record)
		}
	}
}
