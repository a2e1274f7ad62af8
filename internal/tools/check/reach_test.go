package check_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

func reach(t *testing.T) string {
	return testkit.HIP63(t, "gfx942", "testdata/reach.hip", "-std=c++17")
}

func module(t *testing.T, target string, flags ...string) string {
	return testkit.HIP63(t, target, "testdata/reach.hip", append(flags,
		"-std=c++17", "-DMODULE", "--cuda-device-only", "--no-gpu-bundle-output", "-mcode-object-version=4")...)
}

// lineOf finds the line of reach.hip that ends in a comment.
func lineOf(t *testing.T, comment string) int {
	t.Helper()
	text, err := os.ReadFile("testdata/reach.hip")
	i := slices.IndexFunc(strings.Split(string(text), "\n"), func(line string) bool { return strings.HasSuffix(line, "  // "+comment) })
	if i < 0 {
		t.Fatalf("no line is marked %q: %v", comment, err)
	}
	return i + 1
}

// wantFindings compares findings with "kind: part of the message".
func wantFindings(t *testing.T, o outcome, want ...string) bool {
	t.Helper()
	same := len(o.Findings) == len(want)
	for _, w := range want {
		kind, part, _ := strings.Cut(w, ": ")
		same = same && slices.ContainsFunc(o.Findings, func(f found) bool { return f.Kind == kind && strings.Contains(f.Message, part) })
	}
	if !same || o.Code != min(len(want), 1)*66 {
		t.Errorf("want %q, got %+v\n%v", want, o.Findings, o.Result)
	}
	return same
}

func TestAnOverrunIsFoundHoweverHIPIsReached(t *testing.T) {
	t.Parallel()
	for _, program := range []string{reach(t), testkit.HIP52(t, "gfx90a", "testdata/reach.hip", "-std=c++17")} {
		target := map[bool]string{true: "gfx942", false: "gfx90a"}[program == reach(t)]
		code := module(t, target)
		for _, command := range [][]string{
			{program, "dlsym"}, {program, "cleared"}, {"env", "-i", program, "plain"}, {"env", "LD_PRELOAD=libm.so.6", program, "plain"},
			{program, "freed", code}, {"env", "-C", t.TempDir(), program, "deleted", code},
		} {
			o := runCheck(t, append([]string{"--gpu", target, "--"}, command...)...)
			if !wantFindings(t, o, "out-of-bounds: kernel fill wrote 4 bytes past the end of a 400-byte buffer") {
				t.Logf("that was %q", command)
			} else if f := o.Findings[0]; f.Line != lineOf(t, "overrun: out-of-bounds") || f.Count != 28 || f.Related[0].Line != lineOf(t, "allocated") {
				t.Errorf("%q: %+v", command, f)
			}
		}
	}
}

func TestOtherToolsSeeAModuleWhoseImageIsFreed(t *testing.T) {
	t.Parallel()
	dir, command := t.TempDir(), []string{"--", "env", "-i", reach(t), "freed", module(t, "gfx942"), module(t, "gfx942", "-DKERNEL_NAME=next")}
	r := testkit.Run(t, append([]string{"profile", "--gpu=gfx942", "--output", dir}, command...)...)
	var profile struct {
		Uncounted  []string
		Dispatches []struct {
			Kernel  string
			Written int `json:"bytes_written"`
		}
	}
	text, _ := os.ReadFile(dir + "/profile.json")
	if err := json.Unmarshal(text, &profile); err != nil || fmt.Sprint(profile) != "{[] [{fill 512} {next 512}]}" {
		t.Errorf("%v: %v\n%v", profile, err, r)
	}
	testkit.Run(t, append([]string{"record", "--gpu=gfx942", "--output", dir + "/r.swr"}, command...)...)
	if r := testkit.Run(t, "replay", dir+"/r.swr", "--kernel", "^fill$"); r.Code != 0 || !strings.Contains(r.Stdout, "1 as recorded") {
		t.Error(r)
	}
}

func TestWhatCannotBeCheckedIsAFinding(t *testing.T) {
	t.Parallel()
	newer := testkit.Compile(t, testkit.Tool(t, "gcc", "gcc"), "testdata/newer.c", "-shared", "-fPIC")
	for _, c := range []struct {
		flags, name, mark string
		want              []string
	}{
		{"", "ex", "streams: race", []string{"race: bump"}},
		{"", "configured", "streams: race", []string{"race: bump"}},
		{"--gpus=2", "two_gpus", "streams: race", []string{"race: bump"}},
		{"--gpus=2", "two_gpus_in_turn", "", nil},
		{"", "unknown_launch", "", []string{"unchecked: outside the streams"}},
		{"--tools=memory", "unknown_launch", "", nil},
		{"", "unknown_memory", "", []string{"unchecked: not checked for out-of-bounds, use-after-free and uninitialized"}},
		{"--tools=memory", "unknown_memory", "", []string{"unchecked: not checked for out-of-bounds and use-after-free"}},
		{"", "callback", "streams: race", []string{"unchecked: whether hipStreamAddCallback orders them"}},
		{"", "idle_callback", "", nil},
		{"", "forked_graph", "streams: race", []string{"race: bump"}},
		{"", "nested_graph", "streams: race", []string{"race: bump"}},
		{"", "waiting_graph", "waiting_graph: unchecked", []string{"unchecked: nodes that may run at once"}},
		{"", "chained_graph", "", nil},
		{"", "mapped", "", nil},
		{"", "past_mapped", "overrun: out-of-bounds", []string{"out-of-bounds: past the end of a 2097152-byte buffer"}},
		{"", "unmapped", "overrun: out-of-bounds", []string{"use-after-free: that has been freed"}},
		{"", "unwritten_mapped", "streams: race", []string{"uninitialized: bump"}},
		{"", "past_pitched", "overrun: out-of-bounds", []string{"out-of-bounds: past the end"}},
		{"", "no_memory", "no_memory: api-error", []string{"api-error: hipMalloc failed with hipErrorOutOfMemory"}},
		{"", "barriers", "", []string{"unchecked: 2,047th barrier"}},
		{"", "shared", "", []string{"unchecked: shared with other processes"}},
		{"", "killed", "", []string{"unchecked: not checked for leak"}},
		{"--tools=race,uninitialized", "abandoned", "", []string{"unchecked: was stopped before its end", "unchecked: before the work of hipLaunchKernel had begun"}},
		{"--tools=race", "wild", "overrun: out-of-bounds", []string{"fault: through a null pointer"}},
		{"", "assert", "assert: fault", []string{"fault: kernel insist(int) aborted"}},
	} {
		t.Run(c.name+c.flags, func(t *testing.T) {
			t.Parallel()
			o := runCheck(t, append(strings.Fields(c.flags), "--", reach(t), c.name, newer)...)
			if wantFindings(t, o, c.want...) && c.mark != "" && o.Findings[0].Line != lineOf(t, c.mark) {
				t.Errorf("want line %d: %+v", lineOf(t, c.mark), o.Findings[0])
			}
		})
	}
}

