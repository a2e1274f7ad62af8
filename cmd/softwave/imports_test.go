package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// layers lists the folders under internal/, from the top down. A package imports only its own layer and those below it.
var layers = []string{"cli", "tools", "host", "driver", "gpu", "engine", "binary"}

const (
	// supervisor imports nothing of the project, so the driver may use it although it is in a higher layer.
	supervisor = "host/supervisor"
	// embedding is the package at the module's root. It stands among the tools.
	embedding = "tools/(root)"
	// testkit is for tests alone, and is in no layer.
	testkit = "testkit"
)

// withinLayer gives the order within the two lowest layers: each of their packages, and all that it may import from its own layer.
var withinLayer = map[string][]string{
	"engine":           {"engine/amd64", "engine/guess", "engine/interp", "engine/ir", "engine/jit", "engine/lift", "engine/lower", "engine/opt", "engine/vm", "engine/wave"},
	"engine/datapath":  {"engine/ir", "engine/softfloat"},
	"engine/lift":      {"engine/datapath", "engine/guess", "engine/interp", "engine/ir", "engine/softfloat", "engine/tensor", "engine/vm", "engine/wave"},
	"engine/opt":       {"engine/guess", "engine/ir", "engine/wave"},
	"engine/lower":     {"engine/interp", "engine/ir", "engine/jit", "engine/target", "engine/wave"},
	"engine/amd64":     {"engine/amd64/x86", "engine/ir", "engine/target"},
	"engine/target":    {"engine/ir"},
	"engine/jit":       {"engine/interp", "engine/ir", "engine/wave"},
	"engine/guess":     {"engine/interp", "engine/ir"},
	"engine/interp":    {"engine/ir", "engine/vm", "engine/wave"},
	"engine/ir":        {"engine/softfloat", "engine/wave"},
	"engine/amd64/x86": {},
	"engine/softfloat": {},
	"engine/tensor":    {},
	"engine/vm":        {},
	"engine/wave":      {},

	"binary/amdhsa":     {"binary/isa"},
	"binary/asm":        {"binary/amdhsa", "binary/codeobject", "binary/isa"},
	"binary/cfg":        {"binary/isa"},
	"binary/codeobject": {"binary/amdhsa", "binary/isa"},
	"binary/isa":        {"binary/isa/layout"},
	"binary/isa/gen":    {"binary/isa/layout"},
	"binary/isa/layout": {},
	"binary/textfile":   {},
}

// embedders is the packages that are built on the one at the root.
var embedders = []string{"cli", "tools/demo", "tools/serve"}

// knowAMD is the packages of the engine that may import the layer below it. The others know nothing of AMD's machine code.
var knowAMD = []string{"engine", "engine/lift"}

// hiddenFromTools is the parts of the engine that tools reach only through its interfaces.
var hiddenFromTools = []string{"engine/interp", "engine/jit", "engine/guess", "engine/opt", "engine/lower", "engine/target", "engine/amd64"}

func layerOf(pkg string) string {
	layer, _, _ := strings.Cut(pkg, "/")
	return layer
}

// objection says why one package may not import another. It is empty if it may.
func objection(from, to string) string {
	above, below := slices.Index(layers, layerOf(from)), slices.Index(layers, layerOf(to))
	allowed, ordered := withinLayer[from]
	switch {
	case below < 0:
		return "which is in no layer"
	case from == supervisor || from == "host/guardian":
		return "but must import nothing of the project"
	case to == embedding && !slices.Contains(embedders, from):
		return "but is not one of the embedders"
	case to == supervisor && layerOf(from) == "driver":
		return ""
	case below < above:
		return "which is in a higher layer"
	case below == above && ordered && !slices.Contains(allowed, to):
		return "which withinLayer does not allow"
	case layerOf(from) == "engine" && below > above && !slices.Contains(knowAMD, from):
		return "but must know nothing of AMD's machine code"
	case layerOf(from) == "tools" && slices.ContainsFunc(hiddenFromTools, func(part string) bool { return strings.HasPrefix(to+"/", part+"/") }):
		return "which tools must reach through package engine"
	}
	return ""
}

// source is a Go file of the product, for any architecture.
type source struct {
	pkg, name string // under internal/
	*ast.File
}

