package rewriting

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

const app = "testdata/app.hip"

// pairs has each of CDNA's as a source and as a target, where ROCm 6.3 knows it.
var pairs = [][2]string{{"gfx908", "gfx942"}, {"gfx90a", "gfx908"}, {"gfx942", "gfx90a"}, {"gfx1030", "gfx1100"}, {"gfx1100", "gfx1201"}}

func module(t testing.TB, target string) string {
	return testkit.HIP63(t, target, "testdata/kernels.hip", "--cuda-device-only")
}

// succeed runs softwave, which must say something and exit with 0.
func succeed(t testing.TB, says string, args ...string) testkit.Result {
	t.Helper()
	r := testkit.Run(t, args...)
	if r.Code != 0 || !strings.Contains(r.Stdout+r.Stderr, says) {
		t.Fatalf("softwave %s should say %q: %v", strings.Join(args, " "), says, r)
	}
	return r
}

func TestCodeIsTranslatedAsItIsLoaded(t *testing.T) {
	for _, p := range pairs {
		t.Run(p[0], func(t *testing.T) {
			t.Parallel()
			program, code := testkit.HIP63(t, p[0], app), module(t, p[0])
			if r := testkit.Run(t, "run", "--gpu", p[1], "--", program); r.Code != 125 || !strings.Contains(r.Stderr, "add --translate") {
				t.Errorf("without the flag: %v", r)
			}
			want := "softwave: translated to " + p[1] + ": 6 of 6 kernels; `softwave translate` lists them\n"
			if r := succeed(t, "right", "run", "--translate", "--gpu", p[1], "--", program); r.Stderr != want {
				t.Error(r)
			}
			for _, how := range []string{"path", "data"} {
				succeed(t, "right", "run", "--translate", "--gpu", p[1], "--", program, how, code)
			}
		})
	}
}

func TestOldRuntimeLoadsTranslatedCode(t *testing.T) {
	t.Parallel()
	succeed(t, "right", "run", "--translate", "--gpu", "gfx90a", "--", testkit.HIP52(t, "gfx908", app, "-std=c++17"))
}

func TestCodeThatSuitsIsLeftAlone(t *testing.T) {
	t.Parallel()
	if r := succeed(t, "right", "run", "--translate", "--gpu", "gfx942", "--", testkit.HIP63(t, "gfx942", app)); r.Stderr != "" {
		t.Error(r)
	}
}

func TestToolsSeeTranslatedCode(t *testing.T) {
	t.Parallel()
	program, folder := testkit.HIP63(t, "gfx908", app), t.TempDir()
	on := []string{"--translate", "--gpu", "gfx942", "--", program}
	succeed(t, "no findings", append([]string{"check"}, on...)...)
	succeed(t, "testdata/kernels.h:", append([]string{"profile", "--output", folder}, on...)...)
	recording := filepath.Join(folder, "app.swr")
	succeed(t, "right", append([]string{"record", "-o", recording}, on...)...)
	succeed(t, " as recorded, 0 different\n", "replay", recording)

	r := testkit.Run(t, "check", "--translate", "--gpu", "gfx942", "--", testkit.HIP63(t, "gfx908", "testdata/overrun.hip"))
	if r.Code != 66 || !strings.Contains(r.Stderr, "overrun.hip:3") {
		t.Errorf("the finding should have its line: %v", r)
	}
}

func TestReplayOnAnotherTarget(t *testing.T) {
	for _, p := range pairs {
		t.Run(p[0], func(t *testing.T) {
			t.Parallel()
			recording := filepath.Join(t.TempDir(), "app.swr")
			succeed(t, "right", "record", "-o", recording, "--", testkit.HIP63(t, p[0], app))
			named := strings.TrimSpace(succeed(t, " as recorded, 0 different\n", "replay", recording, "--kernel", ".").Stdout)
			succeed(t, named+", 2 left out for having no code object", "replay", recording, "--gpu", p[1], "--translate") // the runtime loads code with those
			if r := testkit.Run(t, "replay", recording, "--gpu", p[1]); r.Code != 125 || !strings.Contains(r.Stderr, "add --translate") {
				t.Errorf("without the flag: %v", r)
			}
		})
	}
}
