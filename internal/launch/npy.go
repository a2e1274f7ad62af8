package launch

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

const npyMagic = "\x93NUMPY"

// array is what a .npy file says of its data.
type array struct {
	descr   string // such as <f4
	fortran bool
	shape   []int
}

var (
	npyDescr = regexp.MustCompile(`'descr':\s*'([<|][biufc]\d{1,2})'`)
	npyShape = regexp.MustCompile(`'shape':\s*\(([^)]*)\)`)
	npyOrder = regexp.MustCompile(`'fortran_order':\s*True`)
)

// setShape reads a list of lengths, and gives the array's size in bytes.
func (a *array) setShape(list string) (size int, err error) {
	size, _ = strconv.Atoi(a.descr[2:])
	for _, part := range strings.FieldsFunc(list, func(c rune) bool { return c == ',' || c == ' ' }) {
		n, err := strconv.Atoi(part)
		if err != nil || n < 0 || n > 0 && size > maxBuffer/n {
			return 0, fmt.Errorf("the shape (%s) must be whole numbers that come to at most %d GiB", list, maxBuffer>>30)
		}
		a.shape, size = append(a.shape, n), size*n
	}
	return size, nil
}

func readNPY(file []byte) (a array, data []byte, err error) {
	if len(file) < 12 || !bytes.HasPrefix(file, []byte(npyMagic)) {
		return a, nil, errors.New("it does not begin as a .npy file does")
	}
	start, length := 10, int(le.Uint16(file[8:]))
	if file[6] > 1 {
		start, length = 12, int(le.Uint32(file[8:]))
	}
	if length > len(file)-start {
		return a, nil, errors.New("the .npy header is truncated")
	}
	header, data := file[start:][:length], file[start+length:]
	descr, shape := npyDescr.FindSubmatch(header), npyShape.FindSubmatch(header)
	if descr == nil || shape == nil {
		return a, nil, errors.New("the .npy header needs a shape, and a descr that is a little-endian number type")
	}
	a = array{descr: string(descr[1]), fortran: npyOrder.Match(header)}
	size, err := a.setShape(string(shape[1]))
	if err == nil && size != len(data) {
		err = fmt.Errorf("the .npy shape needs %d bytes of data, but the file has %d", size, len(data))
	}
	return a, append([]byte{}, data...), err
}

func (a array) header() []byte {
	var shape string
	for _, n := range a.shape {
		shape += fmt.Sprint(n, ",")
	}
	order := "False"
	if a.fortran {
		order = "True"
	}
	text := fmt.Sprintf("{'descr': '%s', 'fortran_order': %s, 'shape': (%s), }", a.descr, order, shape)
	text += strings.Repeat(" ", -(len(text)+11)&63) + "\n"
	return append(le.AppendUint16([]byte(npyMagic+"\x01\x00"), uint16(len(text))), text...)
}
