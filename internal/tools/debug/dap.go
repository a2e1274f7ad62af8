package debug

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/google/go-dap"

	"github.com/softwave-gpu/softwave/internal/tools/record"
)

// adapter speaks the Debug Adapter Protocol. Its threads are the waves of the groups that have started.
type adapter struct {
	*Session
	out  io.Writer
	sent int
	err  error
	// These are what the editor calls the first line and the first column, less one.
	lineBase, columnBase int
	// moved is done after the present request has been answered.
	moved func()
}

// A frame's ID holds its wave and its number; a reference to variables holds a frame's ID and which of them.
const (
	framesPerWave = 1 << 12
	scopes        = 2
)

// ServeDAP answers an editor until it disconnects.
func (s *Session) ServeDAP(in io.Reader, out io.Writer) error {
	a, requests := &adapter{Session: s, out: out}, make(chan dap.Message, 64)
	var failure error
	go func() {
		defer close(requests)
		for reader := bufio.NewReader(in); ; {
			m, err := dap.ReadProtocolMessage(reader)
			if unknown, ok := errors.AsType[*dap.DecodeProtocolMessageFieldError](err); ok {
				m, err = &dap.Request{ProtocolMessage: dap.ProtocolMessage{Seq: unknown.Seq}, Command: unknown.FieldValue}, nil
			}
			switch m.(type) {
			case nil, *dap.PauseRequest, *dap.DisconnectRequest:
				s.Interrupt()
			}
			if err != nil {
				if !errors.Is(err, io.EOF) {
					failure = fmt.Errorf("cannot read the editor's message: %w", err)
				}
				return
			}
			requests <- m
		}
	}()
	for m := range requests {
		if request, ok := m.(dap.RequestMessage); ok {
			a.respond(request)
		}
		if _, last := m.(*dap.DisconnectRequest); last || a.err != nil {
			return a.err
		}
	}
	return failure
}

func (a *adapter) header(kind string) dap.ProtocolMessage {
	a.sent++
	return dap.ProtocolMessage{Seq: a.sent, Type: kind}
}

func (a *adapter) send(m dap.Message) { a.err = errors.Join(a.err, dap.WriteProtocolMessage(a.out, m)) }

func (a *adapter) event(name string, body any) {
	a.send(&struct {
		dap.Event
		Body any `json:"body,omitempty"`
	}{dap.Event{ProtocolMessage: a.header("event"), Event: name}, body})
}

func (a *adapter) respond(m dap.RequestMessage) {
	a.moved = nil
	body, err := a.answer(m)
	r := m.GetRequest()
	response := dap.Response{ProtocolMessage: a.header("response"), RequestSeq: r.Seq, Command: r.Command, Success: err == nil}
	if err != nil {
		response.Message, body = err.Error(), nil
	}
	a.send(&struct {
		dap.Response
		Body any `json:"body,omitempty"`
	}{response, body})
	if a.moved != nil {
		a.moved()
	}
}

// stopped tells the editor where a motion has ended.
func (a *adapter) stopped(at *stop, err error) {
	if err != nil {
		at = &stop{reason: "exception", text: err.Error()}
	}
	if at.text != "" {
		a.event("output", dap.OutputEventBody{Category: "console", Output: at.text + "\n"})
	}
	if a.wave == nil && !errors.Is(err, record.ErrGaveUp) {
		a.event("terminated", nil)
		return
	}
	a.event("stopped", dap.StoppedEventBody{Reason: at.reason, Text: at.text, ThreadId: slices.Index(a.waves(), a.wave) + 1, AllThreadsStopped: true})
}

// motion moves once the request has been answered.
func (a *adapter) motion(thread int, how string, granularity dap.SteppingGranularity, back bool) (any, error) {
	if granularity == "instruction" {
		how = "stepi"
	}
	if err := a.pick(thread); err != nil && how != "continue" {
		return nil, err
	}
	a.moved = func() { a.stopped(a.move(how, back)) }
	return dap.ContinueResponseBody{AllThreadsContinued: true}, nil
}

