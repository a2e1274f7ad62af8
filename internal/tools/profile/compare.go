package profile

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/softwave-gpu/softwave/internal/tools/profile/count"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// Thresholds holds, for each counter to compare, the percentage by which it may rise.
type Thresholds map[string]float64

// ParseThresholds reads items such as 2, which is for the usual counters, and flops_f64=0.
func ParseThresholds(items []string) (Thresholds, error) {
	usual, named := 1.0, Thresholds{}
	for _, item := range items {
		name, number, isNamed := strings.Cut(item, "=")
		if !isNamed {
			number = name
		}
		percent, err := strconv.ParseFloat(strings.TrimSuffix(strings.TrimSpace(number), "%"), 64)
		switch {
		case err != nil || percent < 0 || math.IsNaN(percent):
			return nil, fmt.Errorf("the threshold %q is not a percentage, such as 2 or cache_lines=0.5", item)
		case !isNamed:
			usual = percent
		case !slices.Contains(count.Names[:], name):
			return nil, fmt.Errorf("there is no counter %q; give one of %s", name, strings.Join(count.Names[:], ", "))
		default:
			named[name] = percent
		}
	}
	all := Thresholds{}
	for _, c := range []count.Counter{count.Instructions, count.BytesRead, count.BytesWritten, count.Lines, count.LDSCycles, count.ScratchBytes, count.Atomics} {
		all[count.Names[c]] = usual
	}
	maps.Copy(all, named)
	return all, nil
}

// stored is what a comparison needs of profile.json.
type stored struct {
	Version int
	Target  string
	Sample  uint64
	Kernels []struct {
		Kernel   string
		Counters map[string]uint64
	}
	Dispatches []struct{ Complete bool }
	Uncounted  []string

	sums map[string]map[string]uint64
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
	s := &stored{sums: map[string]map[string]uint64{}}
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
		if s.sums[k.Kernel] == nil {
			s.sums[k.Kernel] = map[string]uint64{}
		}
		for name, n := range k.Counters {
			s.sums[k.Kernel][name] += n
		}
	}
	return s, nil
}

// Compare lists what has changed between two profiles, and says whether anything has risen past its threshold.
func Compare(oldPath, newPath string, limits Thresholds) (changes []string, worse bool, err error) {
	old, err := readStored(oldPath)
	if err != nil {
		return nil, false, err
	}
	now, err := readStored(newPath)
	if err != nil {
		return nil, false, err
	}
	if old.Target != now.Target || old.Sample != now.Sample {
		return nil, false, fmt.Errorf("one profile is of %s with --sample %d, and the other of %s with --sample %d; make both the same way",
			old.Target, old.Sample, now.Target, now.Sample)
	}
	for _, what := range slices.Concat(old.Uncounted, now.Uncounted) {
		changes = append(changes, "not counted: "+report.OneLine(what))
	}
	// The sum catches work that has moved to a kernel with a new name.
	const all = "(all kernels)"
	renamed := !slices.Equal(slices.Sorted(maps.Keys(old.sums)), slices.Sorted(maps.Keys(now.sums)))
	for _, s := range []*stored{old, now} {
		total := map[string]uint64{}
		for _, k := range s.Kernels {
			for name, n := range k.Counters {
				total[name] += n
			}
		}
		if renamed {
			s.sums[all] = total
		}
	}
	either := maps.Clone(old.sums)
	maps.Copy(either, now.sums)
	for _, kernel := range slices.Sorted(maps.Keys(either)) {
		before, after := old.sums[kernel], now.sums[kernel]
		if before == nil || after == nil {
			changes = append(changes, fmt.Sprintf("%-6s %s", map[bool]string{true: "new", false: "gone"}[before == nil], brief(kernel)))
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(limits)) {
			if before[name] == after[name] {
				continue
			}
			percent, verdict := 100*(float64(after[name])-float64(before[name]))/float64(before[name]), "ok"
			if percent > limits[name] {
				worse, verdict = true, "WORSE"
			}
			changes = append(changes, fmt.Sprintf("%-6s %s: %s %d -> %d (%+.2f%%)", verdict, brief(kernel), name, before[name], after[name], percent))
		}
	}
	return changes, worse, nil
}
