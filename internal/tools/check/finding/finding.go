// Package finding holds what check has found, and writes it as text, JSON or SARIF.
package finding

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// Kind is a kind of bug.
type Kind string

// The kinds.
const (
	OutOfBounds   Kind = "out-of-bounds"
	UseAfterFree  Kind = "use-after-free"
	Uninitialized Kind = "uninitialized"
	Leak          Kind = "leak"
	Race          Kind = "race"
	Barrier       Kind = "barrier"
	MissingWait   Kind = "missing-wait"
	Hazard        Kind = "hazard"
	IgnoredAtomic Kind = "ignored-atomic"
	APIError      Kind = "api-error"
	Deadlock      Kind = "deadlock"
	NaN           Kind = "nan"
	Fault         Kind = "fault"
	Unchecked     Kind = "unchecked"
)

// Tools lists the kinds that can be turned off, with causes before what they may lead to.
var Tools = []Kind{OutOfBounds, UseAfterFree, MissingWait, Hazard, Barrier, Race, Uninitialized, IgnoredAtomic, APIError, Leak}

// Choices adds those that are looked for only on request.
var Choices = append(slices.Clip(Tools), NaN)

// Kinds lists them all, in the order of a report.
var Kinds = append(slices.Clip(Choices), Deadlock, Fault, Unchecked)

// Place is code that has a part in a finding.
type Place struct {
	Role   string             // such as "allocated"; empty for a finding's first
	Frames []codeobject.Frame // innermost first; empty without debug information
	Code   string             // where it is in the binary
	// Binary is the path of the host's executable or library, if the place is in one.
	Binary string
	// Backtrace is where the host's calls are in their binaries, innermost first.
	Backtrace []string
	// Instruction is empty for the host's code.
	Instruction string
	// Group and Thread are nil unless known. If Wave is set, any thread of Thread's wave is meant.
	Group, Thread *[3]uint32
	Wave          bool
}

// Passed is the role of a place that is no code, but the argument through which a launch has got a buffer. Its Code names that.
const Passed = "passed"

// Line is the place's file and line in the user's own code, or zero.
func (p *Place) Line() codeobject.Frame {
	if i := slices.IndexFunc(p.Frames, func(f codeobject.Frame) bool { return !report.OfLibrary(f.File) }); i >= 0 && p.Backtrace != nil {
		return p.Frames[i]
	}
	f, _ := report.Own(p.Frames)
	return f
}

// ownFrames leaves out those within the toolchain's headers.
func (p *Place) ownFrames() []codeobject.Frame {
	return p.Frames[max(slices.Index(p.Frames, p.Line()), 0):]
}

// String is the line or, without debug information, the code.
func (p *Place) String() string {
	if f := p.Line(); f.Line != 0 {
		return fmt.Sprintf("%s:%d", report.ShortPath(f.File), f.Line)
	}
	return p.Code
}

// Buffer is where in memory a finding is.
type Buffer struct {
	Space   string `json:"space"` // global, lds or scratch
	Address uint64 `json:"address"`
	Size    uint64 `json:"size"`
	Offset  int64  `json:"offset"`
}

// Finding is a bug at one place, as it was first seen.
type Finding struct {
	Kind    Kind
	Kernel  string
	Message string
	At      Place
	// Other is the second instruction of a race, barrier, missing wait or hazard. It is part of what the place is.
	Other   *Place
	Related []Place
	// Launches is the host's calls that launched the kernels of At and Other.
	Launches []Place
	Buffer   *Buffer
	Advice   string
	// Tools is those that an Unchecked finding is about.
	Tools []Kind
	// Program is the path of the process's executable, or of the recording.
	Program string
	// Target is that of the code, for a finding in a file that has not run.
	Target string
	// Count is how often it happened, in units such as "access".
	Count atomic.Uint64
	Unit  string
}

func (f *Finding) places() []Place {
	all := []Place{f.At}
	if f.Other != nil {
		all = append(all, *f.Other)
	}
	return slices.Concat(all, f.Related, f.Launches)
}

// key is the same for findings at the same place, whichever of two instructions came first.
func (f *Finding) key() string {
	var parts []string
	for _, p := range []*Place{&f.At, f.Other} {
		if p == nil {
			continue
		}
		part := p.String()
		for _, frame := range p.ownFrames() {
			part += fmt.Sprintf(" %s:%d", frame.File, frame.Line)
		}
		parts = append(parts, part)
	}
	if slices.Sort(parts); f.Kind == Unchecked && f.Other == nil || f.Kind == APIError || f.Kind == Fault && f.Kernel == "" {
		parts = append(parts, f.Message)
	}
	if f.Target != "" {
		parts = append(parts, f.Program, f.Target)
	}
	return fmt.Sprint(f.Kind, "\n", f.Kernel, "\n", strings.Join(parts, "\n"))
}

// Set collects findings. Its zero value is empty, and any goroutine may use it.
type Set struct {
	mu    sync.Mutex
	byKey map[string]*Finding
	// suppressed holds the keys of the places where a user's rule has left out an access.
	suppressed map[string]bool
}

// Add gives the set's finding for f's place, which is f if that is new.
func (s *Set) Add(f *Finding) *Finding {
	key := f.key()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byKey == nil {
		s.byKey = map[string]*Finding{}
	}
	if s.byKey[key] == nil {
		s.byKey[key] = f
	}
	return s.byKey[key]
}

// Clear empties the set.
func (s *Set) Clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byKey, s.suppressed = nil, nil
}

// Suppress says whether a rule that Picks an access leaves it out. The access alone would make the finding f.
func (s *Set) Suppress(rule *Rule, f *Finding) bool {
	if !rule.matches(f) {
		return false
	}
	if !rule.builtIn {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.suppressed == nil {
			s.suppressed = map[string]bool{}
		}
		s.suppressed[f.key()] = true
	}
	return true
}

// Scope is what a run has checked.
type Scope struct {
	// These count launches: those that were checked, and those that the user left out.
	KernelsChecked, KernelsLeftOut uint64
	Tools                          []Kind
	// Static says that nothing has run. KernelsChecked then counts kernels, and CodeBytes their instructions.
	Static    bool
	CodeBytes uint64
	// Note, if not empty, is a limit that holds for the whole run.
	Note string
}

// Report is the result of a run.
type Report struct {
	Scope
	Findings   []*Finding
	Suppressed int
	// Sources is the files whose lines are quoted.
	Sources report.Sources
}

// Report sorts the findings, and leaves out those that a rule suppresses.
func (s *Set) Report(scope Scope, rules []Rule) *Report {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := &Report{Scope: scope, Suppressed: len(s.suppressed)}
	for key, f := range s.byKey {
		if !slices.ContainsFunc(rules, func(rule Rule) bool { return !rule.picksAccesses() && rule.matches(f) }) {
			r.Findings = append(r.Findings, f)
		} else if !s.suppressed[key] {
			r.Suppressed++
		}
	}
	slices.SortFunc(r.Findings, func(a, b *Finding) int {
		x, y := a.At.Line(), b.At.Line()
		return cmp.Or(slices.Index(Kinds, a.Kind)-slices.Index(Kinds, b.Kind), cmp.Compare(x.File, y.File), x.Line-y.Line, cmp.Compare(a.key(), b.key()))
	})
	return r
}
