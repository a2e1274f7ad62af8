package launch

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// This file reads the records that OpenCL's printf leaves in a buffer, as does HIP's under -mprintf-kind=buffered.
// The buffer begins with two words: the bytes that are used, and those that it has room for.

const (
	recordsSize, recordsHeader = 256 << 20, 8
	// A record that does not fit is dropped with no trace, so a buffer with less room than this may have lost some.
	recordsMargin = 1 << 20
)

var errBadRecord = errors.New("left a record of printf that its metadata does not describe")

func clearRecords(buffer []byte) {
	le.PutUint32(buffer, 0)
	le.PutUint32(buffer[4:], recordsSize-recordsHeader)
}

// printRecords is given the formats of the code object's metadata.
func printRecords(buffer []byte, formats []string, print func(toStderr bool, text []byte) error) error {
	used, next := min(int(le.Uint32(buffer)), recordsSize-recordsHeader), bufferedRecord
	if len(formats) > 0 && !strings.HasPrefix(formats[0], "0:0:") {
		next = openCLRecord
	}
	for rest := buffer[recordsHeader:][:used]; len(rest) > 0; {
		if len(rest) < 4 {
			return errBadRecord
		}
		r, ok := next(le.Uint32(rest), rest[4:], formats)
		if !ok {
			return errBadRecord
		}
		text, err := sprintf(r.format, r.args)
		if err == nil {
			err = print(r.toStderr, text)
		}
		if err != nil {
			return err
		}
		rest = rest[4+r.size:]
	}
	if used > recordsSize-recordsMargin {
		return fmt.Errorf("filled the %d MiB that its printf may use, so text is lost; print from fewer threads", recordsSize>>20)
	}
	return nil
}

type record struct {
	format   string
	args     arguments
	toStderr bool
	size     int // after its first word
}

// bufferedRecord reads one of HIP's. Its first word has two flags and its size. A constant format is named by its hash, as in "0:0:HASH,FORMAT".
func bufferedRecord(word uint32, data []byte, formats []string) (r record, ok bool) {
	if r.size, r.toStderr = int(word>>2)-4, word&1 != 0; r.size < 0 || r.size > len(data) {
		return r, false
	}
	args := &packedArguments{data[:r.size]}
	if r.args = args; word&2 == 0 {
		r.format = args.text()
		return r, true
	}
	hash := args.number().bits
	for _, entry := range formats {
		digits, format, _ := strings.Cut(strings.TrimPrefix(entry, "0:0:"), ",")
		if n, err := strconv.ParseUint(digits, 16, 64); err == nil && n == hash {
			r.format = format
			return r, true
		}
	}
	return r, false
}

var formatEscapes = strings.NewReplacer(`\a`, "\a", `\b`, "\b", `\f`, "\f", `\n`, "\n", `\r`, "\r", `\v`, "\v", `\72`, ":")

// openCLRecord reads one whose first word is the ID of a format, which is written as "ID:COUNT:SIZE:...:FORMAT".
func openCLRecord(id uint32, data []byte, formats []string) (r record, ok bool) {
	for _, entry := range formats {
		fields := strings.Split(entry, ":")
		if len(fields) < 3 || fields[0] != strconv.Itoa(int(id)) {
			continue
		}
		var args sizedArguments
		for _, field := range fields[2 : len(fields)-1] {
			size, err := strconv.Atoi(field)
			if err != nil || size < 0 || size > len(data)-r.size {
				return r, false
			}
			args, r.size = append(args, data[r.size:][:size]), r.size+size
		}
		r.format, r.args = formatEscapes.Replace(fields[len(fields)-1]), &args
		return r, true
	}
	return r, false
}

// sizedArguments is OpenCL's, each of which has a size of its own.
type sizedArguments [][]byte

func (a *sizedArguments) left() bool { return len(*a) > 0 }

func (a *sizedArguments) take() (data []byte) {
	if a.left() {
		data, *a = (*a)[0], (*a)[1:]
	}
	return data
}

func (a *sizedArguments) text() string {
	text, _, _ := bytes.Cut(a.take(), []byte{0})
	return string(text)
}

func (a *sizedArguments) number() number { return numberIn(a.take()) }

// vector gives n elements. A vector of three takes the room of four.
func (a *sizedArguments) vector(n int) (elements []number) {
	data := a.take()
	size := len(data) / (n + n%2)
	for i := range n {
		elements = append(elements, numberIn(data[i*size:][:size]))
	}
	return elements
}
