package finding

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/softwave-gpu/softwave/internal/binary/textfile"
)

// Rule suppresses the findings that agree with all the keys that it has.
// Files of rules are kept by users: a key never changes its meaning.
type Rule struct {
	Kind   Kind   `toml:"kind"`
	Kernel string `toml:"kernel"`
	File   string `toml:"file"`
	Line   int    `toml:"line"`
	Reason string `toml:"reason"`

	// These keys describe an Access. A rule that has one is applied to each access, and not to the finding for its place.
	Space           string `toml:"space"`
	Access          string `toml:"access"`
	AddressMultiple int64  `toml:"address_multiple"`

	kernel  *regexp.Regexp
	builtIn bool
}

// Access is one wave's or one copy's access that is out of bounds, or to a freed buffer.
type Access struct {
	Space string // global, lds or scratch
	Write bool
	// Address is the one that all active lanes give, before the instruction's offset is added. It is zero if they differ.
	Address int64
}

const (
	rulesVersion = 1
	maxRulesMiB  = 16
)

//go:embed builtin.toml
var builtInRules []byte

// BuiltInRules gives the suppressions that are always in force.
func BuiltInRules() []Rule {
	rules, err := parseRules("builtin.toml", builtInRules)
	if err != nil {
		panic(err) // the file is part of softwave
	}
	for i := range rules {
		rules[i].builtIn = true
	}
	return rules
}

// ReadRules reads a suppression file.
func ReadRules(name string) ([]Rule, error) {
	text, err := textfile.Read(name, maxRulesMiB)
	if err != nil {
		return nil, fmt.Errorf("cannot read the suppressions: %w", err)
	}
	return parseRules(name, text)
}

func parseRules(name string, text []byte) ([]Rule, error) {
	text, err := textfile.Decode(name, text)
	if err != nil {
		return nil, err
	}
	var file struct {
		Version  int    `toml:"version"`
		Suppress []Rule `toml:"suppress"`
	}
	err = toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(&file)
	if file.Version > rulesVersion {
		return nil, fmt.Errorf("%s is of version %d, and this softwave reads up to %d; use a newer one", name, file.Version, rulesVersion)
	}
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := unknown.Errors[0].Position()
		key := strings.Join(unknown.Errors[0].Key(), ".")
		return nil, fmt.Errorf("%s:%d: there is no key %q; a [[suppress]] table has kind, kernel, file, line, space, access, address_multiple and reason", name, line, key)
	}
	if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := bad.Position()
		if strings.Contains(bad.Error(), "cannot decode") {
			return nil, fmt.Errorf(`%s:%d: that is the wrong type; line, address_multiple and version take a number, and the other keys of a [[suppress]] table take "text"`, name, line)
		}
		return nil, fmt.Errorf("%s:%d: %w; the file must be TOML, with a [[suppress]] table for each rule", name, line, err)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	for i := range file.Suppress {
		if err := file.Suppress[i].prepare(); err != nil {
			return nil, fmt.Errorf("%s: rule %d: %w", name, i+1, err)
		}
	}
	return file.Suppress, nil
}

func (r *Rule) prepare() (err error) {
	r.Kind = Kind(strings.ToLower(strings.TrimSpace(string(r.Kind))))
	r.Space, r.Access = strings.ToLower(strings.TrimSpace(r.Space)), strings.ToLower(strings.TrimSpace(r.Access))
	_, badFile := path.Match(r.File, "")
	switch {
	case r.Kind != "" && !slices.Contains(Kinds, r.Kind):
		return fmt.Errorf("there is no kind %q; give one of %v", r.Kind, Kinds)
	case r.Kind == "" && r.Kernel == "" && r.File == "":
		return errors.New("it would suppress everything; give a kind, a kernel or a file")
	case r.Line < 0 || r.Line > 0 && r.File == "":
		return errors.New("a line must be above zero, and needs a file")
	case r.picksAccesses() && r.Kind != OutOfBounds && r.Kind != UseAfterFree:
		return fmt.Errorf("space, access and address_multiple need the kind %q or %q", OutOfBounds, UseAfterFree)
	case !slices.Contains([]string{"", "global", "lds", "scratch"}, r.Space):
		return fmt.Errorf("there is no space %q; give global, lds or scratch", r.Space)
	case !slices.Contains([]string{"", "read", "write"}, r.Access):
		return fmt.Errorf("there is no access %q; give read or write", r.Access)
	case r.AddressMultiple < 0:
		return errors.New("address_multiple must be above zero")
	case badFile != nil:
		return fmt.Errorf("file %q: %w; put \\ before a [ that is part of the name", r.File, badFile)
	}
	if r.kernel, err = regexp.Compile(r.Kernel); err != nil {
		return fmt.Errorf("kernel: %w; put \\ before a ( or * that is part of the name", err)
	}
	return nil
}

func (r *Rule) picksAccesses() bool { return r.Space != "" || r.Access != "" || r.AddressMultiple != 0 }

// Picks says whether the rule has keys that describe an access, and a agrees with them. Set.Suppress tries its other keys.
func (r *Rule) Picks(a Access) bool {
	return r.picksAccesses() && (r.Space == "" || r.Space == a.Space) && (r.Access == "" || (r.Access == "write") == a.Write) &&
		(r.AddressMultiple == 0 || a.Address > 0 && a.Address%r.AddressMultiple == 0)
}

// matches says whether a finding agrees with the rule's kind, kernel, file and line.
func (r *Rule) matches(f *Finding) bool {
	if r.Kind != "" && r.Kind != f.Kind || r.Kernel != f.Kernel && !r.kernel.MatchString(f.Kernel) {
		return false
	}
	for _, p := range []*Place{&f.At, f.Other} {
		if p == nil {
			continue
		}
		if binary, _, _ := strings.Cut(p.Code, "+0x"); r.Line == 0 && p.Instruction == "" && r.names(binary) {
			return true
		}
		if f.Target != "" && r.Line == 0 && r.names(f.Program) {
			return true
		}
		for _, frame := range p.Frames {
			if r.names(frame.File) && (r.Line == 0 || r.Line == frame.Line) {
				return true
			}
		}
	}
	return r.File == ""
}

// names says whether the rule's pattern matches the end of a path, from a slash on.
func (r *Rule) names(file string) bool {
	for more := true; more; _, file, more = strings.Cut(file, "/") {
		if ok, _ := path.Match(path.Clean(r.File), file); ok {
			return true
		}
	}
	return false
}
