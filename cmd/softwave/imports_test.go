package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// Each part lists all of the project that it may import, beyond its own folders.
var mayImport = map[string][]string{
	"softfloat":   {},
	"memory":      {},
	"isa":         {},
	"supervisor":  {},
	"guardian":    {},
	"ir":          {"softfloat"},
	"interp":      {"ir", "memory"},
	"jit":         {"ir", "interp"},
	"guess":       {"ir", "interp"},
	"lift":        {"ir", "isa", "softfloat", "guess", "interp"},
	"interpose":   {"supervisor", "codeobject", "jit/x86"},
	"gpu/compute": {"ir", "guess", "isa", "lift", "interp", "jit", "memory"},
}

func TestImportsRunOneWay(t *testing.T) {
	const internal = "github.com/softwave-gpu/softwave/internal/"
	for part, allowed := range mayImport {
		out, err := exec.Command("go", "list", "-f", `{{join .Imports "\n"}}`, internal+part+"/...").Output()
		if err != nil || len(out) == 0 {
			t.Fatalf("go list %s: %v", part, err)
		}
		for path := range strings.FieldsSeq(string(out)) {
			name, ours := strings.CutPrefix(path, internal)
			if ours && !strings.HasPrefix(name, part) && !slices.Contains(allowed, name) {
				t.Errorf("%s imports %s", part, name)
			}
		}
	}
}
