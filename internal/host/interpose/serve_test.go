package interpose

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestTheMachinesOwnPreloadsAreKept(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ld.so.preload")
	if err := os.WriteFile(path, []byte("/lib/first.so /lib/last.so"), 0o666); err != nil {
		t.Fatal(err)
	}
	for setting, want := range map[string][]string{
		"PATH=/bin":          {"/lib/first.so", "/lib/last.so"},
		"NO_TEST_HAS_THIS=1": {"/lib/first.so", "/lib/last.so", preloadedPath},
	} {
		s := &server{setup: &Setup{Defaults: []string{setting}}}
		if got := strings.Fields(string(s.preloadList(os.Getpid(), path))); !slices.Equal(got, want) {
			t.Errorf("to supply %s: got %q", setting, got)
		}
	}
}
