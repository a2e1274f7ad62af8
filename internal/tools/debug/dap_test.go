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

func TestEditorGoesBackToTheWrongStore(t *testing.T) {
	t.Parallel()
	cmd := exec.CommandContext(t.Context(), testkit.Softwave(t), "debug", "--dap", "--", testkit.HIP63(t, "gfx942", source, "-O0"))
	to, _ := cmd.StdinPipe()
	from, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	e := editor{t, to, bufio.NewReader(from)}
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
