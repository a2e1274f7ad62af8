package profile_test

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

func near(a, b float64) bool { return math.Abs(a-b) <= 1e-5*b }

// lineOf gives the number of the line of a test's file that ends in a comment.
func lineOf(t *testing.T, file, comment string) int {
	lines := strings.Split(string(testkit.Must[[]byte](t)(os.ReadFile("testdata/"+file))), "\n")
	i := slices.IndexFunc(lines, func(l string) bool { return strings.HasSuffix(l, " "+comment) })
	if i < 0 {
		t.Fatalf("%s has no line with %q", file, comment)
	}
	return i + 1
}

func (r *result) kernel(name string) kernel {
	return r.Kernels[slices.IndexFunc(r.Kernels, func(k kernel) bool { return k.Short == name })]
}

func (r *result) advice(kind, kernel string) advice {
	return r.Advice[slices.IndexFunc(r.Advice, func(a advice) bool { return a.Kind == kind && strings.HasPrefix(a.Kernel, kernel) })]
}

func TestTimesBoundsAndGains(t *testing.T) {
	t.Parallel()
	program := testkit.HIP63(t, "gfx90a", "testdata/timed.hip")
	good, flawed := run(t, 0, "profile", "--output", "DIR", "--", program), run(t, 0, "profile", "--output", "DIR", "--", program, "flawed")

	// AMD gives the MI210 1.6 TB/s, and 22.6 Tflop/s of f64.
	for name, want := range map[string]struct {
		bound string
		least float64
	}{"stream": {"dram", 2 * 64 << 20 / 1.64e12}, "arithmetic": {"vector", 2080 * 256 * 1024 * 2 / 22.7e12}} {
		d := good.of(name)
		if d.Bound != want.bound || d.Seconds < want.least || d.Seconds > 1.6*want.least || d.Shares[d.Bound] < 0.6 || d.Shares[d.Bound] > 1 || d.Unmeasured != "" {
			t.Errorf("%s: want %+v, got %+v", name, want, d.timed)
		}
	}
	for i, k := range good.Kernels {
		for _, parts := range [][]line{k.Lines, k.Instructions} {
			sum := k.Launch
			for _, l := range parts {
				sum += l.Seconds
			}
			if !near(sum, k.Seconds) || k.Seconds != good.of(k.Short).Seconds || i > 0 && k.Seconds > good.Kernels[i-1].Seconds {
				t.Errorf("%s takes %g, and its parts %g, or it is out of order", k.Short, k.Seconds, sum)
			}
		}
	}
	stream := good.kernel("stream")
	if !slices.ContainsFunc(stream.Lines, func(l line) bool {
		return l.Line == lineOf(t, "timed.hip", "loads") && l.Stalls["memory"] > stream.Seconds/4
	}) {
		t.Errorf("the load does not stall: %+v", stream.Lines)
	}
	if row := good.table(t)[0]; row["bound_by"] != "dram" || !near(testkit.Must[float64](t)(strconv.ParseFloat(row["modelled_seconds"], 64)), stream.Seconds) {
		t.Error(row)
	}
	if top := testkit.Exec(t, "go", "tool", "pprof", "-top", "-sample_index=stall_memory", "-tagfocus=short_name=stream", good.dir+"/profile.pb.gz"); !strings.Contains(top.Stdout, " stream") {
		t.Error(top)
	}
	if !strings.Contains(good.summary, "dram (") || strings.Contains(good.summary, "*") {
		t.Error(good.summary)
	}

	// Both kernels have conflicts, but DRAM hides those of one.
	for _, name := range []string{"shared", "hidden"} {
		before := flawed.of(name).Seconds
		if said, saved := flawed.advice("bank-conflicts", name).Saved, before-good.of(name).Seconds; math.Abs(said-saved) > 0.15*before {
			t.Errorf("%s takes %g; the advice promised %g, and the change saved %g", name, before, said, saved)
		}
	}
	if r := testkit.Run(t, "profile", "--compare", good.dir, flawed.dir); r.Code != 1 || !strings.Contains(r.Stdout, "WORSE  shared: time") || strings.Count(r.Stdout, "WORSE") != 1 {
		t.Error(r)
	}
	if r := testkit.Run(t, "profile", "--compare", flawed.dir, good.dir); r.Code != 0 {
		t.Error(r)
	}
	if same := run(t, 0, "profile", "--output", "DIR", "--clock=model", "--", program); len(same.Dispatches) != 4 || !near(same.of("arithmetic").Seconds, good.of("arithmetic").Seconds) {
		t.Errorf("with --clock model: %+v", same.Dispatches)
	}
}

func TestKernelPicksKernels(t *testing.T) {
	t.Parallel()
	for _, clock := range []string{"--clock=host", "--clock=model"} {
		r := run(t, 0, "profile", "--output", "DIR", clock, "--kernel", "^copy_", "--", testkit.HIP63(t, "gfx942", "testdata/kernels.hip"))
		if len(r.Dispatches) != 2 || r.of("copy_dense").Read != 4*320*256 || r.of("copy_dense").Seconds == 0 || !strings.Contains(r.summary, "left out 118 kernel runs") {
			t.Errorf("%s%+v", r.summary, r.Dispatches)
		}
	}
	if r := testkit.Run(t, "profile", "--output", t.TempDir(), "--kernel", "f(", "--", "true"); r.Code != 125 || !strings.Contains(r.Stderr, "--kernel: ") {
		t.Error(r)
	}
}

func TestAnUnmeasuredCardSaysSoWithEachTime(t *testing.T) {
	t.Parallel()
	const caveat = "modelled with no measured data for "
	r := run(t, 0, "profile", "--output", "DIR", "--", testkit.HIP63(t, "gfx1100", "testdata/columns.hip"))
	for name, text := range map[string]string{
		"the summary": r.summary, "a dispatch": r.of("copy").Unmeasured, "a kernel": r.kernel("copy").Unmeasured, "the table": r.table(t)[1]["unmeasured"],
		"the trace": string(r.file(t, "trace.json")), "the page": string(r.file(t, "report.html")),
		"pprof":     testkit.Exec(t, "go", "tool", "pprof", "-top", r.dir+"/profile.pb.gz").Stdout,
		"--compare": testkit.Run(t, "profile", "--compare", r.dir, r.dir).Stdout,
	} {
		if !strings.Contains(text, caveat) {
			t.Errorf("%s does not say so: %.300s", name, text)
		}
	}
}

func TestAReplayIsTimed(t *testing.T) {
	t.Parallel()
	program, recording := testkit.HIP63(t, "gfx90a", "testdata/columns.hip"), filepath.Join(t.TempDir(), "recording")
	if r := testkit.Run(t, "record", "--output", recording, "--", program); r.Code != 0 {
		t.Fatal(r)
	}
	live := run(t, 0, "profile", "--output", "DIR", "--", program).of("copy")
	for _, flag := range []string{"--clock=host", "--clock=model"} {
		if d := run(t, 0, "replay", recording, flag, "--profile", "DIR").of("copy"); d.Bound != live.Bound || math.Abs(d.Seconds/live.Seconds-1) > 0.2 {
			t.Errorf("%s: %+v, but live %+v", flag, d.timed, live.timed)
		}
	}
}
