package debug_test

import (
	"bufio"
	"encoding/json"
	"io"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-dap"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

type editor struct {
	*testing.T
	to   io.Writer
	from *bufio.Reader
}

// ask sends a request, and gives the next message of a type.
func ask[T dap.Message](e editor, command string, arguments map[string]any) T {
	e.Helper()
	request, _ := json.Marshal(map[string]any{"seq": 1, "type": "request", "command": command, "arguments": arguments})
	if err := dap.WriteBaseMessage(e.to, request); err != nil {
		e.Fatal(err)
	}
	for {
		m, err := dap.ReadProtocolMessage(e.from)
		if wanted, ok := m.(T); ok {
			return wanted
		}
		if _, failed := m.(*dap.ErrorResponse); failed || err != nil {
			e.Fatalf("%s: %+v, %v", command, m, err)
		}
	}
}

// move makes a motion, and checks why and where it stops.
func (e editor) move(command string, thread int, reason, comment string) (stoppedThread, frame int) {
	e.Helper()
	stop := ask[*dap.StoppedEvent](e, command, map[string]any{"threadId": thread}).Body
	top := ask[*dap.StackTraceResponse](e, "stackTrace", map[string]any{"threadId": stop.ThreadId}).Body.StackFrames[0]
	if stop.Reason != reason || top.Line != line(e.T, comment) || top.Source.Name != "wrong.hip" {
		e.Fatalf("%s: want a %s at %s, got %+v at %+v", command, reason, comment, stop, top)
	}
	return stop.ThreadId, top.Id
}

func startEditor(t *testing.T, source string) (editor, *exec.Cmd) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testkit.Softwave(t), "debug", "--dap", "--", testkit.HIP63(t, "gfx942", source, "-O0"))
	to, _ := cmd.StdinPipe()
	from, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	return editor{t, to, bufio.NewReader(from)}, cmd
}

func TestEditorKeepsFilesApartAndCountsFromZero(t *testing.T) {
	t.Parallel()
	e, cmd := startEditor(t, names)
	ask[*dap.InitializedEvent](e, "initialize", map[string]any{"adapterID": "softwave", "linesStartAt1": false, "columnsStartAt1": false})
	set := func(path string, lines ...int) []dap.Breakpoint {
		points := []dap.SourceBreakpoint{}
		for _, n := range lines {
			points = append(points, dap.SourceBreakpoint{Line: n})
		}
		return ask[*dap.SetBreakpointsResponse](e, "setBreakpoints", map[string]any{"source": dap.Source{Path: path}, "breakpoints": points}).Body.Breakpoints
	}
	expect := func(command, reason, file string, line int) {
		t.Helper()
		stop := ask[*dap.StoppedEvent](e, command, map[string]any{"threadId": 1}).Body
		top := ask[*dap.StackTraceResponse](e, "stackTrace", map[string]any{"threadId": stop.ThreadId}).Body.StackFrames[0]
		if stop.Reason != reason || !strings.HasSuffix(top.Source.Path, file) || top.Line != line {
			t.Fatalf("%s: want a %s at %s:%d, got %+v at %s:%d", command, reason, file, line, stop, top.Source.Path, top.Line)
		}
	}
	// The second line of each header is its only statement. The left one runs first.
	set("/elsewhere/right/step.h", 1)
	set("/elsewhere/left/step.h", 1)
	set("/elsewhere/left/step.h")
	expect("configurationDone", "breakpoint", "right/step.h", 1)
	set("/elsewhere/right/step.h")
	set("/elsewhere/left/step.h", 1)
	expect("reverseContinue", "breakpoint", "left/step.h", 1)

	next := lineIn(t, names, "after the blank line") - 1
	if got := set("/elsewhere/names.hip", next-1); got[0].Line != next {
		t.Errorf("the breakpoint on the blank line is at %d, not %d", got[0].Line, next)
	}
	expect("reverseContinue", "breakpoint", "names.hip", next)
	ask[*dap.DisconnectResponse](e, "disconnect", nil)
	if err := cmd.Wait(); err != nil {
		t.Error(err)
	}
}

func TestEditorGoesBackToTheWrongStore(t *testing.T) {
	t.Parallel()
	e, cmd := startEditor(t, source)
	ask[*dap.InitializedEvent](e, "initialize", map[string]any{"adapterID": "softwave"})
	ask[*dap.LaunchResponse](e, "launch", nil)
	ask[*dap.ErrorResponse](e, "nonsense", nil)
	ask[*dap.SetBreakpointsResponse](e, "setBreakpoints", map[string]any{
		"source":      dap.Source{Path: "/elsewhere/wrong.hip"},
		"breakpoints": []dap.SourceBreakpoint{{Line: line(t, "the wild store"), Condition: "i == 131"}},
	})
	thread, frame := e.move("configurationDone", 0, "breakpoint", "the wild store")

	locals := ask[*dap.ScopesResponse](e, "scopes", map[string]any{"frameId": frame}).Body.Scopes[0]
	values := map[string]string{}
	for _, v := range ask[*dap.VariablesResponse](e, "variables", map[string]any{"variablesReference": locals.VariablesReference}).Body.Variables {
		values[v.Name] = v.Value
	}
	wrong := ask[*dap.EvaluateResponse](e, "evaluate", map[string]any{"frameId": frame, "expression": "out[i]"}).Body.Result
	if values["value"] != "262" || wrong != "999" {
		t.Fatalf("out[i] is %s, with %v", wrong, values)
	}

	id := ask[*dap.DataBreakpointInfoResponse](e, "dataBreakpointInfo", map[string]any{"name": "out[i]"}).Body.DataId
	ask[*dap.SetDataBreakpointsResponse](e, "setDataBreakpoints", map[string]any{"breakpoints": []any{map[string]any{"dataId": id}}})
	thread, frame = e.move("reverseContinue", thread, "data breakpoint", "the wrong store")
	if who := ask[*dap.EvaluateResponse](e, "evaluate", map[string]any{"frameId": frame, "expression": "print i", "context": "repl"}).Body.Result; !strings.HasSuffix(who, "= 130") {
		t.Errorf("the writer is %s", who)
	}
	e.move("stepBack", thread, "step", "the wrong store") // to the line's start
	ask[*dap.DisconnectResponse](e, "disconnect", nil)
	if err := cmd.Wait(); err != nil {
		t.Error(err)
	}
}