func TestOnlyAProcessThatEndsByItselfLeaks(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]string{"killed": "unchecked: not checked for leak", "leaky": "leak: never freed"} {
		wantFindings(t, runCheck(t, "--gpu=gfx942", "--", "sh", "-c", `"$0" "$1"; true`, reach(t), name), want)
	}
}

func TestProgramsWithoutHIP(t *testing.T) {
	t.Parallel()
	program, code := testkit.Compile(t, testkit.Tool(t, "g++", "g++"), "testdata/hsa.cpp", "-g"), module(t, "gfx90a")
	for name, want := range map[string][]string{
		"fine":       nil,
		"overrun":    {"out-of-bounds: past the end of a 400-byte buffer"},
		"freed":      {"use-after-free: kernel fill wrote"},
		"leak":       {"leak: 400 bytes from hsa_memory_allocate"},
		"bad_packet": {"fault: kernel fill cannot start: a group of 2000 threads"},
		"two_queues": {"unchecked: outside the streams"},
		"no_barrier": {"unchecked: lacks the barrier bit"},
		"barrier":    nil,
		"unseen":     {"unchecked: could not follow the process's calls"},
	} {
		o := runCheck(t, "--", program, name, code)
		if wantFindings(t, o, want...); name == "fine" && o.Kernels != 1 {
			t.Errorf("the runtime's own kernels were counted: %d", o.Kernels)
		}
	}
	if r := testkit.Run(t, "profile", "--output", t.TempDir(), "--", program, "unseen", code); !strings.Contains(r.Stderr, "not counted: a process's calls") {
		t.Error(r)
	}
}

func TestFaultsAndGapsInEveryOutput(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	rules := filepath.Join(dir, "rules.toml")
	if err := os.WriteFile(rules, []byte("[[suppress]]\nkind = 'fault'\nkernel = 'insist'\n[[suppress]]\nkind = 'unchecked'\nfile = 'reach*'\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	ignoringItsCode := func(name string) []string {
		return []string{"--gpu=gfx942", "--", "sh", "-c", `"$0" $1; exit 0`, reach(t), name}
	}
	for name, kind := range map[string]string{"assert": "fault", "unknown_launch": "unchecked"} {
		r := testkit.Run(t, append([]string{"check"}, ignoringItsCode(name)...)...)
		if r.Code != 66 || !strings.Contains(r.Stderr, "softwave: "+kind+": ") {
			t.Error(r)
		}
		r = testkit.Run(t, append([]string{"check", "--tools=race,barrier", "--suppress", rules}, ignoringItsCode(name)...)...)
		if r.Code != 0 || !strings.HasSuffix(r.Stderr, ", and 1 suppressed; checked for barrier, race and fault\n") {
			t.Error(r)
		}
	}
	for name, want := range map[string]string{"assert": "fault: kernel insist(int) aborted", "abandoned": "unchecked: 1 of the dispatches had not ended"} {
		testkit.Run(t, "record", "--output", dir+"/"+name, "--", reach(t), name)
		if r := testkit.Run(t, "replay", dir+"/"+name, "--check"); r.Code == 0 || !strings.Contains(r.Stderr, want) {
			t.Errorf("want %q\n%v", want, r)
		}
	}
	if r := testkit.Run(t, "profile", "--output", dir, "--", reach(t), "assert"); !strings.Contains(r.Stderr, "not counted: part of kernel insist(int), which failed") {
		t.Error(r)
	}
}

func TestTheLastLineSaysWhatWasChecked(t *testing.T) {
	t.Parallel()
	r := testkit.Run(t, "check", "--kernel=produce", "--", bugs(t), "fixed", "no_event")
	want := "softwave: no findings in 1 kernel run; checked for out-of-bounds, use-after-free, missing-wait, hazard, barrier, race, uninitialized, ignored-atomic, api-error, leak and fault; --kernel or --exclude left out 1 run\n"
	if r.Code != 0 || r.Stderr != want {
		t.Error(r)
	}
}

func TestImagesAreCheckedLikeBuffers(t *testing.T) {
	t.Parallel()
	program := testkit.HIP52(t, "gfx1030", "testdata/reach.hip", "-std=c++17", "-DIMAGES")
	wantFindings(t, runCheck(t, "--", program, "image"))
	wantFindings(t, runCheck(t, "--", program, "empty_image"), "uninitialized: kernel sample")
}
