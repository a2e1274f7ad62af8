package finding

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
)

// GitHub refuses a log in which a location has no file, and counts paths from the root of the checkout.
func TestSARIFNamesFilesFromTheRepositorysRoot(t *testing.T) {
	root := t.TempDir()
	link := filepath.Join(t.TempDir(), "link")
	for _, err := range []error{
		os.Mkdir(root+"/build", 0o777), os.WriteFile(root+"/.git", nil, 0o666), os.WriteFile(root+"/a b#.hip", nil, 0o666), os.Symlink(root, link),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(link + "/build")
	at := func(files ...string) (p Place) {
		for i, file := range files {
			p.Frames = append(p.Frames, codeobject.Frame{File: file, Line: 10 + i})
		}
		return p
	}
	for _, c := range []struct {
		finding *Finding
		want    string
	}{
		{&Finding{At: at(link + "/a b#.hip")}, "a%20b%23.hip:10"},
		{&Finding{At: at("/opt/library/sort.h", root+"/src/main.hip")}, "src/main.hip:11"},
		{&Finding{At: Place{Code: "offset 0x10 of f"}, Related: []Place{at(root + "/src/main.hip"), {Code: "unknown"}}}, "src/main.hip:10 src/main.hip:10 build/app:1"},
		{&Finding{At: Place{Binary: root + "/build/libmine.so"}}, "build/libmine.so:1"},
		{&Finding{At: Place{Binary: "/usr/lib/librocblas.so"}}, "build/app:1"},
		{&Finding{At: at("/opt/library/sort.h"), Program: "/usr/bin/python3"}, "file:///opt/library/sort.h:10"},
	} {
		if c.finding.Kind = Unchecked; c.finding.Program == "" {
			c.finding.Program = root + "/build/app"
		}
		type location struct {
			PhysicalLocation struct {
				ArtifactLocation struct{ URI string }
				Region           struct{ StartLine int }
			}
		}
		var log struct {
			Version string
			Runs    []struct {
				Tool struct {
					Driver struct{ Rules []struct{ ID string } }
				}
				Results []struct {
					RuleIndex                   int
					Locations, RelatedLocations []location
				}
			}
		}
		var text bytes.Buffer
		if err := Formats["sarif"](&Report{Findings: []*Finding{c.finding}}, &text); err != nil || json.Unmarshal(text.Bytes(), &log) != nil {
			t.Fatal(err, text.String())
		}
		result, got := log.Runs[0].Results[0], ""
		for _, l := range append(result.Locations, result.RelatedLocations...) {
			got += fmt.Sprintf(" %s:%d", l.PhysicalLocation.ArtifactLocation.URI, l.PhysicalLocation.Region.StartLine)
		}
		if got != " "+c.want || log.Version != "2.1.0" || log.Runs[0].Tool.Driver.Rules[result.RuleIndex].ID != "unchecked" {
			t.Errorf("want %s, got%s in\n%s", c.want, got, text.String())
		}
	}
}
