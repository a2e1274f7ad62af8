package report

import (
	"strings"
	"unicode"
)

// Printable keeps text from a program or a file from steering a terminal. Lines and tabs stay.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return '?'
		}
		return r
	}, text)
}

var flatten = strings.NewReplacer("\n", " ", "\t", " ")

// OneLine is Printable for a name, or anything else that must not break a line or a column.
func OneLine(text string) string { return flatten.Replace(Printable(text)) }
