package profile_test

import (
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

func roctx(t *testing.T) string {
	return testkit.Compile(t, testkit.Tool(t, "gcc", "g++"), "testdata/roctx.c", "-shared", "-fPIC")
}

func TestLaunchLinesAndRanges(t *testing.T) {
	t.Parallel()
	r := run(t, 0, "profile", "--output", "DIR", "--gpus=2", "--", testkit.HIP63(t, "gfx942", "testdata/solver.hip", "-Wl,"+roctx(t)))
	at := func(comment string) int { return lineOf(t, "solver.hip", comment) }
	first, second := fmt.Sprintf("each<lambda at solver.hip:%d>", at("first lambda")), fmt.Sprintf("each<lambda at solver.hip:%d>", at("second lambda"))
	for name, want := range map[string][]int{
		first: {at("helper"), at("first lambda")}, second: {at("helper"), at("second lambda")},
		"gather": {at("another thread")}, "library::clear": {at("clears")}, "replayed": {at("the graph")}, "launched": {at("one by one")},
	} {
		d := r.of(name)
		if !slices.EqualFunc(d.LaunchedAt, want, func(p place, line int) bool { return p.Line == line && filepath.Base(p.File) == "solver.hip" }) || d.InGraph != (name == "replayed") {
			t.Errorf("%s: launched at %v, want %v; in a graph: %t", name, d.LaunchedAt, want, d.InGraph)
		}
	}
	for name, want := range map[string]int{"gather": at("fetches"), "library::clear": at("clears")} {
		for _, l := range r.kernel(name).Lines {
			if l.Counters["vmem"] > 0 && l.Line != want || strings.HasSuffix(l.File, ".h") {
				t.Errorf("%s is charged at %v, want line %d", name, l.place, want)
			}
		}
	}
	if in, out := r.advice("tiny-launches", "replayed"), r.advice("tiny-launches", "launched"); strings.Contains(in.Change, "graph") || !strings.Contains(out.Change, "graph") {
		t.Errorf("in a graph: %+v\noutside one: %+v", in, out)
	}

	// A pushed range has only its own thread's work.
	holds := map[string][]string{
		"all": {first, second, "gather", "library::clear"}, "upload": nil, "outer": {first, second}, "inner": {second}, "mark": nil,
		"graphs": {"replayed"}, "never closed": {"launched"},
	}
	for _, got := range r.Ranges {
		var want float64
		for _, name := range holds[got.Name] {
			want += r.kernel(name).Seconds
		}
		if copies := got.Name == "all" || got.Name == "upload"; !near(got.Seconds, want) || copies != (got.CopySeconds > 4<<20/64e9) {
			t.Errorf("%+v, want %g s of kernels", got, want)
		}
	}
	if len(r.Ranges) != len(holds) {
		t.Errorf("%+v", r.Ranges)
	}
	checkTrace(t, r, first, second)
}

func checkTrace(t *testing.T, r *result, first, second string) {
	type event struct {
		Name, Ph string
		Ts, Dur  float64
		Pid, Tid int
	}
	var trace struct{ TraceEvents []event }
	if err := json.Unmarshal(r.file(t, "trace.json"), &trace); err != nil {
		t.Fatal(err)
	}
	named := map[string]event{}
	for _, e := range slices.Backward(trace.TraceEvents) {
		named[e.Name] = e
	}
	end := func(name string) float64 { return named[name].Ts + named[name].Dur }
	for what, holds := range map[string]bool{
		"a kernel lasts its modelled time":    math.Abs(named[first].Dur-1e6*r.of(first).Seconds) < 0.01,
		"a range spans its kernels":           named["outer"].Ts == named[first].Ts && near(end("outer"), end(second)),
		"an inner range lies below":           named["inner"].Ts == named[second].Ts && named["inner"].Tid > named["outer"].Tid,
		"a mark follows the work before it":   named["mark"].Ph == "i" && near(named["mark"].Ts, end("gather")),
		"each GPU has a timeline of its own":  named["launched"].Pid == 2 && named["never closed"].Pid == 2 && named["launched"].Ts < named[first].Ts,
		"a dispatch says which GPU it ran on": r.of("launched").GPU == 1 && r.of(first).GPU == 0,
	} {
		if !holds {
			t.Errorf("not so: %s\n%v", what, named)
		}
	}
}

func TestPythonsLineAndRanges(t *testing.T) {
	t.Parallel()
	library := testkit.HIP63(t, "gfx942", "testdata/solver.hip", "-Wl,"+roctx(t), "-shared", "-fPIC", "-g0")
	r := run(t, 0, "profile", "--output", "DIR", "--gpu=gfx942", "--", testkit.Tool(t, "python3", "python3"), "testdata/caller.py", library, roctx(t))
	if at := r.of("launched").LaunchedAt; len(at) != 1 || at[0].Line != lineOf(t, "caller.py", "the launch") || filepath.Base(at[0].File) != "caller.py" {
		t.Errorf("launched at %v", at)
	}
	if len(r.Ranges) != 1 || r.Ranges[0].Name != "from Python" || r.Ranges[0].Dispatches != 1 {
		t.Errorf("%+v", r.Ranges)
	}
}
