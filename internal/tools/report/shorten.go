package report

import (
	"regexp"
	"strings"
)

// longestLine is what Shorten leaves alone.
const longestLine = 160

// versionSpace is a namespace that only tells builds of a library apart.
var versionSpace = regexp.MustCompile(`\b[A-Z]+_\d+\w*_NS::|\(anonymous namespace\)::`)

// Shorten cuts the longest lists of template arguments and of parameters from the C++ names in a line, until it is short.
func Shorten(line string) string {
	if len(line) <= longestLine {
		return line
	}
	for line = versionSpace.ReplaceAllString(line, ""); len(line) > longestLine; {
		from, to := longestList(line)
		if to-from <= len("...") {
			break
		}
		line = line[:from] + "..." + line[to:]
	}
	return line
}

// longestList gives the bounds of what the longest pair of brackets holds.
func longestList(line string) (from, to int) {
	var open []int
	for i := range len(line) {
		switch {
		case (line[i] == '<' || line[i] == '(') && !strings.HasSuffix(strings.TrimRight(line[:i], "<"), "operator"):
			open = append(open, i)
		case len(open) > 0 && strings.Contains("<> ()", string([]byte{line[open[len(open)-1]], line[i]})):
			start := open[len(open)-1] + 1
			if open = open[:len(open)-1]; i-start > to-from {
				from, to = start, i
			}
		}
	}
	return from, to
}
