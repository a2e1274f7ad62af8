// Package textfile reads the files that users type.
package textfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf16"
)

// Read gives a whole file, unless it has more than so many MiB.
func Read(path string, mostMiB int) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	text, err := io.ReadAll(io.LimitReader(f, int64(mostMiB)<<20+1))
	if len(text) > mostMiB<<20 {
		return nil, fmt.Errorf("%s is too large, with more than %d MiB; check that it is the right file", path, mostMiB)
	}
	return text, err
}

// Plain undoes what editors do to a text: byte order marks, UTF-16, a
// Windows code page, and other line ends.
func Plain(text []byte) []byte {
	var order binary.ByteOrder
	switch {
	case len(text) < 2:
	case text[0] == 0xff && text[1] == 0xfe, text[0] != 0 && text[1] == 0:
		order = binary.LittleEndian
	case text[0] == 0xfe && text[1] == 0xff, text[0] == 0 && text[1] != 0:
		order = binary.BigEndian
	}
	if order != nil {
		units := make([]uint16, len(text)/2)
		for i := range units {
			units[i] = order.Uint16(text[2*i:])
		}
		text = []byte(string(utf16.Decode(units)))
	}
	if !bytes.Equal(bytes.ToValidUTF8(text, nil), text) {
		latin1 := make([]rune, len(text))
		for i, b := range text {
			latin1[i] = rune(b)
		}
		text = []byte(string(latin1))
	}
	s := strings.TrimSuffix(strings.TrimPrefix(string(text), "\ufeff"), "\x1a")
	return []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ").Replace(s))
}
