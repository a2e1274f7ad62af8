package report

import "testing"

func TestControlCharacters(t *testing.T) {
	const text = "a\x1b[2J\r\u009b\tb\né"
	if got := Printable(text); got != "a?[2J??\tb\né" {
		t.Errorf("Printable gave %q", got)
	}
	if got := OneLine(text); got != "a?[2J?? b é" {
		t.Errorf("OneLine gave %q", got)
	}
}
