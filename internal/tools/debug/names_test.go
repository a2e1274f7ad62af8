package debug_test

import (
	"fmt"
	"testing"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

const names = "testdata/names.hip"

func breakOn(t *testing.T, comment, condition string) string {
	t.Helper()
	return fmt.Sprintf("break names.hip:%d if %s", lineIn(t, names, comment), condition)
}

// eachBuild runs a conversation with the program as several compilers build it.
func eachBuild(t *testing.T, talk func(t *testing.T, args []string, optimised bool)) {
	for _, b := range []struct {
		name, target, optimize string
		build                  func(testing.TB, string, string, ...string) string
	}{
		{"clang 22", "gfx942", "-O0", testkit.HIP63}, {"clang 22", "gfx1201", "-O2", testkit.HIP63}, {"clang 15", "gfx90a", "-O2", testkit.HIP52},
	} {
		t.Run(b.name+b.optimize, func(t *testing.T) {
			t.Parallel()
			talk(t, []string{"--", b.build(t, b.target, names, b.optimize, "-g")}, b.optimize != "-O0")
		})
	}
}

func TestSharedAndDeviceVariables(t *testing.T) {
	t.Parallel()
	eachBuild(t, func(t *testing.T, args []string, _ bool) {
		converse(t, args,
			breakOn(t, "after the blank line", "threadIdx.x == 5"), "Breakpoint 1",
			"run", `thread \(5,0,0\)`,
			"print first[6]", `= 48\n`,
			"print second", `= \{\{0, 2.5, 5, 7.5\}, \{10, 12.5, 15, 17.5\}\}\n`,
			"print zeta[3] * 1000 + beta[3]", `= 103203\n`,
			"print odd", `= \{0, 1, 2, 3, 4\}\n`,
			"print ((short*)dynamic_lds)[9]", `= -9\n`,
			"info locals", `first = \{10, 23, 36, 49, 22, `,
			"print table", `= \{10, 20, 30, 40\}\n`,
			"print gain", `= 2.5\n`,
			"print tally::total > 7 && total <= 7 + 128", `= 1\n`,
			"who first[6]", `New value = 48\n.*thread \(6,0,0\)`,
			"print tally::total", `= 7\n`,
		)
	})
}

func TestSharedVariablesOutsideTheKernel(t *testing.T) {
	t.Parallel()
	eachBuild(t, func(t *testing.T, args []string, optimised bool) {
		script := []string{breakOn(t, "after the helper", "threadIdx.x == 1"), "Breakpoint 1", "run", `thread \(1,0,0\)`}
		if optimised {
			script = append(script, "print outer[2] + inner[3] + aligned[1]", `= 321\n`)
		} else { // the helper is called, and its LDS is laid out apart
			script = append(script, "print aligned", "cannot tell where it is")
		}
		converse(t, args, script...)
	})
}

func TestCaptures(t *testing.T) {
	t.Parallel()
	eachBuild(t, func(t *testing.T, args []string, optimised bool) {
		script := []string{
			breakOn(t, "in the lambda", "threadIdx.x == scale"), "Breakpoint 1",
			"run", `thread \(5,0,0\)`,
			"print scale + offset", `= 5.5\n`,
			"info locals", `out = 0x\w+\nscale = 5\noffset = 0.5\n`,
		}
		if !optimised {
			script = append(script, breakOn(t, "by reference", "threadIdx.x == 3"), "Breakpoint 2", "continue", `thread \(3,0,0\)`, "print sum", `= 43\n`)
		}
		converse(t, args, script...)
	})
}

func TestWhoWaitsAtWhichBarrier(t *testing.T) {
	t.Parallel()
	place := func(comment string) string {
		return fmt.Sprintf(`in apart\(int\*\) at \S*names.hip:%d\n`, lineIn(t, names, comment))
	}
	converse(t, []string{"--", testkit.HIP63(t, "gfx942", names, "-O0")},
		"start", "tiles",
		"info barriers", "^No wave waits",
		breakOn(t, "the other barrier", "wave == 3"), "Breakpoint 1",
		"continue", "wave 3, lane 0",
		"info barriers", `^group \(0,0,0\)\n  wave 0, 1: waiting `+place("one barrier")+`  wave 2: waiting `+place("the other barrier")+`  wave 3: not there yet, `+place("the other barrier")+`$`,
		"info threads", `wave 1, at a barrier: apart\(int\*\) at `,
	)
}

func TestBreakpointMovesToTheNextLineWithCode(t *testing.T) {
	t.Parallel()
	eachBuild(t, func(t *testing.T, args []string, _ bool) {
		next := lineIn(t, names, "after the blank line")
		converse(t, args,
			"break 0", "there is no line 0",
			fmt.Sprint("break ", next-1), "Breakpoint 1",
			"run", fmt.Sprintf(`^Breakpoint 1: %d, moved to line %d\n.* at \S*names.hip:%[2]d\n`, next-1, next),
			fmt.Sprint("break names.hip:", next-1), fmt.Sprintf(`moved to line %d\n`, next),
		)
	})
}

// In the example's line, the compiler mixes in loads of other lines, and i is gone before the line ends. For gfx1100 it has no place at all.
func TestConditionOnOptimisedCode(t *testing.T) {
	t.Parallel()
	const saxpy = "../../../examples/saxpy.hip"
	for target, build := range map[string]func(testing.TB, string, string, ...string) string{"gfx942": testkit.HIP63, "gfx1100": testkit.HIP63, "gfx90a": testkit.HIP52} {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			converse(t, []string{"--source", testkit.Root(), "--", build(t, target, saxpy, "-O3", "-g")},
				"break saxpy.hip:14 if i == 700 || i == 1500 && n > 0", "Breakpoint 1",
				"run", `^Breakpoint 1: [^\n]*\n\[[^\n]*group \(2,0,0\)[^\n]*thread \(188,0,0\)`,
				"print x[i]", `= 700\n`,
				"continue", `^Breakpoint 1: [^\n]*\n\[[^\n]*group \(5,0,0\)[^\n]*thread \(220,0,0\)`,
				"reverse-continue", `thread \(188,0,0\)`,
			)
		})
	}
}

func TestConditionThatCanNeverBeEvaluatedStops(t *testing.T) {
	t.Parallel()
	converse(t, []string{"--", testkit.HIP63(t, "gfx942", names, "-O2")},
		breakOn(t, "after the helper", "sum == 1"), "Breakpoint 1",
		"run", "Its condition cannot be evaluated: sum has been optimized out",
	)
}
