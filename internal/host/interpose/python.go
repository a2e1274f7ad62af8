package interpose

import (
	"fmt"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/host/supervisor"
)

// This file reads a thread's frames from CPython's memory. The thread has often given up the interpreter's
// lock, and could not safely take it again. But it is in a call, so its own frames do not change.

// pythonLayout is where a release keeps things, in bytes. The figures are from CPython's headers, for x86-64.
type pythonLayout struct {
	// toFrame leads from the thread's state to its innermost frame: each is the offset of a pointer.
	toFrame []uint64
	// These are in a frame. Before 3.11 it does not point to its instruction.
	code, previous, instruction uint64
	// file is in a code object, and its function's name follows it. A string has its characters at text if they are ASCII, and otherwise at wideText.
	file, text, wideText uint64
}

var pythonLayouts = map[int]pythonLayout{
	9:  {[]uint64{24}, 32, 24, 0, 104, 48, 72},
	10: {[]uint64{24}, 32, 24, 0, 104, 48, 72},
	11: {[]uint64{56, 8}, 32, 48, 56, 112, 48, 72},
	12: {[]uint64{56, 0}, 0, 8, 56, 112, 40, 56},
	13: {[]uint64{72}, 0, 8, 56, 112, 40, 56},
	14: {[]uint64{72}, 0, 8, 56, 112, 40, 56},
}

// maxPythonFrames bounds those that are read.
const maxPythonFrames = 24

// python is a process's interpreter. Its zero value is none, or one of an unknown release.
type python struct {
	pythonLayout
	codeType uint64
	// known holds the frames that have been read, by code, instruction and the words that would differ if the code's address were used again.
	known map[[5]uint64]codeobject.Frame
}

func (c *Call) findPython() *python {
	p := c.Process
	if p.function("Py_GetVersion") == 0 {
		return new(python)
	}
	var minor int
	version, _ := supervisor.Memory(p.PID).String(c.Invoke("Py_GetVersion"))
	_, _ = fmt.Sscanf(version, "3.%d", &minor) // zero has no layout
	return &python{pythonLayouts[minor], p.function("PyCode_Type"), map[[5]uint64]codeobject.Frame{}}
}

func (c *Call) pythonFrames() (frames []codeobject.Frame) {
	if c.Process.python == nil {
		c.Process.python = c.findPython()
	}
	py := c.Process.python
	if py.toFrame == nil {
		return nil
	}
	frame := c.Invoke("PyGILState_GetThisThreadState")
	for _, offset := range py.toFrame {
		frame = c.Word(frame + offset)
	}
	for n := 0; frame != 0 && n < maxPythonFrames; n, frame = n+1, c.Word(frame+py.previous) {
		const typeAt, tags = 8, 7
		if code := c.Word(frame+py.code) &^ tags; c.Word(code+typeAt) == py.codeType {
			if f := py.frame(c, frame, code); f.Line > 0 && f.File != "<shim>" {
				frames = append(frames, f)
			}
		}
	}
	return frames
}

func (py *python) frame(c *Call, frame, code uint64) codeobject.Frame {
	const sizeAt = 32 // in a type: that of its objects' fixed part, which the instructions follow
	file, name := c.Word(code+py.file), c.Word(code+py.file+8)
	key := [5]uint64{code, 0, file, name, c.Word(code + py.file + 24)}
	if py.instruction == 0 {
		key[1] = uint64(uint32(c.Invoke("PyFrame_GetLineNumber", frame)))
	} else {
		key[1] = c.Word(frame+py.instruction) - code - c.Word(py.codeType+sizeAt)
	}
	f, known := py.known[key]
	if !known {
		if f = (codeobject.Frame{Function: py.string(c, name), File: py.string(c, file), Line: int(int32(key[1]))}); py.instruction != 0 {
			f.Line = int(int32(c.Invoke("PyCode_Addr2Line", code, key[1])))
		}
		py.known[key] = f
	}
	return f
}

// string reads a compact one, as all names in a code object are.
func (py *python) string(c *Call, address uint64) string {
	const lengthAt, stateAt, asciiBit, longest = 16, 32, 1 << 6, 4096
	state, at := c.Word(address+stateAt), address+py.text
	if state&asciiBit == 0 {
		at = address + py.wideText
	}
	size := max(state>>2&7, 1)
	raw := make([]byte, min(c.Word(address+lengthAt), longest)*size+4)
	_, _ = supervisor.Memory(c.Process.PID).ReadAt(raw[:len(raw)-4], int64(at)) // a name that cannot be read is blank
	var text strings.Builder
	for ; len(raw) > 4; raw = raw[size:] {
		text.WriteRune(rune(uint64(le.Uint32(raw)) & (1<<(8*size) - 1)))
	}
	return text.String()
}
