package profile

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/softwave-gpu/softwave/internal/tools/profile/count"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// Thresholds holds the percentage by which each thing may rise. The key of one that names nothing is empty.
type Thresholds map[string]float64

const (
	timeName = "modelled_seconds"
	// The default thresholds. That of the usual counters is for profiles whose times cannot be compared.
	timePercent, counterPercent = 2, 1
	// leastPercent is the change of a time that is worth a line.
	leastPercent = 0.005
)

// usualCounters are listed if they change.
var usualCounters = []count.Counter{count.Instructions, count.BytesRead, count.BytesWritten, count.Lines, count.LDSCycles, count.ScratchBytes, count.Atomics}

// ParseThresholds reads items such as 2 and flops_f64=0.
func ParseThresholds(items []string) (Thresholds, error) {
	limits := Thresholds{}
	for _, item := range items {
		name, number, isNamed := strings.Cut(item, "=")
		if !isNamed {
			name, number = "", name
		}
		percent, err := strconv.ParseFloat(strings.TrimSuffix(strings.TrimSpace(number), "%"), 64)
		switch {
		case err != nil || percent < 0 || math.IsNaN(percent):
			return nil, fmt.Errorf("the threshold %q is not a percentage, such as 2 or cache_lines=0.5", item)
		case isNamed && name != timeName && !slices.Contains(count.Names[:], name):
			return nil, fmt.Errorf("there is no counter %q; give one of %s, %s", name, timeName, strings.Join(count.Names[:], ", "))
		}
		limits[name] = percent
	}
	return limits, nil
}

// of gives the threshold of a name, or else the one that names nothing, or else a default.
func (t Thresholds) of(name string, otherwise float64) float64 {
	for _, key := range []string{name, ""} {
		if percent, given := t[key]; given {
			return percent
		}
	}
	return otherwise
}

// comparison is one that is under way.
type comparison struct {
	limits Thresholds
	timed  bool // it judges by time
	caveat string
	// moved is the time of the kernels that have gone, beyond that of the new ones. Any other kernel may have taken that work over.
	moved   float64
	changes []string
	worse   bool
}

func (c *comparison) say(format string, args ...any) {
	c.changes = append(c.changes, report.OneLine(fmt.Sprintf(format, args...)))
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
	c := &comparison{limits: limits}
	if err := c.begin(old, now); err != nil {
		return nil, false, err
	}
	either := maps.Clone(old.sums)
	maps.Copy(either, now.sums)
	names := slices.Sorted(maps.Keys(either))
	if len(either) > min(len(old.sums), len(now.sums)) {
		c.compare(old.total, now.total) // this catches work that has moved to a kernel with a new name
		for _, name := range names {
			if now.sums[name] == nil {
				c.moved += old.sums[name].seconds
			} else if old.sums[name] == nil {
				c.moved -= now.sums[name].seconds
			}
		}
	}
	for _, name := range names {
		switch before, after := old.sums[name], now.sums[name]; {
		case before == nil:
			c.say("new    %s", cut(after.label, briefLine))
		case after == nil:
			c.say("gone   %s", cut(before.label, briefLine))
		default:
			c.compare(before, after)
		}
	}
	if c.timed && c.caveat != "" {
		c.say("%s", footnote(c.caveat))
	}
	return c.changes, c.worse, nil
}

// begin decides what to judge by, and says what the user must know of that.
func (c *comparison) begin(old, now *stored) error {
	switch {
	case old.Target != now.Target || old.Sample != now.Sample:
		return fmt.Errorf("one profile is of %s with --sample %d, and the other of %s with --sample %d; make both the same way",
			report.OneLine(old.Target), old.Sample, report.OneLine(now.Target), now.Sample)
	case old.Picked != now.Picked:
		return fmt.Errorf("one profile was made with --kernel %q, and the other with --kernel %q; make both the same way", old.Picked, now.Picked)
	}
	for _, what := range slices.Concat(old.Uncounted, now.Uncounted) {
		c.say("not counted: %s", what)
	}
	var why string
	switch {
	case old.Model == nil:
		why = old.path + " has no modelled times"
	case now.Model == nil:
		why = now.path + " has no modelled times"
	case old.Model.Name != now.Model.Name:
		why = fmt.Sprintf("one profile is of %s and the other of %s", old.Model.Name, now.Model.Name)
	case old.Model.Digest != now.Model.Digest:
		why = "the profiles were made with different models of " + now.Model.Name
	default:
		if c.timed, c.caveat = true, now.Model.Caveat; old.Model.Release != now.Model.Release {
			c.say("note: softwave %s made one profile and %s the other, and they may model time differently", old.Model.Release, now.Model.Release)
		}
		return nil
	}
	if _, asked := c.limits[timeName]; asked {
		return fmt.Errorf("%s, so %s cannot be compared; make both the same way", report.OneLine(why), timeName)
	}
	c.say("note: %s, so counters are judged and not time; make both profiles the same way to compare times", why)
	return nil
}

func (c *comparison) compare(before, after *sum) {
	label := cut(after.label, briefLine)
	if percent := rise(before.seconds, after.seconds); c.timed && math.Abs(percent) >= leastPercent {
		c.say("%s %s: time %s -> %s (%+.2f%%)", c.judge(rise(before.seconds, after.seconds-max(c.moved, 0)), c.limits.of(timeName, timePercent)),
			label, duration(before.seconds, c.caveat), duration(after.seconds, c.caveat), percent)
	}
	for _, name := range slices.Sorted(slices.Values(count.Names[:])) {
		_, named := c.limits[name]
		old, now := before.counters[name], after.counters[name]
		if old == now || !named && !slices.ContainsFunc(usualCounters, func(c count.Counter) bool { return count.Names[c] == name }) {
			continue
		}
		verdict, percent := "      ", rise(float64(old), float64(now))
		if named || !c.timed {
			verdict = c.judge(percent, c.limits.of(name, counterPercent))
		}
		c.say("%s %s: %s %d -> %d (%+.2f%%)", verdict, label, name, old, now, percent)
	}
}

// rise is in percent.
func rise(before, after float64) float64 { return 100 * (after - before) / before }

func (c *comparison) judge(percent, limit float64) (verdict string) {
	if percent > limit {
		c.worse = true
		return "WORSE "
	}
	return "ok    "
}
