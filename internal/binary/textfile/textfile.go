// Package textfile reads the files that users type.
package textfile

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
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

// plain undoes what else editors do to a text: other line ends, and spaces that do not break.
var plain = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ")

// Decode turns a file's bytes into UTF-8 with Unix line ends. A byte order mark says that the file is UTF-16 or UTF-8.
// Without one it is UTF-8, in which any other byte stands for its Latin-1 character.
// UTF-16 with no mark is then Latin-1 with a zero beside each byte, unless it has other characters. Errors begin with the path.
func Decode(path string, data []byte) ([]byte, error) {
	notUTF8 := runes.Predicate(func(r rune) bool { return r == utf8.RuneError })
	text, _, err := transform.Bytes(unicode.BOMOverride(runes.If(notUTF8, charmap.ISO8859_1.NewDecoder(), nil)), data)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w; save it as UTF-8", path, err)
	case bytes.IndexByte(text, 0) >= 0 && 2*bytes.Count(data, []byte{0}) != len(data):
		return nil, fmt.Errorf("%s has zero bytes, so it is not text, or is UTF-32, or UTF-16 with no byte order mark; save it as UTF-8", path)
	}
	const dosEnd = "\x1a"
	return []byte(plain.Replace(strings.TrimSuffix(strings.ReplaceAll(string(text), "\x00", ""), dosEnd))), nil
}
