package textfile

import (
	"strings"
	"testing"
)

// The bytes are those that the Unicode standard and ISO 8859-1 give for "é", "™" and "😀".
func TestEncodings(t *testing.T) {
	comment := strings.Repeat("#", 10_000)
	for name, c := range map[string]struct{ data, want string }{
		"empty":                    {"", ""},
		"UTF-8":                    {"a\xc3\xa9\xe2\x84\xa2\n", "aé™\n"},
		"UTF-8 with a mark":        {"\xef\xbb\xbfa\xc3\xa9", "aé"},
		"UTF-8, late":              {comment + "\xc3\xa9", comment + "é"},
		"UTF-16, little end":       {"\xff\xfea\x00\xe9\x00\x22\x21\x3d\xd8\x00\xde\r\x00\n\x00", "aé™😀\n"},
		"UTF-16, big end":          {"\xfe\xff\x00a\x00\xe9\x21\x22\xd8\x3d\xde\x00", "aé™😀"},
		"UTF-16, no mark":          {"a\x00\xe9\x00\r\x00\n\x00", "aé\n"},
		"UTF-16, big end, no mark": {"\x00a\x00\xe9", "aé"},
		"Latin-1":                  {"\xe9t\xe9\xa0=\xa0\xfc\xdf\n", "été = üß\n"},
		"Latin-1, last":            {comment + "\xe9", comment + "é"},
		"line ends":                {"a\r\nb\rc\n\x1a", "a\nb\nc\n"},
	} {
		if got, err := Decode("a.toml", []byte(c.data)); err != nil || string(got) != c.want {
			t.Errorf("%s: got %.80q, %v", name, got, err)
		}
	}
}

func TestOtherEncodingsAreNamed(t *testing.T) {
	for data, cause := range map[string]string{"a\x00\x22\x21": "UTF-16 with no byte order mark", "\x00a\x21\x22": "UTF-16 with no byte order mark", "\xff\xfe\x00\x00a\x00\x00\x00": "UTF-32"} {
		if _, err := Decode("a.toml", []byte(data)); err == nil || !strings.HasPrefix(err.Error(), "a.toml") || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v", data, err)
		}
	}
}