func (a *adapter) answer(m dap.RequestMessage) (any, error) {
	switch m := m.(type) {
	case *dap.InitializeRequest:
		less := map[bool]int{false: -1}
		a.lineBase, a.columnBase = less[m.Arguments.LinesStartAt1], less[m.Arguments.ColumnsStartAt1]
		a.moved = func() { a.event("initialized", nil) }
		return dap.Capabilities{
			SupportsConfigurationDoneRequest: true, SupportsStepBack: true, SupportsConditionalBreakpoints: true, SupportsFunctionBreakpoints: true,
			SupportsDataBreakpoints: true, SupportsEvaluateForHovers: true, SupportsSteppingGranularity: true,
		}, nil
	case *dap.LaunchRequest, *dap.AttachRequest, *dap.PauseRequest, *dap.DisconnectRequest, *dap.SetExceptionBreakpointsRequest:
		return nil, nil
	case *dap.ConfigurationDoneRequest:
		if len(a.points) > 0 || a.Check {
			return a.motion(0, "continue", "", false)
		}
		a.moved = func() { a.stopped(a.start(0)) }
		return nil, nil
	case *dap.ContinueRequest:
		return a.motion(m.Arguments.ThreadId, "continue", "", false)
	case *dap.ReverseContinueRequest:
		return a.motion(m.Arguments.ThreadId, "continue", "", true)
	case *dap.NextRequest:
		return a.motion(m.Arguments.ThreadId, "next", m.Arguments.Granularity, false)
	case *dap.StepBackRequest:
		return a.motion(m.Arguments.ThreadId, "next", m.Arguments.Granularity, true)
	case *dap.StepInRequest:
		return a.motion(m.Arguments.ThreadId, "step", m.Arguments.Granularity, false)
	case *dap.StepOutRequest:
		return a.motion(m.Arguments.ThreadId, "finish", "", false)
	case *dap.ThreadsRequest:
		threads := []dap.Thread{}
		for i, w := range a.waves() {
			threads = append(threads, dap.Thread{Id: i + 1, Name: w.String()})
		}
		return dap.ThreadsResponseBody{Threads: threads}, nil
	case *dap.StackTraceRequest:
		return a.stack(m.Arguments.ThreadId)
	case *dap.ScopesRequest:
		first := m.Arguments.FrameId * scopes
		return dap.ScopesResponseBody{Scopes: []dap.Scope{{Name: "Locals", VariablesReference: first}, {Name: "Registers", VariablesReference: first + 1}}}, nil
	case *dap.VariablesRequest:
		return a.variables(m.Arguments.VariablesReference)
	case *dap.EvaluateRequest:
		return a.evaluation(m.Arguments)
	}
	return a.answerAboutPoints(m)
}

func (a *adapter) answerAboutPoints(m dap.RequestMessage) (any, error) {
	set := dap.SetBreakpointsResponseBody{Breakpoints: []dap.Breakpoint{}}
	add := func(p *point, err error) {
		if err != nil {
			set.Breakpoints = append(set.Breakpoints, dap.Breakpoint{Message: err.Error()})
			return
		}
		b := dap.Breakpoint{Id: p.number, Verified: true}
		if p.line != nil {
			if b.Line = p.line.number; a.code() != nil {
				b.Line = cmp.Or(p.line.in(a.code()).number, b.Line)
			}
			b.Line += a.lineBase
		}
		set.Breakpoints = append(set.Breakpoints, b)
	}
	switch m := m.(type) {
	case *dap.SetBreakpointsRequest:
		file := m.Arguments.Source.Path
		a.remove(func(p *point) bool { return p.line != nil && p.file == file })
		for _, b := range m.Arguments.Breakpoints {
			line := b.Line - a.lineBase
			add(a.breakAtLine(fmt.Sprintf("%s:%d", path.Base(file), line), file, line, nearestTo(file, a.timeline.Sources()), b.Condition))
		}
	case *dap.SetFunctionBreakpointsRequest:
		a.remove(func(p *point) bool { return p.line == nil && p.holds != nil })
		for _, b := range m.Arguments.Breakpoints {
			add(a.breakAt(b.Name, b.Condition))
		}
	case *dap.SetDataBreakpointsRequest:
		a.remove(func(p *point) bool { return p.holds == nil })
		for _, b := range m.Arguments.Breakpoints {
			add(a.watch(b.DataId, b.Condition))
		}
	case *dap.DataBreakpointInfoRequest:
		return dap.DataBreakpointInfoResponseBody{DataId: m.Arguments.Name, Description: m.Arguments.Name, AccessTypes: []dap.DataBreakpointAccessType{"write"}}, nil
	default:
		return nil, fmt.Errorf("softwave does not answer %s", m.GetRequest().Command)
	}
	return set, nil
}

