package interpose_test

import (
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

func TestAProgramThatClearsItsEnvironmentStillGetsTheSettings(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("the libraries are for x86-64")
	}
	gcc := testkit.Tool(t, "gcc", "gcc")
	asked := []string{"HSA_USERPTR_FOR_PAGED_MEM", "HSA_TOOLS_LIB", "HSA_SVM_GUARD_PAGES", "HSA_TOOLS", "HSA_TOOLS_LIB2", "MINE"}
	for _, build := range []string{"-O2", "-fsanitize=address"} {
		program := testkit.Compile(t, gcc, "testdata/host.c", "-fPIE", "-pie", build)
		for _, c := range []struct{ command, settings, want string }{
			{"run", "MINE=1", "0;/softwave/libtable.so;unset;unset;unset;1;"},
			{"run", "HSA_USERPTR_FOR_PAGED_MEM=1", "1;/softwave/libtable.so;unset;unset;unset;unset;"},
			{"check", "HSA_SVM_GUARD_PAGES=1", "0;/softwave/libtable.so;256;unset;unset;unset;"},
		} {
			// The shell shows the program's own exit code, which check's would hide.
			line := slices.Concat([]string{c.command, "--", "sh", "-c", `"$@"; echo $?`, "sh", "env", "-i", c.settings, program}, asked)
			if r := testkit.Run(t, line...); r.Stdout != c.want+"0\n" {
				t.Errorf("%s with %s, built with %s: want %s\n%v", c.command, c.settings, build, c.want, r)
			}
		}
	}
}

func TestOtherProgramsSeeNothingOfIt(t *testing.T) {
	if r := testkit.Run(t, "run", "--", "env", "-i", "/usr/bin/env"); r.Code != 0 || r.Stdout+r.Stderr != "" {
		t.Errorf("want an empty environment\n%v", r)
	}
	if r := testkit.Run(t, "run", "--", "cat", "/proc/self/maps"); r.Code != 0 || strings.Contains(r.Stdout, "/softwave/") {
		t.Errorf("a program that has the settings needs no library\n%v", r)
	}
}
