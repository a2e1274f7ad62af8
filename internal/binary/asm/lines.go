package asm

import (
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// lineTable gathers .file and .loc, which become a DWARF 5 line table. A compiler
// writes the rest of the debug information as data.
type lineTable struct {
	files []sourceFile
	rows  map[*section][]lineRow
	// next is the row for the next instruction, if pending.
	next    lineRow
	pending bool
}

type sourceFile struct{ folder, name string }

type lineRow struct {
	offset             int
	file, line, column int64
	notStatement       bool
	endsPrologue       bool
}

const maxFiles = 1 << 16

var fileDirective = regexp.MustCompile(`^(\d+)\s+(?:(` + quoted + `)\s+)?(` + quoted + `)`)

// file is `.file NUMBER ["FOLDER"] "NAME"`. Without a number it only names the source.
func (t *lineTable) file(rest string) error {
	if strings.HasPrefix(rest, `"`) {
		return nil
	}
	m := fileDirective.FindStringSubmatch(rest)
	if m == nil {
		return errors.New(`write .file NUMBER "FOLDER" "NAME"`)
	}
	number, err := strconv.Atoi(m[1])
	if err != nil || number >= maxFiles {
		return fmt.Errorf("a file's number must be under %d", maxFiles)
	}
	t.files = append(t.files, make([]sourceFile, max(number+1-len(t.files), 0))...)
	if m[2] != "" {
		if t.files[number].folder, err = unquote(m[2]); err != nil {
			return err
		}
	}
	t.files[number].name, err = unquote(m[3])
	return err
}

// locate is `.loc FILE LINE [COLUMN] [prologue_end] [is_stmt 0|1]`.
func (t *lineTable) locate(rest string) error {
	words := strings.Fields(rest)
	t.next, t.pending = lineRow{notStatement: t.next.notStatement, endsPrologue: slices.Contains(words, "prologue_end")}, true
	n, _ := fmt.Sscan(rest, &t.next.file, &t.next.line, &t.next.column)
	if n < 2 || t.next.file < 0 || t.next.file >= int64(len(t.files)) || t.next.line < 0 || t.next.column < 0 {
		return errors.New("write .loc FILE LINE COLUMN, with the number that .file has given the file")
	}
	if i := slices.Index(words, "is_stmt"); i >= 0 && i+1 < len(words) {
		t.next.notStatement = words[i+1] == "0"
	}
	return nil
}

// mark is called before each instruction.
func (t *lineTable) mark(s *section) {
	if t.pending {
		t.next.offset, t.pending = len(s.data), false
		t.rows[s] = append(t.rows[s], t.next)
	}
}

// writeLines adds the table to .debug_line.
func (a *assembler) writeLines() {
	if len(a.table.files) == 0 {
		return
	}
	header, program := a.table.header(), []byte{}
	for _, s := range a.sections {
		program = appendSequence(program, s, a.table.rows[s])
	}
	const version, addressSize = 5, 8
	unit := slices.Concat(pack(uint16(version), uint8(addressSize), uint8(0), uint32(len(header))), header, program)
	a.current = a.section(".debug_line", debugging)
	a.emit(append(pack(uint32(len(unit))), unit...)...)
}

func (t *lineTable) header() []byte {
	const path, folderIndex, formString, formNumber = 1, 2, 0x08, 0x0f
	// The sizes of instructions and the ranges of special opcodes, of which none is used; then each standard opcode's count of operands.
	b := []byte{1, 1, 1, 0, 1, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1}
	b = binary.AppendUvarint(append(b, 1, path, formString), uint64(len(t.files)))
	for _, f := range t.files { // each has a folder of its own
		b = append(append(b, f.folder...), 0)
	}
	b = binary.AppendUvarint(append(b, 2, path, formString, folderIndex, formNumber), uint64(len(t.files)))
	for i, f := range t.files {
		b = binary.AppendUvarint(append(append(b, f.name...), 0), uint64(i))
	}
	return b
}

// appendSequence appends the line program for a section.
func appendSequence(b []byte, s *section, rows []lineRow) []byte {
	const emitRow, advancePC, advanceLine, setFile, setColumn, negateStatement, endPrologue = 1, 2, 3, 4, 5, 6, 10
	const extended, endSequence, setAddress = 0, 1, 2
	if len(rows) == 0 {
		return b
	}
	b = binary.LittleEndian.AppendUint64(append(b, extended, 9, setAddress), uint64(s.address))
	last := lineRow{line: 1}
	for _, r := range rows {
		b = binary.AppendUvarint(append(b, advancePC), uint64(r.offset-last.offset))
		b = appendSigned(append(b, advanceLine), r.line-last.line)
		b = binary.AppendUvarint(append(b, setFile), uint64(r.file))
		b = binary.AppendUvarint(append(b, setColumn), uint64(r.column))
		if r.notStatement != last.notStatement {
			b = append(b, negateStatement)
		}
		if r.endsPrologue {
			b = append(b, endPrologue)
		}
		b, last = append(b, emitRow), r
	}
	b = binary.AppendUvarint(append(b, advancePC), uint64(len(s.data)-last.offset))
	return append(b, extended, 1, endSequence)
}
