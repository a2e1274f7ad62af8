package profile_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

type counters = map[string]int

type dispatch struct {
	Kernel              string
	Waves, Instructions int
	Flops               counters
	Read                int `json:"bytes_read"`
	Written             int `json:"bytes_written"`
	Complete            bool
	Counters            counters
}

type place struct {
	File string
	Line int
}

// timed is what dispatches, kernels, lines and ranges say of their time.
type timed struct {
	Short      string  `json:"short_name"`
	Seconds    float64 `json:"modelled_seconds"`
	Launch     float64 `json:"modelled_launch_seconds"`
	Bound      string  `json:"bound_by"`
	Unmeasured string
	Shares     map[string]float64 `json:"share_of_peak"`
	Stalls     map[string]float64
}

type timedDispatch struct {
	dispatch
	timed
	GPU        int
	LaunchedAt []place `json:"launched_at"`
	InGraph    bool    `json:"in_graph"`
}

type line struct {
	place
	timed
	Counters counters
}

type kernel struct {
	Kernel string
	timed
	Lines, Instructions []line
}

type advice struct {
	Kind, Kernel, Change string
	Line                 int
	Saved                float64 `json:"modelled_seconds_saved"`
}

type result struct {
	dir, summary string
	Dispatches   []timedDispatch
	Kernels      []kernel
	Advice       []advice
	Ranges       []struct {
		Name       string
		Dispatches int
		timed
		CopySeconds float64 `json:"modelled_copy_seconds"`
	}
}

// of gives the first dispatch of a kernel, by its short name.
func (r *result) of(name string) timedDispatch {
	return r.Dispatches[slices.IndexFunc(r.Dispatches, func(d timedDispatch) bool { return d.Short == name })]
}

func (r *result) counts() (all []dispatch) {
	for _, d := range r.Dispatches {
		all = append(all, d.dispatch)
	}
	return all
}

func (r *result) file(t *testing.T, name string) []byte {
	t.Helper()
	return testkit.Must[[]byte](t)(os.ReadFile(filepath.Join(r.dir, name)))
}

// run runs softwave. The argument DIR stands for the profile's folder.
func run(t *testing.T, code int, args ...string) *result {
	t.Helper()
	r := &result{dir: t.TempDir()}
	args[slices.Index(args, "DIR")] = r.dir
	ran := testkit.Run(t, args...)
	text, err := os.ReadFile(filepath.Join(r.dir, "profile.json"))
	if r.summary = ran.Stderr; err != nil || json.Unmarshal(text, r) != nil || ran.Code != code {
		t.Fatalf("%v\n%v", err, ran)
	}
	return r
}

func profile(t *testing.T, target string, code int, flags, mode string) *result {
	t.Helper()
	return run(t, code, "profile", "--output", "DIR", flags, "--", testkit.HIP63(t, target, "testdata/kernels.hip"), mode)
}

func TestCountsAndAdvice(t *testing.T) {
	for target, lanes := range map[string]int{"gfx942": 64, "gfx1100": 32} {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			r := profile(t, target, 0, "--threads=3", "")
			checkCounts(t, r, lanes)
			checkAdvice(t, r)
			for _, flag := range []string{"--threads=1", "--heat=2", "--engine=interp"} {
				if again := profile(t, target, 0, flag, ""); !reflect.DeepEqual(again.counts(), r.counts()) {
					t.Errorf("the counts differ with %s", flag)
				}
			}
		})
	}
}

// Both cards have 128-byte lines and 32 banks.
func checkCounts(t *testing.T, r *result, lanes int) {
	const n, size, cells = 320 * 256, 64, 576 * 576
	waves, bare := n/lanes, r.of("bare").Counters
	// A wave of the product is part of one row: it reads one number of a, and a run of b.
	run, gemmWaves := lanes*8/128, size*size/lanes
	for kernel, want := range map[string]counters{
		"saxpy": {
			"flops_f32": 2 * (n - 24), "flops_f64": 0, "bytes_read": 8 * (n - 24), "bytes_written": 4 * (n - 24), "vmem": 3 * waves, "lds": 0,
			"cache_lines": 3 * n / 32, "fewest_cache_lines": 3 * n / 32, "modelled_dram_bytes": 12 * n, "modelled_l2_bytes": 12 * n, "scratch_bytes": 0,
		},
		"gemm": {
			"flops_f64": 2 * size * size * size, "bytes_read": 16 * size * size * size, "bytes_written": 8 * size * size,
			"cache_lines": gemmWaves * (size*(1+run) + run), "modelled_dram_bytes": 3 * 8 * size * size,
		},
		// Each phase of 32 lanes writes a row in one cycle, and reads a column from one bank or from all.
		"transpose_plain":  {"lds_bytes": 8 * cells, "lds_cycles": cells / 32 * 33, "lds_bank_conflicts": cells / 32 * 31, "cache_lines": cells / 16, "barriers": cells / 4 / lanes},
		"transpose_padded": {"lds_bytes": 8 * cells, "lds_cycles": cells / 32 * 2, "lds_bank_conflicts": 0, "lds": 2 * cells / lanes, "bytes_read": 4 * cells},
		"copy_strided":     {"bytes_read": 4 * n, "cache_lines": n/4 + n/32, "fewest_cache_lines": n / 16, "flops_f32": 0},
		"copy_dense":       {"bytes_read": 4 * n, "cache_lines": n / 16, "divergent": 0, "branches": 0},
		"ten_more": {
			"instructions": bare["instructions"] + 10*waves, "valu": 7 * waves, "salu": 3 * waves, "active_lanes": 7 * n, "flops_f16": 7 * n,
		},
		"counted":    {"atomics": n, "bytes_written": 4 * n, "bytes_read": 0},
		"matrix":     {"matrix": waves, "flops_f16": waves * 2 * 16 * 16 * 16, "matrix_flops_f16": waves * 2 * 16 * 16 * 16},
		"in_scratch": {"scratch_bytes": 20 * n, "bytes_read": 4 * n, "bytes_written": 4 * n},
		"diverges":   {"flops_f32": n / 8 * 40 * 2},
	} {
		d := r.of(kernel)
		for name, value := range want {
			if d.Counters[name] != value {
				t.Errorf("%s: %s is %d, want %d", kernel, name, d.Counters[name], value)
			}
		}
	}
	// A dot product of four terms, and on CDNA a product of integers and one of FP8.
	if d, products := r.of("narrow"), map[int]int{64: 2 * waves * 2 * 16 * 16 * 32}[lanes]; d.Flops["other"] != 8*n+products || d.Counters["matrix_other_ops"] != products || d.Flops["f32"] != 0 {
		t.Errorf("%+v", d)
	}
	if d := r.of("saxpy"); d.Waves != 328*256/lanes || d.Flops["f32"] != 2*(n-24) || d.Read != 8*(n-24) || d.Written != 4*(n-24) || d.Instructions != d.Counters["instructions"] {
		t.Errorf("%+v", d)
	}
}

