package finding

import (
	"cmp"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

type object = map[string]any

var descriptions = map[Kind]string{
	OutOfBounds:   "An access outside a buffer, LDS or scratch",
	UseAfterFree:  "A use of a buffer that has been freed",
	Uninitialized: "A branch, an address or a result that depends on a value that was never set",
	Leak:          "A buffer that is never freed",
	Race:          "Two accesses to one place, one of them a write, with no order between them",
	Barrier:       "Waves of a group that meet at different barriers",
	MissingWait:   "A use of a register or of LDS before the wait that covers its load",
	Hazard:        "An instruction that follows another more closely than the hardware allows",
	IgnoredAtomic: "An atomic that the target ignores or downgrades in its kind of memory",
	APIError:      "A launch, a copy or an allocation that failed",
	Deadlock:      "A kernel that can never end",
	NaN:           "A NaN or an infinity that is made from finite values, and reaches memory",
	Fault:         "A kernel or a copy that stopped with a GPU fault or a failed assert",
	Unchecked:     "Something that a requested tool could not check",
}

// sarifText keeps brackets from being read as a link.
func sarifText(text string) object {
	return object{"text": strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`).Replace(text)}
}

// repository is the folder that a report's paths count from.
type repository string

// findRepository gives the nearest folder, from the current one up, that has a .git. If none has, it gives the current one.
func findRepository() repository {
	here, _ := os.Getwd()
	here = realPath(here)
	for dir := here; ; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return repository(dir)
		}
		if dir == filepath.Dir(dir) {
			return repository(here)
		}
	}
}

// realPath is absolute, and has no links if the file exists.
func realPath(path string) string {
	path, _ = filepath.Abs(path) // that fails only without a current folder
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

// artifact names a file, and says whether it is in the repository.
func (r repository) artifact(path string) (location object, inside bool) {
	path = realPath(path)
	if relative, err := filepath.Rel(string(r), path); err == nil && filepath.IsLocal(relative) {
		return object{"uri": (&url.URL{Path: relative}).String(), "uriBaseId": "%SRCROOT%"}, true
	}
	return object{"uri": (&url.URL{Scheme: "file", Path: path}).String()}, false
}

// locate gives a location for the first of some places. GitHub refuses one that names no file, and shows
// only those in the repository. So it is the first of these that is there, or else the first of all:
// the places' source lines, their binaries, and the program.
func (r repository) locate(places []Place, program string, sources report.Sources) object {
	var candidates []codeobject.Frame
	for _, p := range places {
		candidates = append(candidates, p.ownFrames()...)
	}
	for _, p := range places {
		if p.Binary != "" {
			candidates = append(candidates, codeobject.Frame{File: p.Binary})
		}
	}
	candidates = append(candidates, codeobject.Frame{File: program})
	f := candidates[max(0, slices.IndexFunc(candidates, func(f codeobject.Frame) bool {
		_, inside := r.artifact(f.File)
		return inside
	}))]
	artifact, _ := r.artifact(f.File)
	region := object{"startLine": max(f.Line, 1)}
	if text := sources.Line(f); text != "" {
		region["snippet"] = object{"text": text}
	}
	location := object{"physicalLocation": object{"artifactLocation": artifact, "region": region}, "logicalLocations": []object{{"name": places[0].Code}}}
	if places[0].Role != "" {
		location["message"] = sarifText(places[0].Role)
	}
	return location
}

// writeSARIF writes version 2.1.0.
func (r *Report) writeSARIF(w io.Writer) error {
	var rules []object
	for _, k := range Kinds {
		rules = append(rules, object{"id": k, "shortDescription": sarifText(descriptions[k])})
	}
	results, root := []object{}, findRepository()
	for _, f := range r.Findings {
		related := []object{}
		for i, p := range f.places()[1:] {
			related = append(related, root.locate([]Place{p}, f.Program, r.Sources))
			related[i]["id"] = i
		}
		properties := object{"kernel": f.Kernel}
		if f.Target != "" {
			properties["target"] = f.Target
		}
		results = append(results, object{
			"ruleId": f.Kind, "ruleIndex": slices.Index(Kinds, f.Kind), "level": "error", "message": sarifText(f.sentence()),
			"locations": []object{root.locate(f.places(), f.Program, r.Sources)}, "relatedLocations": related, "occurrenceCount": cmp.Or(f.Count.Load(), 1),
			"properties": properties,
		})
	}
	run := object{
		"tool": object{"driver": object{"name": "softwave", "rules": rules}}, "results": results,
		"properties": object{"kernels_checked": r.KernelsChecked, "kernels_left_out": r.KernelsLeftOut, "tools": append([]Kind{}, r.Tools...), "suppressed": r.Suppressed},
	}
	return encode(w, object{"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": []object{run}})
}
