package launch

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const npyMagic = "\x93NUMPY"

// array is the type and shape of a buffer, which is little-endian and in C order.
type array struct {
	descr string // such as <f4
	shape []int
}

var (
	npyDescr = regexp.MustCompile(`['"]descr['"]\s*:\s*['"]([<>|=])([biufc][1-9]\d?)['"]`)
	npyShape = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([^)]*)\)`)
	npyOrder = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
)

func hasExtension(path, extension string) bool {
	return strings.EqualFold(filepath.Ext(path), extension)
}

// readArray gives the array in a file: the one that NumPy would show, or else the file's bytes.
func readArray(path string, file []byte) (array, []byte, error) {
	switch {
	case hasExtension(path, ".npz") || isNPZ(file):
		return array{}, nil, errors.New("an .npz file is an archive of arrays; unzip it, and give one of its .npy files")
	case hasExtension(path, ".npy") || bytes.HasPrefix(file, []byte(npyMagic)):
		return readNPY(file)
	}
	return array{"|u1", []int{len(file)}}, file, nil
}

func isNPZ(file []byte) bool {
	archive, err := zip.NewReader(bytes.NewReader(file), int64(len(file)))
	return err == nil && len(archive.File) > 0 && hasExtension(archive.File[0].Name, ".npy")
}

func (a *array) elementSize() int {
	size, _ := strconv.Atoi(a.descr[2:])
	return size
}

// setShape reads a list of lengths, and gives the array's size in bytes.
func (a *array) setShape(list string) (size int, err error) {
	size = a.elementSize()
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
	header, data := string(file[start:][:length]), append([]byte{}, file[start+length:]...)
	descr, shape, order := npyDescr.FindStringSubmatch(header), npyShape.FindStringSubmatch(header), npyOrder.FindStringSubmatch(header)
	if descr == nil || shape == nil || order == nil {
		return a, nil, errors.New("the .npy header needs a shape, an order, and a descr that is one number type; save it with such a dtype, as float32")
	}
	if a.descr = "<" + descr[2]; a.elementSize() == 1 {
		a.descr = "|" + descr[2]
	}
	size, err := a.setShape(shape[1])
	if err != nil {
		return a, nil, err
	} else if size != len(data) {
		return a, nil, fmt.Errorf("the .npy shape needs %d bytes of data, but the file has %d", size, len(data))
	}
	if number := a.elementSize(); descr[1] == ">" {
		if descr[2][0] == 'c' { // a complex number is two
			number = max(number/2, 1)
		}
		for one := range slices.Chunk(data, number) {
			slices.Reverse(one)
		}
	}
	if order[1] == "True" {
		data = a.fromFortran(data)
	}
	return a, data, nil
}

// fromFortran reorders elements whose first index changes fastest, so that the last does.
func (a *array) fromFortran(data []byte) []byte {
	size, out := a.elementSize(), make([]byte, len(data))
	shape := slices.DeleteFunc(slices.Clone(a.shape), func(n int) bool { return n == 1 })
	for from := 0; from < len(data); from += size {
		to, rest := 0, from/size
		for _, n := range shape {
			to, rest = to*n+rest%n, rest/n
		}
		copy(out[to*size:], data[from:][:size])
	}
	return out
}

func (a *array) header() []byte {
	var shape string
	for _, n := range a.shape {
		shape += fmt.Sprint(n, ",")
	}
	text := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%s), }", a.descr, shape)
	text += strings.Repeat(" ", -(len(text)+11)&63) + "\n"
	return append(le.AppendUint16([]byte(npyMagic+"\x01\x00"), uint16(len(text))), text...)
}