func checkAdvice(t *testing.T, r *result) {
	source, err := os.ReadFile("testdata/kernels.hip")
	if err != nil {
		t.Fatal(err)
	}
	lines := append([]string{""}, strings.Split(string(source), "\n")...)
	for kind, c := range map[string]struct{ flawed, fixed, text string }{
		"strided-access": {"copy_strided", "copy_dense", "GID * 8"},
		"bank-conflicts": {"transpose_plain", "transpose_padded", "x * pitch + y"},
		"spills":         {"in_scratch", "in_registers", "local[i]"},
		"low-occupancy":  {"much_lds", "little_lds", "much_lds"},
		"divergence":     {"diverges", "converges", "i < n"},
		"accidental-f64": {"in_double", "in_float", "0.1 +"},
		"small-grid":     {"few_groups", "converges", "few_groups"},
		"tiny-launches":  {"tiny", "few_groups", "tiny"},
		"tiny-copies":    {"", "none", "a + 16 * i"},
	} {
		fired := 0
		for _, a := range r.Advice {
			if a.Kind == kind && a.Kernel == c.flawed && strings.Contains(lines[a.Line], c.text) {
				fired++
			} else if a.Kind == kind && (a.Kernel == c.fixed || a.Kernel == c.flawed) {
				t.Errorf("unexpected %+v", a)
			}
		}
		if fired != 1 {
			t.Errorf("%s fired %d times on %s", kind, fired, c.flawed)
		}
	}
}

func TestFilesAndComparison(t *testing.T) {
	t.Parallel()
	base, worse := profile(t, "gfx942", 0, "--sample=1", ""), profile(t, "gfx942", 0, "--sample=1", "worse")
	list := testkit.Exec(t, "go", "tool", "pprof", "-sample_index=flops_f32", "-list", "^saxpy", base.dir+"/profile.pb.gz")
	if !strings.Contains(strings.Join(strings.Fields(list.Stdout), " "), "163792 163792 12: if (GID < n) y[GID]") {
		t.Error(list)
	}
	var trace struct{ TraceEvents []struct{ Cat string } }
	text, _ := os.ReadFile(base.dir + "/trace.json")
	events := counters{}
	if err := json.Unmarshal(text, &trace); err != nil {
		t.Error(err)
	}
	for _, e := range trace.TraceEvents {
		events[e.Cat]++
	}
	if events["kernel"] != 120 || events["copy"] < 3 {
		t.Errorf("the trace has %v", events)
	}
	for _, c := range []struct {
		args []string
		code int
		want string
	}{
		{[]string{base.dir, base.dir + "/profile.json"}, 0, ""},
		{[]string{base.dir, worse.dir, "--threshold", "5"}, 0, "       saxpy: bytes_read 655168 -> 668464 (+2.03%)"},
		{[]string{base.dir, worse.dir, "--threshold", "bytes_read=2"}, 1, "WORSE  saxpy: bytes_read 655168 -> 668464 (+2.03%)"},
		{[]string{"--threshold=3", "--threshold=flops_f32=0", base.dir, worse.dir}, 1, "WORSE  saxpy: flops_f32"},
		{[]string{"--threshold=speed=1", base.dir, worse.dir}, 125, `no counter "speed"`},
		{[]string{base.dir, base.dir + "/trace.json"}, 125, "is not a profile"},
		{[]string{base.dir}, 125, "name two profiles"},
	} {
		if r := testkit.Run(t, append([]string{"profile", "--compare"}, c.args...)...); r.Code != c.code || !strings.Contains(r.Stdout+r.Stderr, c.want) {
			t.Errorf("%q: want code %d and %q\n%v", c.args, c.code, c.want, r)
		}
	}
}

func TestSamplingScalesItsCounts(t *testing.T) {
	t.Parallel()
	if d := profile(t, "gfx1100", 0, "--sample=7", "").of("copy_strided"); d.Read != 4*320*256 || d.Waves != 320*8 {
		t.Errorf("%+v", d)
	}
}

func TestACrashLeavesTheProfileOfWhatRan(t *testing.T) {
	t.Parallel()
	r := profile(t, "gfx942", 134, "--sample=1", "crash")
	if len(r.Dispatches) != 2 || !r.of("saxpy").Complete || r.of("saxpy").Written != 4*(320*256-24) || r.of("counted").Complete {
		t.Errorf("%+v", r.Dispatches)
	}
}
