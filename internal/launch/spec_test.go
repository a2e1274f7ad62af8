package launch

import (
	"encoding/hex"
	"slices"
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