func (a *adapter) stack(thread int) (any, error) {
	if thread < 1 || thread > len(a.waves()) {
		return nil, fmt.Errorf("there is no wave %d", thread)
	}
	w := a.waves()[thread-1]
	var body dap.StackTraceResponseBody
	for i, f := range w.frames() {
		if i < w.here().own || i >= framesPerWave {
			continue
		}
		entry := dap.StackFrame{Id: thread*framesPerWave + i, Name: f.Function, InstructionPointerReference: fmt.Sprintf("%#x", f.site.pc)}
		if f.Line != 0 {
			entry.Line, entry.Column = f.Line+a.lineBase, max(f.Column, 1)+a.columnBase
			entry.Source = &dap.Source{Name: path.Base(f.File), Path: f.File}
		}
		body.StackFrames = append(body.StackFrames, entry)
	}
	body.TotalFrames = len(body.StackFrames)
	return body, nil
}

// enter moves the focus to a frame, unless its ID is zero.
func (a *adapter) enter(id int) (*scope, error) {
	if id != 0 {
		if err := a.pick(id / framesPerWave); err != nil {
			return nil, err
		}
		a.frame = min(id%framesPerWave, len(a.wave.frames())-1)
	}
	return a.scope()
}

func (a *adapter) variables(reference int) (any, error) {
	sc, err := a.enter(reference / scopes)
	if err != nil {
		return nil, err
	}
	all := []dap.Variable{}
	if reference%scopes == 1 {
		for _, name := range sc.wave.registerNames() {
			v, _ := sc.register(name)
			all = append(all, dap.Variable{Name: "$" + name, Value: sc.show(v, 'x')})
		}
		return dap.VariablesResponseBody{Variables: all}, nil
	}
	thread := variable{name: "threadIdx", value: triple(sc.wave.place(sc.lane).Thread)}
	for _, v := range append(sc.variables(), thread) {
		all = append(all, dap.Variable{Name: v.name, Value: sc.show(v.value, 0), EvaluateName: v.name})
	}
	return dap.VariablesResponseBody{Variables: all}, nil
}

// evaluation gives an expression's value. In the editor's console, it runs a command of the terminal.
func (a *adapter) evaluation(args dap.EvaluateArguments) (any, error) {
	sc, err := a.enter(args.FrameId)
	if args.Context == "repl" {
		var text strings.Builder
		run, lane, time := a.run, a.lane, uint64(0)
		if run != nil {
			time = run.time
		}
		err := (&console{Session: a.Session, out: &text}).execute(args.Expression)
		if a.run != nil && (a.run != run || a.run.time != time || a.lane != lane) {
			a.moved = func() { a.stopped(&stop{reason: "step"}, nil) }
		}
		return dap.EvaluateResponseBody{Result: strings.TrimSpace(text.String())}, err
	}
	if err != nil {
		return nil, err
	}
	v, err := a.evaluate(args.Expression)
	if err != nil {
		return nil, err
	}
	return dap.EvaluateResponseBody{Result: sc.show(v, 0)}, nil
}
