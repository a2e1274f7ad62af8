package machine_test

import (
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

func TestPM4CountersAndSampling(t *testing.T) {
	t.Parallel()
	for target, waves := range map[string]int{"gfx942": 2 * 16, "gfx1100": 2 * 32} {
		t.Run(target, func(t *testing.T) {
			gpu, program := "--gpu="+target, testkit.HIP63(t, target, "testdata/commands.hip", "-std=c++17", "-Itestdata", "-L"+testkit.ROCm63(t)+"/lib", "-lhsa-runtime64")
			for _, name := range []string{"dispatch", "pipeline", "sampling"} {
				expectOutput(t, run(t, gpu, program, name), "ok\n")
			}
			dir := filepath.Join(t.TempDir(), "profile")
			plain, profiled := run(t, gpu, program, "counters"), testkit.Run(t, "profile", gpu, "--output", dir, program, "counters")
			counted := countedByProfile(t, dir)
			// The events are the waves, VALU, SALU, SMEM, stores and busy cycles, and then the additions, multiplications and branches.
			want := fmt.Sprintf("%d %d %d %d %[1]d 0 ", waves, counted["SQ_INSTS_VALU"], counted["SQ_INSTS_SALU"], counted["SQ_INSTS_SMEM"])
			if target == "gfx942" {
				want += fmt.Sprintf("%d %d %d ", waves*2*10000, waves*10000, counted["branches"])
				// An MI300X's counts for each wave, from tests/workloads/vcopy of AMD's rocprofiler-compute.
				expectOutput(t, run(t, gpu, program, "card_counters"), "1 64 20 6 3 2 1 1 2 3 4 2 0 1 1 8 ok\n")
			}
			if want += "ok\n"; plain.Stdout != want || profiled.Stdout != want || counted["SQ_INSTS_VALU"]/waves/10000 != 3 {
				t.Errorf("want %q, got %v and %v", want, plain, profiled)
			}
			expectMatches(t, plain.Stderr, `^softwave: the hardware counter for SQ_BUSY_CYCLES \(event 3 of block SQ\) is not modelled.*\n$`)
		})
	}
}

// countedByProfile sums the columns of a profile's last two dispatches.
func countedByProfile(t *testing.T, dir string) map[string]int {
	t.Helper()
	text := testkit.Must[[]byte](t)(os.ReadFile(filepath.Join(dir, "kernels.csv")))
	rows := testkit.Must[[][]string](t)(csv.NewReader(strings.NewReader(string(text))).ReadAll())
	sums := map[string]int{}
	for _, row := range rows[len(rows)-2:] {
		for i, cell := range row {
			n, _ := strconv.Atoi(cell) // some are not numbers
			sums[rows[0][i]] += n
		}
	}
	return sums
}

func TestCheckSaysThatItSeesNoBuffersWithoutARuntime(t *testing.T) {
	t.Parallel()
	program := host(t, "pm4.cpp")
	r := testkit.Run(t, "check", "--gpu=gfx942", program, "kernel")
	if expectMatches(t, r.Stderr, `unchecked: .*no shared HSA runtime.*out-of-bounds`); r.Code != 66 {
		t.Error(r)
	}
	if r := testkit.Run(t, "check", "--gpu=gfx942", "--tools=barrier,missing-wait", program, "kernel"); r.Code != 0 {
		t.Error(r)
	}
}

func TestMalformedPM4StopsOnlyItsQueue(t *testing.T) {
	t.Parallel()
	r := run(t, host(t, "pm4.cpp"), "malformed")
	expectMatches(t, r.Stderr, `a queue stopped: the PM4 packet at 0x\w+000 has opcode 0xee, which softwave does not support\n`,
		`a queue stopped: the PM4 RELEASE_MEM at 0x\w+000 has a wrong count in its header, which makes it 7 words long\n`)
	if r.Code != 0 || r.Stdout != "ok\n" {
		t.Error(r)
	}
}
