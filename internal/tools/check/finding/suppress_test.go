package finding

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRuleFiles(t *testing.T) {
	const rule = "[[suppress]]\nkind = 'race'\n"
	for _, c := range []struct{ text, complaint string }{
		{"# mine\r[[suppress]]\rkind =\u00a0'race'\r", ""},
		{rule + "line = '3'", "rules.toml:3: that is the wrong type"},
		{rule + "space = 'lds'", `need the kind "out-of-bounds"`},
		{"[[suppress]]\nkind = 'out-of-bounds'\nspace = 'shared'", `rule 1: there is no space "shared"`},
		{"[[suppress]]\nkind = 'out-of-bounds'\naccess = 'load'", `rule 1: there is no access "load"`},
		{rule + strings.Repeat("\n", 16<<20) + "file = 'a.hip'", "more than 16 MiB"},
	} {
		path := filepath.Join(t.TempDir(), "rules.toml")
		if err := os.WriteFile(path, []byte(c.text), 0o600); err != nil {
			t.Fatal(err)
		}
		rules, err := ReadRules(path)
		if c.complaint == "" && (len(rules) != 1 || rules[0].Kind != Race) || c.complaint != "" && (err == nil || !strings.Contains(err.Error(), c.complaint)) {
			t.Errorf("%.50q: got %v, %v", c.text, rules, err)
		}
	}
}

func FuzzRules(f *testing.F) {
	f.Add([]byte("version = 1\n[[suppress]]\nkind = \"race\"\nkernel = '^a.*'\nfile = \"src/*.hip\"\nline = 3\nreason = \"known\"\n"))
	path := filepath.Join(f.TempDir(), "rules.toml")
	f.Fuzz(func(t *testing.T, text []byte) {
		if err := os.WriteFile(path, text, 0o600); err != nil {
			t.Fatal(err)
		}
		rules, err := ReadRules(path)
		if err != nil && !strings.Contains(err.Error(), path) {
			t.Errorf("the error names no file: %v", err)
		}
		for _, r := range rules {
			if r.Kind != "" && r.matches(&Finding{Kind: "another"}) {
				t.Errorf("%+v suppresses another kind", r)
			}
		}
	})
}
