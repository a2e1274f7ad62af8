package commands

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

// TestScripts runs the scripts that need nothing but softwave.
func TestScripts(t *testing.T) { run(t, "testdata", nil) }

// TestCompiledScripts runs those that start from compiled code. $APP is a HIP
// program, and $NEWEST a bundle for the targets that no runtime here accepts. $NO_ECC and $XNACK are built with target features.
func TestCompiledScripts(t *testing.T) {
	testkit.Tool(t, "llvm-mc-22", "llvm-22")
	const source = "testdata/compiled/saxpy.hip"
	run(t, "testdata/compiled", []string{
		"APP=" + testkit.HIP63(t, "gfx90a", source, "--offload-arch=gfx942"),
		"NO_ECC=" + testkit.HIP63(t, "gfx90a:sramecc-", "testdata/compiled/features.hip"),
		"XNACK=" + testkit.HIP63(t, "gfx90a:xnack+", "testdata/compiled/features.hip"),
		"NEWEST=" + testkit.Compile(t, testkit.Tool(t, "clang++-22", "clang-22"), source, "-O2", "-g", "--offload-arch=gfx950", "--offload-arch=gfx1250",
			"--cuda-device-only", "--offload-compress", "-nogpuinc", "-nogpulib", "-DBARE", "-x", "hip"),
	})
}

func run(t *testing.T, dir string, variables []string) {
	softwave := testkit.Softwave(t)
	testscript.Run(t, testscript.Params{
		Dir: dir,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, variables...)
			bin := filepath.Join(env.WorkDir, ".bin")
			env.Setenv("PATH", bin+":"+env.Getenv("PATH"))
			return errors.Join(os.Mkdir(bin, 0o777), os.Symlink(softwave, filepath.Join(bin, "softwave")))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "floats": floats},
	})
}

// exits CODE COMMAND... runs a command that must fail with that code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	exit, _ := errors.AsType[*exec.ExitError](ts.Exec(args[1], args[2:]...))
	if exit == nil || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("the command ended with %v, not with code %s", exit, args[0])
	}
}

// floats FILE VALUE... wants the file to end with these f32 values.
func floats(ts *testscript.TestScript, _ bool, args []string) {
	data, want := []byte(ts.ReadFile(args[0])), args[1:]
	var got []string
	for at := max(len(data)-4*len(want), 0); at+4 <= len(data); at += 4 {
		got = append(got, fmt.Sprint(math.Float32frombits(binary.LittleEndian.Uint32(data[at:]))))
	}
	if strings.Join(got, " ") != strings.Join(want, " ") {
		ts.Fatalf("%s ends with %v", args[0], got)
	}
}
