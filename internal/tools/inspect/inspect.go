// Package inspect describes the GPU code in a file: its targets, its kernels
// and what they need, and their instructions.
package inspect

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
)

// Object describes one code object.
type Object struct {
	Target   string   `json:"target"`
	Features string   `json:"features,omitempty"`
	Version  int      `json:"version"`
	Size     int      `json:"size"`
	Kernels  []Kernel `json:"kernels"`
	// Instructions is filled in only on request.
	Instructions []Instruction `json:"instructions,omitempty"`
}

// Kernel describes one kernel. Sizes are in bytes.
type Kernel struct {
	Name         string     `json:"name"`
	Symbol       string     `json:"symbol"`
	Args         []Arg      `json:"args"`
	WaveSize     int        `json:"wave_size"`
	MaxBlock     int        `json:"max_block"`
	Cluster      []uint32   `json:"cluster,omitempty"` // the groups in each dimension, if it was built for clusters of one size
	SGPRs        int        `json:"sgprs"`
	VGPRs        int        `json:"vgprs"`
	AGPRs        int        `json:"agprs"`
	Spills       int        `json:"spills"`
	LDS          uint32     `json:"lds"`
	Scratch      uint32     `json:"scratch"`
	DynamicStack bool       `json:"dynamic_stack"`
	Occupancy    *Occupancy `json:"occupancy,omitempty"` // nil if there is no model of the target
}

// Arg describes an argument that the caller gives.
type Arg struct {
	Name   string `json:"name,omitempty"`
	Type   string `json:"type,omitempty"`
	Kind   string `json:"kind"`
	Offset uint32 `json:"offset"`
	Size   uint32 `json:"size"`
}

// Describe summarises a code object.
func Describe(o *codeobject.Object) Object {
	d := Object{Target: o.Target, Features: o.Features, Version: o.Version, Size: len(o.Data), Kernels: []Kernel{}}
	for _, k := range o.Kernels {
		kernel := Kernel{
			Name: codeobject.Demangle(k.Name), Symbol: k.Name, Args: []Arg{}, WaveSize: k.WaveSize, MaxBlock: k.MaxBlock, Cluster: k.Cluster,
			SGPRs: k.SGPRs, VGPRs: k.VGPRs, AGPRs: k.AGPRs, Spills: k.SGPRSpills + k.VGPRSpills,
			LDS: k.GroupSize, Scratch: k.PrivateSize, DynamicStack: k.DynamicStack, Occupancy: occupancy(o.Target, k),
		}
		for _, a := range k.Args {
			if !a.Hidden() {
				kernel.Args = append(kernel.Args, Arg{a.Name, a.TypeName, a.Kind, a.Offset, a.Size})
			}
		}
		d.Kernels = append(d.Kernels, kernel)
	}
	return d
}

func (o Object) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s%s: code object version %d, %d bytes, %d kernels\n", o.Target, o.Features, o.Version, o.Size, len(o.Kernels))
	for _, k := range o.Kernels {
		fmt.Fprintf(&b, "\n  %s\n", k.Name)
		if k.MaxBlock == 0 {
			fmt.Fprintf(&b, "    waves      %d lanes (the kernel has no metadata)\n", k.WaveSize)
		} else {
			fmt.Fprintf(&b, "    waves      %d lanes, at most %d threads a group\n", k.WaveSize, k.MaxBlock)
			fmt.Fprintf(&b, "    registers  %d SGPRs, %d VGPRs, %d AGPRs, %d spills\n", k.SGPRs, k.VGPRs, k.AGPRs, k.Spills)
		}
		if c := k.Cluster; len(c) == 3 {
			fmt.Fprintf(&b, "    clusters   of %d,%d,%d groups\n", c[0], c[1], c[2])
		}
		fmt.Fprintf(&b, "    memory     %d bytes of LDS a group, %d bytes of scratch a thread", k.LDS, k.Scratch)
		if k.DynamicStack {
			b.WriteString(" and a stack")
		}
		b.WriteString("\n")
		if c := k.Occupancy; c != nil {
			fmt.Fprintf(&b, "    occupancy  %d of %d waves a SIMD, limited by %s\n", c.Waves, c.Most, c.Limit)
		}
		for i, a := range k.Args {
			line := fmt.Sprintf("    argument %d: %s, %d bytes at %d %s %s", i+1, strings.ReplaceAll(a.Kind, "_", " "), a.Size, a.Offset, a.Type, a.Name)
			b.WriteString(strings.TrimRight(line, " ") + "\n")
		}
	}
	return b.String()
}

// ExtractedPaths names a file in dir for each code object of the file from.
func ExtractedPaths(entries []codeobject.Entry, from, dir string) (paths []string) {
	for i, e := range entries {
		id := strings.NewReplacer(":", "_", "/", "_").Replace(e.Target + e.Features)
		paths = append(paths, filepath.Join(dir, fmt.Sprintf("%s.%d.%s.co", filepath.Base(from), i, id)))
	}
	return paths
}

// Extract writes each code object to its path.
func Extract(entries []codeobject.Entry, paths []string) error {
	for i, e := range entries {
		if err := os.MkdirAll(filepath.Dir(paths[i]), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(paths[i], e.Data, 0o666); err != nil {
			return err
		}
	}
	return nil
}
