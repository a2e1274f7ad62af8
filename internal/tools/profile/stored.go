package profile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// stored is what a comparison needs of profile.json.
type stored struct {
	Version int
	Target  string
	Sample  uint64
	Picked  string     `json:"kernel_pattern"`
	Model   *jsonModel // nil if the profile has no times
	Kernels []struct {
		Kernel   string
		Short    string  `json:"short_name"`
		Seconds  float64 `json:"modelled_seconds"`
		Counters map[string]uint64
	}
	Dispatches []struct{ Complete bool }
	Uncounted  []string

	path  string
	sums  map[string]*sum // by the kernels' full names
	total *sum
}

// sum is that of some kernels.
type sum struct {
	label    string
	seconds  float64
	counters map[string]uint64
}

func readStored(path string) (*stored, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, jsonName)
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the profile: %w", err)
	}
	defer func() { _ = f.Close() }()
	s := &stored{path: path, sums: map[string]*sum{}, total: &sum{label: "(all kernels)", counters: map[string]uint64{}}}
	switch err := json.NewDecoder(transform.NewReader(f, unicode.BOMOverride(unicode.UTF8.NewDecoder()))).Decode(s); {
	case s.Version > jsonVersion:
		return nil, fmt.Errorf("%s is of version %d, and this softwave reads up to %d; use a newer one", path, s.Version, jsonVersion)
	case err != nil:
		return nil, fmt.Errorf("%s is not a whole %s: %w", path, jsonName, err)
	case s.Version == 0:
		return nil, fmt.Errorf("%s is not a profile; give a %s, or the folder that holds it", path, jsonName)
	case len(s.Kernels) == 0 || slices.ContainsFunc(s.Dispatches, func(d struct{ Complete bool }) bool { return !d.Complete }):
		return nil, fmt.Errorf("%s is of a run in which no kernel ran, or one did not finish, so it cannot be compared", path)
	}
	for _, k := range s.Kernels {
		if named := s.sums[k.Kernel]; named == nil {
			s.sums[k.Kernel] = &sum{label: cmp.Or(k.Short, k.Kernel), counters: map[string]uint64{}}
		} else {
			named.label = k.Kernel // it stands for all its variants
		}
		for _, into := range []*sum{s.sums[k.Kernel], s.total} {
			into.seconds += k.Seconds
			for name, n := range k.Counters {
				into.counters[name] += n
			}
		}
	}
	return s, nil
}
