package asm

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/vmihailenco/msgpack/v5"
)

const maxNesting = 16

// yamlLine is a line of the metadata. A list's dash counts as a line of its own.
type yamlLine struct {
	number, indent int
	text           string
}

// yamlReader reads the part of YAML that kernel metadata is written in: block
// maps and lists, one-line {...} and [...], numbers, booleans and strings.
type yamlReader struct {
	lines []yamlLine
	last  int // the number of the line read last
}

// readMetadata reads an .amdgpu_metadata block and encodes it as MessagePack.
func (a *assembler) readMetadata() error {
	var r yamlReader
	for a.line++; ; a.line++ {
		if a.line == len(a.lines) {
			return errors.New(".amdgpu_metadata has no .end_amdgpu_metadata")
		}
		line, _, _ := strings.Cut(strings.TrimRight(a.lines[a.line], " \t\r"), "#")
		text := strings.TrimSpace(line)
		if text == ".end_amdgpu_metadata" {
			break
		}
		for text != "" && text != "---" && text != "..." {
			at := strings.LastIndex(line, text)
			if text != "-" && !strings.HasPrefix(text, "- ") {
				r.lines = append(r.lines, yamlLine{a.line, at, text})
				break
			}
			r.lines, text = append(r.lines, yamlLine{a.line, at, "-"}), strings.TrimSpace(text[1:])
		}
	}
	r.last = a.line
	tree, err := r.block(0)
	if err == nil && len(r.lines) > 0 {
		r.last, err = r.lines[0].number, errors.New("the indentation does not match the lines before")
	}
	if err != nil {
		a.line = r.last
		return fmt.Errorf("in the metadata: %w", err)
	}
	var out bytes.Buffer
	encoder := msgpack.NewEncoder(&out)
	encoder.SetSortMapKeys(true)
	encoder.UseCompactInts(true)
	err = encoder.Encode(tree)
	a.metadata = out.Bytes()
	return err
}

func (r *yamlReader) next() yamlLine {
	line := r.lines[0]
	r.lines, r.last = r.lines[1:], line.number
	return line
}

func (r *yamlReader) block(depth int) (any, error) {
	if len(r.lines) == 0 || depth > maxNesting {
		return nil, errors.New("a value is missing, or nested too deeply")
	}
	first := r.lines[0]
	more := func(dash bool) bool {
		return len(r.lines) > 0 && r.lines[0].indent == first.indent && (r.lines[0].text == "-") == dash
	}
	if first.text == "-" {
		var list []any
		for more(true) {
			r.next()
			item, err := r.block(depth + 1)
			if err != nil {
				return nil, err
			}
			list = append(list, item)
		}
		return list, nil
	}
	if strings.ContainsAny(first.text[:1], `{["'`) || !strings.Contains(first.text+" ", ": ") {
		return flowValue(r.next().text, depth)
	}
	fields := map[string]any{}
	for more(false) {
		key, value, ok := strings.Cut(r.next().text+" ", ": ")
		var err error
		switch {
		case !ok:
			err = errors.New("expected KEY: VALUE")
		case strings.TrimSpace(value) == "":
			fields[key], err = r.block(depth + 1)
		default:
			fields[key], err = flowValue(value, depth)
		}
		if err != nil {
			return nil, err
		}
	}
	return fields, nil
}

func flowValue(text string, depth int) (any, error) {
	text = strings.TrimSpace(text)
	if n, err := strconv.ParseUint(text, 0, 64); err == nil {
		return n, nil
	}
	if text == "true" || text == "false" {
		return text == "true", nil
	}
	if text == "" || text[0] != '[' && text[0] != '{' {
		return strings.Trim(text, `"'`), nil
	}
	if text[len(text)-1] != text[0]+2 || depth > maxNesting {
		return nil, fmt.Errorf("the %c must be closed on the same line", text[0])
	}
	list, fields := []any{}, map[string]any{}
	for _, item := range splitFlow(text[1 : len(text)-1]) {
		var key string
		if text[0] == '{' {
			key, item, _ = strings.Cut(item, ":")
		}
		v, err := flowValue(item, depth+1)
		if err != nil {
			return nil, err
		}
		list, fields[strings.TrimSpace(key)] = append(list, v), v
	}
	if text[0] == '{' {
		return fields, nil
	}
	return list, nil
}

// splitFlow cuts at the commas that are outside brackets.
func splitFlow(text string) []string {
	var items []string
	depth, start := 0, 0
	for i, c := range text + "," {
		switch {
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth--
		case c == ',' && depth == 0:
			if item := strings.TrimSpace(text[start:i]); item != "" {
				items = append(items, item)
			}
			start = i + 1
		}
	}
	return items
}
