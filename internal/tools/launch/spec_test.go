package launch

import (
	"archive/zip"
	"bytes"
	"encoding/hex"
	"slices"
	"strings"
	"testing"
)

func TestScalars(t *testing.T) {
	for text, want := range map[string]string{
		"i8:-2": "fe", "u16:0x1234": "3412", "f16:-1.5": "00be", "f16:6e-8": "0100", "f16:1e9": "007c",
		"f32:0.1": "cdcccc3d", "f64:2": "0000000000000040", "bytes:01ff": "01ff",
		"i8:128": "", "u32:-1": "", "f32:x": "", "i32:1,out=f": "", "zeros:f32[99999999,99999]": "",
	} {
		s, err := ParseSpec(text)
		if (err != nil) != (want == "") || err == nil && hex.EncodeToString(s.Value) != want {
			t.Errorf("%s gives %+v, %v; want %q", text, s, err, want)
		}
	}
}

// numpyFile is laid out as the description of the format has it, for a 2 by 1 array of int16.
const numpyFile = "\x93NUMPY\x01\x00\x3c\x00{'descr': '<i2', 'fortran_order': False, 'shape': (2, 1), }\n\x01\x00\x02\x00"

func FuzzNPY(f *testing.F) {
	if a, data, err := readNPY([]byte(numpyFile)); err != nil || !slices.Equal(a.shape, []int{2, 1}) || string(data) != "\x01\x00\x02\x00" {
		f.Fatalf("read %+v, %x, %v", a, data, err)
	}
	f.Add([]byte(numpyFile))
	f.Fuzz(func(t *testing.T, file []byte) {
		a, data, err := readNPY(file)
		if err != nil || len(a.shape) > 64 {
			return
		}
		if b, again, err := readNPY(append(a.header(), data...)); err != nil || !slices.Equal(a.shape, b.shape) || !slices.Equal(data, again) {
			t.Errorf("%+v is read back as %+v, %v", a, b, err)
		}
	})
}

func npy(descr, order, shape, data string) []byte {
	header := "{'descr': '" + descr + "', 'fortran_order': " + order + ", 'shape': (" + shape + "), }\n"
	return []byte("\x93NUMPY\x01\x00" + string(rune(len(header))) + "\x00" + header + data)
}

// The data is as NumPy saves each array, and what it must give is that of numpy.ascontiguousarray(a, "<...").
func TestArraysAreAsNumPyShowsThem(t *testing.T) {
	for _, c := range []struct {
		name        string
		file        []byte
		descr, want string
	}{
		{"a.npy", npy("|u1", "True", "2, 3", "adbecf"), "|u1", "abcdef"},
		{"a.npy", npy("|u1", "True", "2, 3, 2", "agciekbhdjfl"), "|u1", "abcdefghijkl"},
		{"a.npy", npy(">i4", "False", "2,", "dcbahgfe"), "<i4", "abcdefgh"},
		{"a.npy", npy(">f2", "True", "2, 2", "bafedchg"), "<f2", "abcdefgh"},
		{"a.npy", npy(">c8", "False", "", "dcbahgfe"), "<c8", "abcdefgh"},
		{"a.npy", npy("<f4", "True", "0, 3", ""), "<f4", ""},
		{"A.NPY", npy("<u2", "False", "1,", "ab"), "<u2", "ab"},
		{"a.bin", npy("<u2", "False", "1,", "ab"), "<u2", "ab"},
		{"a.bin", []byte("PK\x03\x04"), "|u1", "PK\x03\x04"},
	} {
		if a, data, err := readArray(c.name, c.file); err != nil || a.descr != c.descr || string(data) != c.want {
			t.Errorf("%s %q gives %+v, %q, %v; want %s, %q", c.name, c.file, a, data, err, c.descr, c.want)
		}
	}
}

func TestArchivesAreNotRawBytes(t *testing.T) {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	if _, err := w.Create("arr_0.npy"); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	for name, file := range map[string][]byte{"a.npz": archive.Bytes(), "a.dat": archive.Bytes(), "a.npy": archive.Bytes(), "cut.NPZ": archive.Bytes()[:9]} {
		if _, _, err := readArray(name, file); err == nil || !strings.Contains(err.Error(), ".npz") {
			t.Errorf("%s gives %v", name, err)
		}
	}
}
