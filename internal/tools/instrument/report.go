package instrument

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// Count is how often waves have run something, and the sum of their active lanes.
type Count struct {
	Runs  uint64 `json:"runs"`
	Lanes uint64 `json:"lanes"`
}

// Coverage is the counts of an instrumented code object.
type Coverage struct {
	blocks []Block
	counts []Count
}

// Open reads the table of an instrumented code object. Its counts are zero.
func Open(o *codeobject.Object) (*Coverage, error) {
	data := o.SectionData(section)
	if data == nil {
		return nil, errors.New("it has not been instrumented; give the file that `softwave instrument` wrote")
	}
	var t table
	if err := json.Unmarshal(data, &t); err != nil {
		return nil, fmt.Errorf("its section %s is corrupt: %w", section, err)
	} else if t.Version != tableVersion {
		return nil, fmt.Errorf("its table of blocks has version %d, and this softwave reads %d; use the one that instrumented it", t.Version, tableVersion)
	}
	return &Coverage{t.Blocks, make([]Count, len(t.Blocks))}, nil
}

// Size is that of the variable, in bytes.
func (c *Coverage) Size() int { return blockBytes * len(c.blocks) }

// Add adds the bytes of the variable.
func (c *Coverage) Add(saved []byte) error {
	if len(saved) != c.Size() {
		return fmt.Errorf("it does not have the %d bytes of this code object's variable %s; save the whole of that, and nothing else", c.Size(), Variable)
	}
	for i := range c.counts {
		runs, lanes := binary.LittleEndian.Uint64(saved[blockBytes*i:]), binary.LittleEndian.Uint64(saved[blockBytes*i+8:])
		if lanes/64 > runs || lanes != 0 && runs == 0 {
			return fmt.Errorf("it gives block %d %d runs with %d lanes, which cannot be; save the variable %s after the kernels have ended", i, runs, lanes, Variable)
		}
		c.counts[i].Runs += runs
		c.counts[i].Lanes += lanes
	}
	return nil
}

// CountedBlock is a Block with its counts.
type CountedBlock struct {
	Block
	Count
}

// Blocks lists them in the order of the variable.
func (c *Coverage) Blocks() []CountedBlock {
	all := make([]CountedBlock, len(c.blocks))
	for i := range all {
		all[i] = CountedBlock{c.blocks[i], c.counts[i]}
	}
	return all
}

// CountedLine is a line of source with its counts.
type CountedLine struct {
	Place
	Count
}

// Lines lists those that have code, by file. Within a function a line counts as its block with the most lanes does, and the functions are summed.
func (c *Coverage) Lines() []CountedLine {
	type inFunction struct {
		Place
		function string
	}
	most, sums := map[inFunction]Count{}, map[Place]Count{}
	for _, b := range c.Blocks() {
		for _, at := range b.Lines {
			key := inFunction{at, b.Function}
			if old := most[key]; cmp.Or(cmp.Compare(b.Lanes, old.Lanes), cmp.Compare(b.Runs, old.Runs)) >= 0 {
				most[key] = b.Count
			}
		}
	}
	for key, n := range most {
		sums[key.Place] = Count{sums[key.Place].Runs + n.Runs, sums[key.Place].Lanes + n.Lanes}
	}
	lines := []CountedLine{}
	for _, at := range slices.SortedFunc(maps.Keys(sums), func(a, b Place) int { return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line) }) {
		lines = append(lines, CountedLine{at, sums[at]})
	}
	return lines
}

// Formats holds the ways to write a report.
var Formats = map[string]func(*Coverage, io.Writer) error{"text": (*Coverage).writeText, "lcov": (*Coverage).writeLcov, "json": (*Coverage).writeJSON}

func (c *Coverage) writeJSON(w io.Writer) error {
	return json.NewEncoder(w).Encode(struct {
		Blocks []CountedBlock `json:"blocks"`
		Lines  []CountedLine  `json:"lines"`
	}{c.Blocks(), c.Lines()})
}

// writeText lists the lines, or the blocks if there is no debug information.
func (c *Coverage) writeText(w io.Writer) error {
	out, lines := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight), c.Lines()
	var reached, all int
	row := func(n Count, what string) {
		if all++; n.Lanes > 0 {
			reached++
		}
		_, _ = fmt.Fprintf(out, "%d\t%d\t  %s\n", n.Runs, n.Lanes, report.OneLine(what)) // Flush gives the error
	}
	_, _ = fmt.Fprint(out, "runs\tlanes\t  where\n")
	for _, l := range lines {
		row(l.Count, fmt.Sprintf("%s:%d", l.File, l.Line))
	}
	summary := "lines"
	if len(lines) == 0 {
		for _, b := range c.Blocks() {
			row(b.Count, fmt.Sprintf("%#x in %s", b.Address, codeobject.Demangle(b.Function)))
		}
		summary = "blocks; build with -g for source lines"
	}
	_, _ = fmt.Fprintf(out, "threads ran %d of %d %s\n", reached, all, summary)
	return out.Flush()
}

// writeLcov gives each line its lanes, which is how often a thread has run it.
func (c *Coverage) writeLcov(w io.Writer) error {
	out, lines := bufio.NewWriter(w), c.Lines()
	if len(lines) == 0 {
		return errors.New("the code object has no source lines; build it with -g, and instrument it again")
	}
	for len(lines) > 0 {
		file, found, hit := lines[0].File, 0, 0
		if strings.ContainsAny(file, "\r\n") {
			return fmt.Errorf("lcov cannot name the file %q; use --format json", file)
		}
		_, _ = fmt.Fprintf(out, "TN:\nSF:%s\n", file) // Flush gives the error
		for ; len(lines) > 0 && lines[0].File == file; lines, found = lines[1:], found+1 {
			if _, _ = fmt.Fprintf(out, "DA:%d,%d\n", lines[0].Line, lines[0].Lanes); lines[0].Lanes > 0 {
				hit++
			}
		}
		_, _ = fmt.Fprintf(out, "LF:%d\nLH:%d\nend_of_record\n", found, hit)
	}
	return out.Flush()
}
