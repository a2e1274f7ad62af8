package codeobject

import (
	"encoding/binary"
	"slices"
)

// This file writes DWARF 4 for code that has moved: its lines, its functions and their inlined calls. Variables and types are left out.

// The abbreviations, each of which has children.
const (
	abbrevUnit = iota + 1
	abbrevFunction
	abbrevInlined
)

// abbreviations gives each its tag, and its attributes with their forms.
var abbreviations = []byte{
	abbrevUnit, 0x11, 1, 0x03, 0x08 /* name */, 0x10, 0x17 /* stmt_list */, 0x11, 0x01 /* low_pc */, 0x55, 0x17 /* ranges */, 0, 0,
	abbrevFunction, 0x2e, 1, 0x03, 0x0e /* name */, 0x55, 0x17, 0, 0,
	abbrevInlined, 0x1d, 1, 0x03, 0x0e, 0x55, 0x17, 0x58, 0x0f /* call_file */, 0x59, 0x0f /* call_line */, 0x57, 0x0f /* call_column */, 0, 0,
	0,
}

type debugWriter struct {
	move                func(low, high uint64) (uint64, uint64, bool)
	files               []string
	fileNumbers, placed map[string]uint64
	strings, ranges     []byte
}

// encode gives the sections, of which there are none if there are no lines.
func (info *Lines) encode(move func(low, high uint64) (uint64, uint64, bool)) []section {
	w := &debugWriter{move: move, fileNumbers: map[string]uint64{}, placed: map[string]uint64{}, strings: []byte{0}}
	program, all := w.program(info.rows)
	if len(all) == 0 {
		return nil
	}
	const version, addressSize = 4, 8
	unit := append([]byte{version, 0, 0, 0, 0, 0, addressSize, abbrevUnit}, w.files[0]...)
	unit = le.AppendUint32(append(unit, make([]byte, 1+4+8)...), w.list(all))
	unit = append(w.appendScopes(unit, info.scopes), 0)

	// The lengths of instructions and of the standard opcodes' operands, and no folders.
	header := []byte{1, 1, 1, 0xfb, 14, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1, 0}
	for _, name := range w.files {
		header = append(append(header, name...), 0, 0, 0, 0)
	}
	table := slices.Concat([]byte{version, 0}, sized(append(header, 0)), program)
	return []section{
		{name: ".debug_abbrev", data: abbreviations}, {name: ".debug_info", data: sized(unit)}, {name: ".debug_line", data: sized(table)},
		{name: ".debug_ranges", data: w.ranges}, {name: ".debug_str", data: w.strings},
	}
}

func sized(data []byte) []byte { return append(le.AppendUint32(nil, uint32(len(data))), data...) }

func (w *debugWriter) file(name string) uint64 {
	if name == "" {
		name = "?"
	}
	if w.fileNumbers[name] == 0 {
		w.files = append(w.files, name)
		w.fileNumbers[name] = uint64(len(w.files))
	}
	return w.fileNumbers[name]
}

func appendSigned(data []byte, n int64) []byte {
	for ; n >= 64 || n < -64; n >>= 7 {
		data = append(data, byte(n)|0x80)
	}
	return append(data, byte(n)&0x7f)
}

// program gives that of the line table, and the ranges of its sequences.
func (w *debugWriter) program(rows []lineRow) (program []byte, sequences [][2]uint64) {
	const copyRow, advancePC, advanceLine, setFile, setColumn = 1, 2, 3, 4, 5
	endSequence, line := []byte{0, 1, 1}, 1
	for _, r := range rows {
		low, high, ok := w.move(r.low, r.high)
		if !ok || low == high {
			continue
		}
		if n := len(sequences); n == 0 || sequences[n-1][1] != low {
			if n > 0 {
				program = append(program, endSequence...)
			}
			program, sequences, line = le.AppendUint64(append(program, 0, 9, 2), low), append(sequences, [2]uint64{low}), 1
		}
		program = binary.AppendUvarint(append(program, setFile), w.file(r.at.File))
		program = binary.AppendUvarint(append(program, setColumn), uint64(r.at.Column))
		program = appendSigned(append(program, advanceLine), int64(r.at.Line-line))
		program = binary.AppendUvarint(append(program, copyRow, advancePC), high-low)
		line, sequences[len(sequences)-1][1] = r.at.Line, high
	}
	return append(program, endSequence...), sequences
}

func (w *debugWriter) list(ranges [][2]uint64) (offset uint32) {
	offset, w.ranges = uint32(len(w.ranges)), append(w.ranges, pack(append(ranges, [2]uint64{}))...)
	return offset
}

func (w *debugWriter) appendScopes(unit []byte, scopes []scope) []byte {
	var open []int // the depths of those whose children are being written
	for _, s := range scopes {
		for len(open) > 0 && (open[len(open)-1] >= s.depth || !s.inlined) {
			unit, open = append(unit, 0), open[:len(open)-1]
		}
		var ranges [][2]uint64
		for _, r := range s.ranges {
			if low, high, ok := w.move(r[0], r[1]); ok && low < high {
				ranges = append(ranges, [2]uint64{low, high})
			}
		}
		if ranges == nil {
			continue
		}
		if w.placed[s.name] == 0 {
			w.placed[s.name], w.strings = uint64(len(w.strings)), append(append(w.strings, s.name...), 0)
		}
		kind := byte(abbrevFunction)
		if s.inlined {
			kind = abbrevInlined
		}
		unit, open = le.AppendUint32(le.AppendUint32(append(unit, kind), uint32(w.placed[s.name])), w.list(ranges)), append(open, s.depth)
		if s.inlined {
			unit = binary.AppendUvarint(binary.AppendUvarint(binary.AppendUvarint(unit, w.file(s.call.File)), uint64(s.call.Line)), uint64(s.call.Column))
		}
	}
	return append(unit, make([]byte, len(open))...)
}
