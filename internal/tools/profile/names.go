package profile

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/softwave-gpu/softwave/internal/tools/profile/count"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// This file gives kernels short names. `void lib::detail::for_each<solve()::{lambda(int)#2}>(int, ...)` becomes
// `lib::for_each<lambda at solver.hip:42>`. Kernels that then have one name are told apart as in `matmul [bf16, 512 threads]`.

const (
	// shortArguments is the most bytes of template arguments that are kept whole.
	shortArguments = 24
	// shortWord bounds each other part of a name.
	shortWord = 48
)

var (
	// quietSpace is a namespace that says nothing to a user.
	quietSpace = regexp.MustCompile(`\(anonymous namespace\)::|\b(detail|impl|internal|[A-Z]+_\d+\w*_NS)::`)
	// lambdaName gives a lambda's number in its function.
	lambdaName = regexp.MustCompile(`::\{lambda\(.*?\)#(\d+)\}`)
	lastWord   = regexp.MustCompile(`\w*$`)
	word       = regexp.MustCompile(`#?\w+`)
)

// splitName takes a demangled name apart. It leaves out the result, the parameters, and the arguments of any enclosing template.
func splitName(name string) (scopes []string, arguments string) {
	var plain strings.Builder
	depth, opened := 0, 0
	for i := 0; i < len(name) && (depth > 0 || name[i] != '('); i++ {
		switch c := name[i]; {
		case c == '<' || c == '(' || c == '{':
			if depth++; depth == 1 {
				opened = i + 1
			}
		case depth > 0 && (c == '>' || c == ')' || c == '}'):
			if depth--; depth == 0 {
				arguments = strings.TrimSpace(name[opened:i])
			}
		case depth == 0:
			plain.WriteByte(c)
			arguments = ""
		}
	}
	text := plain.String()
	if strings.HasSuffix(name, ")") { // a function's, which may begin with its result
		text = text[strings.LastIndexByte(text, ' ')+1:]
	}
	return strings.Split(text, "::"), arguments
}

// baseName is a kernel's short name, unless another has the same.
func (k *Kernel) baseName() string {
	scopes, arguments := splitName(quietSpace.ReplaceAllString(k.Name, ""))
	if len(scopes) > 2 {
		scopes = []string{scopes[0], scopes[len(scopes)-1]}
	}
	name := cut(strings.Join(scopes, "::"), shortWord)
	lambda, at := lambdaName.FindStringSubmatchIndex(arguments), k.lambdaLine()
	switch {
	case name == "":
		return cut(k.Name, shortWord)
	case arguments == "":
		return name
	case at.Line != 0 && (lambda != nil || strings.Contains(arguments, "::$_")):
		arguments = "lambda at " + at.brief()
	case lambda != nil:
		arguments = fmt.Sprintf("lambda %s in %s", arguments[lambda[2]:lambda[3]], cut(lastFunction(arguments[:lambda[0]]), shortWord))
	case len(arguments) > shortArguments:
		arguments = "..."
	}
	return name + "<" + report.OneLine(arguments) + ">"
}

// lastFunction names the function with which some text ends, without its template arguments and parameters.
func lastFunction(text string) string {
	text = strings.TrimSuffix(text, " const")
	for depth := 0; text != ""; text = text[:len(text)-1] {
		switch c := text[len(text)-1]; {
		case c == ')' || c == '>':
			depth++
		case c == '(' || c == '<':
			depth--
		case depth <= 0:
			return lastWord.FindString(text)
		}
	}
	return ""
}

// lambdaLine is the first line that has code, in the outermost of the user's lambdas.
func (k *Kernel) lambdaLine() (first Place) {
	for _, in := range k.Instructions {
		for _, f := range slices.Backward(in.Frames) {
			if strings.Contains(f.Function, "operator()") && !report.OfLibrary(f.File) {
				if first.Line == 0 || f.File == first.File && f.Line < first.Line {
					first = Place{File: f.File, Line: f.Line}
				}
				break
			}
		}
	}
	return first
}

func (p Place) brief() string {
	return fmt.Sprintf("%s:%d", cut(filepath.Base(p.File), shortWord), p.Line)
}

// cut keeps some text to one line of so many characters.
func cut(text string, most int) string {
	runes := []rune(report.OneLine(text))
	if len(runes) > most {
		return string(runes[:most-3]) + "..."
	}
	return string(runes)
}

// trait says, of each of some kernels of one name, something that may tell it from the others.
type trait func(namesakes []*Kernel) func(*Kernel) string

// own makes a trait that does not depend on the others.
func own(f func(*Kernel) string) trait { return func([]*Kernel) func(*Kernel) string { return f } }

// traits are tried in this order. The last always succeeds.
var traits = []trait{
	differentWord, differentWord, own(factorsOf),
	own(func(k *Kernel) string { return report.Count(k.Largest.Threads(), "thread") }),
	own(func(k *Kernel) string {
		if at := k.launchedAt(); at.Line != 0 {
			return "from " + at.brief()
		}
		return ""
	}),
	own(func(k *Kernel) string { return report.Count(k.Largest.Groups(), "group") }),
	own(func(k *Kernel) string { return fmt.Sprintf("%d B of LDS", k.Largest.LDS) }),
	func(namesakes []*Kernel) func(*Kernel) string {
		return func(k *Kernel) string { return fmt.Sprint("variant ", slices.Index(namesakes, k)+1) }
	},
}

// differentWord is the first word of a full name that the others do not all have in that place.
func differentWord(namesakes []*Kernel) func(*Kernel) string {
	common := word.FindAllString(namesakes[0].Name, -1)
	for _, k := range namesakes[1:] {
		words, i := word.FindAllString(k.Name, len(common)), 0
		for i < len(words) && words[i] == common[i] {
			i++
		}
		common = common[:i]
	}
	return func(k *Kernel) string {
		return cut(strings.Join(word.FindAllString(k.Name, len(common)+1)[len(common):], ""), shortWord)
	}
}

// factorsOf is the type that the kernel's busiest matrix instruction multiplies.
func factorsOf(k *Kernel) (factors string) {
	var most uint64
	for _, in := range k.Instructions {
		if n := in.Counters[count.Matrix]; n > most {
			factors, most = in.Factors, n
		}
	}
	return factors
}

// nameBriefly sets the Short of kernels, which are in the order of their first dispatches.
func nameBriefly(kernels []*Kernel) {
	for name, namesakes := range groupBy(kernels, (*Kernel).baseName) {
		tellApart(name, namesakes, nil, traits)
	}
}

func tellApart(name string, namesakes []*Kernel, said []string, untried []trait) {
	if len(namesakes) == 1 {
		if namesakes[0].Short = name; len(said) > 0 {
			namesakes[0].Short += " [" + strings.Join(said, ", ") + "]"
		}
		return
	}
	groups := groupBy(namesakes, untried[0](namesakes))
	for value, group := range groups {
		if len(groups) > 1 && value != "" {
			tellApart(name, group, append(slices.Clip(said), value), untried[1:])
		} else {
			tellApart(name, group, said, untried[1:])
		}
	}
}

func groupBy(kernels []*Kernel, key func(*Kernel) string) map[string][]*Kernel {
	groups := map[string][]*Kernel{}
	for _, k := range kernels {
		value := key(k)
		groups[value] = append(groups[value], k)
	}
	return groups
}
