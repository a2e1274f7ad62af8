package timing_test

import (
	"maps"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

// times runs a program of testdata, and gives the microseconds that it prints, by name.
func times(t *testing.T, target, source string, flags ...string) map[string]float64 {
	t.Helper()
	build := testkit.HIP63
	if target == "gfx90a" && source == "pairs.hip" { // that runtime has events of another kind
		build = testkit.HIP52
	}
	program := build(t, target, "testdata/"+source, "-std=c++17")
	r := testkit.Run(t, append(append([]string{"run", "--clock=model"}, flags...), "--", program)...)
	all := map[string]float64{}
	for line := range strings.Lines(r.Stdout) {
		name, number, _ := strings.Cut(strings.TrimSpace(line), " ")
		all[name], _ = strconv.ParseFloat(number, 64)
	}
	if r.Code != 0 || len(all) == 0 {
		t.Fatal(r)
	}
	if unmeasured := target == "gfx1100"; strings.Contains(r.Stderr, "no measured data") != unmeasured {
		t.Errorf("a model must say whether it has measured data:\n%v", r)
	}
	return all
}

func within(t *testing.T, name string, got, want, share float64) {
	t.Helper()
	if !(math.Abs(got/want-1) <= share) {
		t.Errorf("%s takes %.2f µs, which is not within %.0f%% of %.2f", name, got, 100*share, want)
	}
}

// The latencies, the bandwidths and the costs of narrow groups and of launches are from RRZE's gpu-benches,
// in which the RX 6900 XT ran at 2,560 MHz. The MI300A's streams, launches and copy are from MGPUSim's mi300a.csv.
func TestMicrobenchmarksTakeWhatTheyDoOnCards(t *testing.T) {
	const hops, bytes, event = 1 << 18, 64 << 20, 2.5
	for _, c := range []struct {
		target, gpu string
		mhz         float64
		cycles      [3]float64
		want        map[string]float64
	}{
		{"gfx942", "mi300a", 2100, [3]float64{120, 213, 450}, map[string]float64{"scale/32": 21, "launches": 100 * 632.5 / 256, "copy": 304.5}},
		{"gfx90a", "mi210", 1700, [3]float64{129, 250, 586}, map[string]float64{"scale/32": bytes/1324e3 + event, "narrow_groups": bytes/4/212e3 + event, "launches": 100 * 65536 / 31e3}},
		{"gfx1030", "rx6900xt", 2250, [3]float64{73, 221, 423}, map[string]float64{"scale/32": bytes/1960e3 + event, "narrow_groups": bytes/4/1145e3 + event, "launches": 100 * 65536 / 20e3}},
	} {
		t.Run(c.gpu, func(t *testing.T) {
			t.Parallel()
			got := times(t, c.target, "cards.hip", "--gpu", c.gpu)
			for i, kib := range []string{"8", "1024", "32768"} {
				within(t, "a chase through "+kib+" KiB", got["chase/"+kib], hops*c.cycles[i]/c.mhz, 0.1)
			}
			for name, want := range c.want {
				within(t, name, got[name], want, 0.13)
			}
			// The counter runs at 100 MHz.
			within(t, "a short delay", got["delay/short"], 100+4, 0.02)
			within(t, "a long delay", got["delay/long"], 1e6, 0.01)
			within(t, "a kernel by its own clock", got["itself/clock"], got["itself/events"], 0.02)
			if got["readings"] > 100_000*200/c.mhz {
				t.Errorf("a loop that only reads the clock has been hurried, to %v µs", got["readings"])
			}
			// Each of its 100,000 rounds has at least three instructions.
			if least := 100_000 * 3 / c.mhz; got["one_long_group"] < least || got["in_turn"] > 10 {
				t.Errorf("the longest group must count, and spinning must not: %v", got)
			}
		})
	}
}

func TestKnownImprovementsAreFaster(t *testing.T) {
	for _, target := range []string{"gfx942", "gfx90a", "gfx1100"} {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			got := times(t, target, "pairs.hip")
			for name, before := range got {
				if pair, ok := strings.CutSuffix(name, "/before"); ok && !(0 < got[pair+"/after"] && got[pair+"/after"] < 0.99*before) {
					t.Errorf("%s takes %.2f µs before, and %.2f after", pair, before, got[pair+"/after"])
				}
			}
			if len(got) != 2*22 {
				t.Errorf("there are %d times", len(got))
			}
		})
	}
}

func TestTimesDoNotDependOnTheHost(t *testing.T) {
	t.Parallel()
	for _, source := range []string{"pairs.hip", "cards.hip"} {
		want := times(t, "gfx942", source, "--threads=1")
		for _, flag := range []string{"--threads=3", "--heat=2", "--heat=2000000000"} {
			if got := times(t, "gfx942", source, flag); !maps.Equal(got, want) {
				maps.DeleteFunc(got, func(name string, time float64) bool { return want[name] == time })
				t.Errorf("with %s these differ: %v\nfrom %v", flag, got, want)
			}
		}
	}
}

// On a card, the counter adds an atomic and two barriers to each task. It does not leave all the tasks to one group.
func TestTasksFromACounterAreSharedOut(t *testing.T) {
	t.Parallel()
	for _, threads := range []string{"--threads=1", "--threads=3"} {
		got := times(t, "gfx942", "tickets.hip", threads)
		for _, name := range []string{"taken", "backwards"} {
			if got[name] < got["dealt"] || got[name] > 3*got["dealt"] {
				t.Errorf("%s, with %s: %v", name, threads, got)
			}
		}
	}
}

func TestAModelFileSetsTheParameters(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "slow.toml")
	if err := os.WriteFile(file, []byte("target = 'gfx90a'\nmemory_gb_per_s = 819\nl1_latency = 238\nlaunch_interval_ns = 10000\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	usual, slow := times(t, "gfx90a", "cards.hip"), times(t, "gfx90a", "cards.hip", "--gpu", file)
	within(t, "a stream at half the bandwidth", slow["scale/32"], 2*usual["scale/32"], 0.05)
	within(t, "a chase at twice the latency", slow["chase/8"], 2*usual["chase/8"], 0.05)
	within(t, "100 launches", slow["launches"], 1000, 0.01)
	within(t, "a chase through the L2", slow["chase/1024"], usual["chase/1024"], 0.05)
}
