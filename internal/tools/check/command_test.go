package check_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

func bugs(t *testing.T) string { return testkit.HIP52(t, "gfx90a", "testdata/bugs.hip", "-std=c++17") }

func TestAFindingSaysWhereAndHowOften(t *testing.T) {
	t.Parallel()
	// 1024 threads write 1000 ints, so threads 232 to 255 of the last group are past the end.
	o := runCheck(t, "--tools", "memory", "--", bugs(t), "buggy", "no_guard")
	if len(o.Findings) != 1 || o.Kernels != 1 {
		t.Fatalf("%+v", o)
	}
	f := o.Findings[0]
	if f.Count != 24 || f.Group != [3]int{3} || f.Thread != [3]int{232} || f.Buffer.Size != 4000 || f.Buffer.Offset != 4000 ||
		f.Kernel != "void no_guard<true>(int*, int)" || len(f.Related) != 2 || f.Related[0].Role != "allocated" || f.Related[1] != (place{"launched", f.File, 6}) {
		t.Errorf("%+v", f)
	}
	text := testkit.Run(t, "check", "--", bugs(t), "buggy", "write_after_free")
	for _, want := range []string{"use-after-free: kernel", "at testdata/lifetime.h:2    p[TID] = 1;", "allocated at testdata/lifetime.h:6", "freed at testdata/lifetime.h:7", "64 accesses"} {
		if !strings.Contains(text.Stderr, want) || text.Code != 66 {
			t.Errorf("want %q and code 66\n%v", want, text)
		}
	}
	if o := runCheck(t, "--", bugs(t), "buggy", "freed_once_after_a_loop"); len(o.Findings) != 1 || o.Findings[0].Count != 4 || !strings.HasPrefix(o.Findings[0].Message, "1024 bytes") {
		t.Errorf("%+v", o)
	}
}

func TestTheFirstCopyOfAProgramGivesValues(t *testing.T) {
	t.Parallel()
	expect(t, runCheck(t, "--", bugs(t), "fixed", "copy_counts_elements_not_bytes"))
}

func TestChoosingWhatToCheck(t *testing.T) {
	t.Parallel()
	rules := filepath.Join(t.TempDir(), "rules.toml")
	// As saved by a Windows editor. This text must be read the same way for ever.
	text := "\ufeffversion = 1\r\n[[suppress]]\r\nkind = \"out-of-bounds\"\r\nkernel = 'no_gu.rd'\r\nfile = \"testdata/b*.h\"\r\nline = 2\r\nreason = \"known\"\r\n"
	if err := os.WriteFile(rules, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		flags, name string
		code        int
	}{
		{"--suppress " + rules, "no_guard", 0},
		{"--suppress " + rules, "one_byte", 66},
		{"--tools race,leak", "no_guard", 0},
		{"--tools race", "no_event", 66},
		{"--kernel next_stage", "through_two_kernels", 0}, // the other kernel may have written it all
		{"--exclude no_guard", "through_two_kernels", 66},
		{"--exclude halve|next_stage", "through_two_kernels", 125},
		{"--kernel halve", "through_two_kernels", 0},
		{"--kernel absent", "no_guard", 125},
	} {
		if r := testkit.Run(t, slices.Concat([]string{"check"}, strings.Fields(c.flags), []string{"--", bugs(t), "buggy", c.name})...); r.Code != c.code {
			t.Errorf("%s on %s: want code %d\n%v", c.flags, c.name, c.code, r)
		}
	}
}

func TestBadInputIsNamed(t *testing.T) {
	dir := t.TempDir()
	cases := map[string]string{
		"": "no kernel was checked", "--tools races": `no tool "races"`, "--format xml": `no format "xml"`, "--kernel (": "--kernel",
		"--output " + dir: "cannot write the report", "--suppress " + dir + "/absent": "cannot read the suppressions",
	}
	for text, want := range map[string]string{
		"[[suppress]]\nkinds = 'race'": `:2: there is no key`, "[[suppress]]\nkind = 'slow'": `no kind "slow"`, "[[suppress]]": "would suppress everything",
		"race:foo": "must be TOML", "version = 2\nnew = 1": "use a newer one", "[[suppress]]\nkernel = 'f('": "rule 1: kernel",
	} {
		f, err := os.CreateTemp(dir, "")
		if err == nil {
			_, err = f.WriteString(text)
		}
		if err != nil || f.Close() != nil {
			t.Fatal(err)
		}
		cases["--suppress "+f.Name()] = want
	}
	for flags, want := range cases {
		if r := testkit.Run(t, slices.Concat([]string{"check"}, strings.Fields(flags), []string{"--", "true"})...); r.Code != 125 || !strings.Contains(r.Stderr, want) {
			t.Errorf("%s: want %q\n%v", flags, want, r)
		}
	}
}

func TestARecordingCanBeCheckedAndProfiled(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	testkit.Run(t, "record", "--output", dir+"/race.swr", "--", bugs(t), "buggy", "read_before_barrier")
	r := testkit.Run(t, "replay", dir+"/race.swr", "--check")
	if r.Code != 66 || !strings.Contains(r.Stderr, "race: kernel void mirror<true>") || !strings.Contains(r.Stderr, "race.h:5") || strings.Contains(r.Stderr, "tile[") {
		t.Errorf("want the race, without the text of a file that the recording names\n%v", r)
	}
	if r := testkit.Run(t, "replay", dir+"/race.swr", "--profile", dir); r.Code != 0 || !strings.Contains(r.Stderr, "mirror<true>") {
		t.Error(r)
	}
}
