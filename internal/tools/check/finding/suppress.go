package finding

import (
	"bytes"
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

	kernel *regexp.Regexp
}

const (
	rulesVersion = 1
	maxRulesMiB  = 16
)

// ReadRules reads a suppression file.
func ReadRules(name string) ([]Rule, error) {
	text, err := textfile.Read(name, maxRulesMiB)
	if err != nil {
		return nil, fmt.Errorf("cannot read the suppressions: %w", err)
	}
	var file struct {
		Version  int    `toml:"version"`
		Suppress []Rule `toml:"suppress"`
	}
	err = toml.NewDecoder(bytes.NewReader(textfile.Plain(text))).DisallowUnknownFields().Decode(&file)
	if file.Version > rulesVersion {
		return nil, fmt.Errorf("%s is of version %d, and this softwave reads up to %d; use a newer one", name, file.Version, rulesVersion)
	}
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := unknown.Errors[0].Position()
		key := strings.Join(unknown.Errors[0].Key(), ".")
		return nil, fmt.Errorf("%s:%d: there is no key %q; a [[suppress]] table has kind, kernel, file, line and reason", name, line, key)
	}
	if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := bad.Position()
		if strings.Contains(bad.Error(), "cannot decode") {
			return nil, fmt.Errorf(`%s:%d: that is the wrong type; line and version take a number, and the other keys of a [[suppress]] table take "text"`, name, line)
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
	_, badFile := path.Match(r.File, "")
	switch {
	case r.Kind != "" && !slices.Contains(Kinds, r.Kind):
		return fmt.Errorf("there is no kind %q; give one of %v", r.Kind, Kinds)
	case r.Kind == "" && r.Kernel == "" && r.File == "":
		return errors.New("it would suppress everything; give a kind, a kernel or a file")
	case r.Line < 0 || r.Line > 0 && r.File == "":
		return errors.New("a line must be above zero, and needs a file")
	case badFile != nil:
		return fmt.Errorf("file %q: %w; put \\ before a [ that is part of the name", r.File, badFile)
	}
	if r.kernel, err = regexp.Compile(r.Kernel); err != nil {
		return fmt.Errorf("kernel: %w; put \\ before a ( or * that is part of the name", err)
	}
	return nil
}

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
