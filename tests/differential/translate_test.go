package differential

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/testkit"
)

// pairs lists the targets that each is translated to. Unless all are asked for, each of CDNA's is a source once and a target once.
func pairs() map[string][]string {
	all := map[string][]string{"gfx908": {"gfx950"}, "gfx90a": {"gfx942"}, "gfx942": {"gfx908"}, "gfx950": {"gfx90a"}, "gfx1030": {"gfx1100"}, "gfx1100": {"gfx1201"}}
	if os.Getenv("SOFTWAVE_TEST_TARGETS") == "all" {
		cdna := []string{"gfx908", "gfx90a", "gfx942", "gfx950"}
		for i, from := range cdna {
			all[from] = slices.Delete(slices.Clone(cdna), i, i+1)
		}
		all["gfx1030/64"], all["gfx1100/64"] = all["gfx1030"], all["gfx1100"]
	}
	return all
}

// TestRewrittenCodeAgrees runs the cases after translate, and after instrument.
func TestRewrittenCodeAgrees(t *testing.T) {
	s := runOnHost(t)
	for from, targets := range pairs() {
		for _, level := range []string{"-O0", "-O3"} {
			t.Run(strings.Replace(from, "/", "w", 1)+level, func(t *testing.T) {
				t.Parallel()
				name, wave64 := strings.CutSuffix(from, "/64")
				source := build(t, testkit.Must[*model.Model](t)(model.Find(name)), wave64, level)
				for _, to := range targets {
					t.Run(to, func(t *testing.T) { s.rewritten(t, to, "translate", source, "--to", to) })
				}
				if level == "-O3" || os.Getenv("SOFTWAVE_TEST_TARGETS") == "all" {
					t.Run("instrumented", func(t *testing.T) { s.rewritten(t, name, "instrument", source) })
				}
			})
		}
	}
}

func (s *suite) rewritten(t *testing.T, target string, command ...string) {
	path := filepath.Join(t.TempDir(), "out.co")
	if r := testkit.Run(t, append(command, "-o", path)...); r.Code != 0 {
		t.Fatal(r)
	}
	if r := testkit.Run(t, "lint", path); r.Code != 0 {
		t.Error(r)
	}
	testkit.HoldToLLVM(t, path, target)
	s.launch(t, testkit.Must[*model.Model](t)(model.Find(target)), path, engine.Options{Threads: 2}, "")
}
