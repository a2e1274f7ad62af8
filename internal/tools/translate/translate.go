// Package translate rewrites a code object for another target. Package rewrite does what all rewriting shares. This
// one knows how targets differ: in a wave's first state, in their instructions, and in their caches and counters.
package translate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/tools/rewrite"
)

// Pairs says in words which targets are covered.
const Pairs = "gfx908, gfx90a, gfx942 and gfx950 in each direction, gfx1030 to gfx1100, and gfx1100 to gfx1201"

// cdna is the instruction sets that are translated in each direction.
var cdna = []isa.Arch{isa.GFX908, isa.GFX90A, isa.GFX942, isa.GFX950}

func covers(from, to isa.Arch) bool {
	return slices.Contains(cdna, from) && slices.Contains(cdna, to) || from == isa.GFX1030 && to == isa.GFX1100 || from == isa.GFX1100 && to == isa.GFX1200
}

// Covers says whether code for one target ID can be translated to another. The members of a family, such as gfx1030 and gfx1031, count alike.
func Covers(from, to string) bool {
	a, knowsFrom := isa.ArchOf(from)
	b, knowsTo := isa.ArchOf(to)
	return knowsFrom && knowsTo && (covers(a, b) || a == b && (covers(a, isa.GFX942) || a == isa.GFX1030 || a == isa.GFX1100 || a == isa.GFX1200))
}

// Best picks the target ID from which code for another is best made: the newest that is no newer, or else the oldest.
// One whose features are as the other has them goes first.
func Best(ids []string, to string) (id string, ok bool) {
	arch, _ := isa.ArchOf(to)
	_, wanted := isa.SplitID(to)
	rank := func(id string) int {
		a, _ := isa.ArchOf(id)
		_, features := isa.SplitID(id)
		distance := int(arch) - int(a)
		if distance < 0 {
			distance = len(isa.Archs()) - distance
		}
		if distance *= 2; strings.Contains(features, "xnack+") != strings.Contains(wanted, "xnack+") {
			distance++
		}
		return distance
	}
	ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		_, features := isa.SplitID(id)
		_, err := joinFeatures(features, wanted)
		return !Covers(id, to) || err != nil
	})
	if len(ids) == 0 {
		return "", false
	}
	return slices.MinFunc(ids, func(a, b string) int { return cmp.Compare(rank(a), rank(b)) }), true
}

// joinFeatures gives the features of the new code: those that the old code needs, and those that are asked for.
func joinFeatures(old, wanted string) (features string, err error) {
	for _, name := range []string{":sramecc", ":xnack"} {
		switch on, off := strings.Contains(old+wanted, name+"+"), strings.Contains(old+wanted, name+"-"); {
		case on && off:
			return "", fmt.Errorf("the code was built for %s, and cannot be made to suit %s; leave %s out of the target", old[1:], wanted[1:], name[1:])
		case on:
			features += name + "+"
		case off:
			features += name + "-"
		}
	}
	return features, nil
}

// Object translates one to a target ID. It keeps the features that the old code needs.
func Object(o *codeobject.Object, to string) (*rewrite.Result, error) {
	target, wanted := isa.SplitID(to)
	arch, _ := isa.ArchOf(target)
	if _, real := codeobject.Machine(target); !real || strings.HasSuffix(target, "-generic") || !Covers(o.Target, to) {
		return nil, fmt.Errorf("softwave does not translate from %s to %s; it covers %s", o.Target, target, Pairs)
	}
	if err := isa.CheckFeatures(arch, wanted); err != nil {
		return nil, err
	}
	features, err := joinFeatures(o.Features, wanted)
	if err != nil {
		return nil, err
	}
	gpu, _ := model.Named(arch.String())
	job := rewrite.Job{Object: o, Target: target, Features: features, NewPass: func(u *rewrite.Unit) rewrite.Pass {
		return &pass{target: target, lds: uint32(gpu.LDSPerGroup), modes: sync.OnceValue(func() []uint64 { return findModes(u) }),
			pending: sync.OnceValue(func() []uint64 { return findPending(u) })}
	}}
	return job.Run()
}

// pass translates a unit.
type pass struct {
	target string
	lds    uint32 // the bytes that a group may have
	// What may be so as each block begins: see mode.go and waits.go.
	modes, pending func() []uint64
}
