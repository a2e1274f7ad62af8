package report

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

func TestWhichSourcesMayBeRead(t *testing.T) {
	top := t.TempDir()
	folder := filepath.Join(top, "project")
	inside, outside, link := filepath.Join(folder, "a.hip"), filepath.Join(top, "b.hip"), filepath.Join(folder, "link.hip")
	if err := errors.Join(os.Mkdir(folder, 0o700), os.WriteFile(inside, nil, 0o600), os.WriteFile(outside, nil, 0o600), os.Symlink(outside, link)); err != nil {
		t.Fatal(err)
	}
	root := testkit.Must[*os.Root](t)(os.OpenRoot(folder))
	defer func() { _ = root.Close() }()
	for name, c := range map[string]struct {
		sources Sources
		want    []string
	}{"none": {Sources{}, nil}, "one folder": {SourcesUnder(root), []string{inside}}, "all": {AllSources(), []string{inside, outside, link, folder + "/../b.hip"}}} {
		paths := []string{inside, outside, link, folder + "/../b.hip", folder, os.DevNull}
		if got := slices.DeleteFunc(paths, func(path string) bool { return c.sources.File(path) == nil }); !slices.Equal(got, c.want) {
			t.Errorf("%s: read %q", name, got)
		}
	}
}