func sources(t *testing.T) (all []source) {
	const root = "../../internal/"
	err := filepath.WalkDir(root, func(file string, entry fs.DirEntry, err error) error {
		name := strings.TrimPrefix(file, root)
		switch {
		case err != nil:
			return err
		case entry.Name() == "testdata" || name == testkit:
			return fs.SkipDir
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		parsed, err := parser.ParseFile(token.NewFileSet(), file, nil, parser.SkipObjectResolution)
		all = append(all, source{path.Dir(name), name, parsed})
		return err
	})
	if err != nil || len(all) == 0 {
		t.Fatalf("read %d files: %v", len(all), err)
	}
	atRoot, _ := filepath.Glob("../../*.go") // the pattern is well formed
	for _, file := range slices.DeleteFunc(atRoot, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
		parsed, err := parser.ParseFile(token.NewFileSet(), file, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, source{embedding, "../" + filepath.Base(file), parsed})
	}
	return all
}

func TestEveryPackageHasItsPlace(t *testing.T) {
	found := map[string]bool{}
	for _, s := range sources(t) {
		found[s.pkg] = true
	}
	for pkg := range found {
		_, ordered := withinLayer[pkg]
		switch layer := layerOf(pkg); {
		case !slices.Contains(layers, layer):
			t.Errorf("internal/%s is in no layer; move it into one of %v", pkg, layers)
		case (layer == "engine" || layer == "binary") && !ordered:
			t.Errorf("%s has no place in its layer; add it to withinLayer", pkg)
		}
	}
	for pkg := range withinLayer {
		if !found[pkg] {
			t.Errorf("withinLayer lists %s, which does not exist", pkg)
		}
	}
}

func TestImportsRunOneWay(t *testing.T) {
	for _, s := range sources(t) {
		for _, spec := range s.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			if s.name == s.pkg+"/inline.go" && spec.Name.String() == "_" { // it can use nothing of the package
				continue
			}
			to, ours := strings.CutPrefix(imported, "github.com/softwave-gpu/softwave/internal/")
			if imported == "github.com/softwave-gpu/softwave" {
				to, ours = embedding, true
			}
			if why := objection(s.pkg, to); ours && why != "" {
				t.Errorf("%s imports %s, %s", s.name, to, why)
			}
		}
	}
}

// processWide matches the functions that change or end the whole process, and its arguments and standard streams.
var processWide = regexp.MustCompile(`^(` + strings.Join([]string{
	`runtime\.GOMAXPROCS`, `debug\.Set\w+`, `log\.(Fatal|Print|Set)\w*`, `fmt\.Print\w*`, `signal\.(Notify\w*|Ignore|Reset)`, `flag\.Parse`,
	`os\.(Args|Stdin|Stdout|Stderr)`,
	`(os|unix|syscall)\.(Exit|Exec|Setenv|Unsetenv|Clearenv|Chdir|Fchdir|Chroot|Umask|Setrlimit|Prctl|Setsid|Setpgid|SchedSetAttr|Dup[23])`,
}, "|") + `)$`)

// mayTouchProcess gives the exceptions, by file.
var mayTouchProcess = map[string][]string{
	// A kernel prints to these, unless the caller gives other writers.
	"../softwave.go": {"os.Stdout", "os.Stderr"},
	// The guardian is a process of its own, which never reaches main. Its mark is a limit that the program must inherit.
	"host/guardian/guardian.go": {"os.Args", "unix.Exit", "unix.Setrlimit"},
	// To supervise is to be the program's parent, so a process supervises only one. It adopts orphans, and cannot collect garbage while it forks.
	"host/supervisor/supervisor.go": {"unix.Prctl", "debug.SetGCPercent"},
	// The thread that starts the program gives up new privileges, as seccomp demands.
	"host/supervisor/filter.go": {"unix.Prctl"},
	// Signals for softwave are meant for the program, and softwave must not stop before the program has.
	"host/supervisor/program.go": {"signal.Notify"},
	"host/supervisor/suspend.go": {"signal.Notify"},
	// The threads that answer the program must be able to preempt it.
	"host/supervisor/priority.go": {"unix.SchedSetAttr"},
}

func TestOnlyTheCommandLineTouchesTheProcess(t *testing.T) {
	for _, s := range sources(t) {
		if s.pkg == "cli" || s.Name.Name == "main" { // a generator is a command of its own
			continue
		}
		used := map[string]bool{}
		ast.Inspect(s.File, func(n ast.Node) bool {
			switch n := n.(type) {
			case *ast.CallExpr:
				return types.ExprString(n) != "runtime.GOMAXPROCS(0)" // that only reads it
			case *ast.SelectorExpr:
				if name := types.ExprString(n); processWide.MatchString(name) {
					used[name] = true
				}
			}
			return true
		})
		for _, name := range mayTouchProcess[s.name] {
			if !used[name] {
				t.Errorf("%s no longer uses %s; remove the exception", s.name, name)
			}
			delete(used, name)
		}
		for name := range used {
			t.Errorf("%s uses %s; have package cli do that, and pass the result down", s.name, name)
		}
	}
}
