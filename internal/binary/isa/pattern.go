package isa

import (
	"path"
	"strings"
)

// patterns is a list of mnemonics, which spaces separate. Each may have the wildcards of path.Match.
type patterns string

func (p patterns) match(name string) bool {
	for pattern := range strings.FieldsSeq(string(p)) {
		if ok, _ := path.Match(pattern, name); ok {
			return true
		}
	}
	return false
}

// rules is the table of one fact: each row gives a value, and the mnemonics that have it.
type rules[T any] []struct {
	value T
	names patterns
}

// of gives the value of the first row that matches a mnemonic, or zero if none does.
func (r rules[T]) of(name string) (value T) {
	for _, row := range r {
		if row.names.match(name) {
			return row.value
		}
	}
	return value
}
