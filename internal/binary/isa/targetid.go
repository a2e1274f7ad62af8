package isa

import (
	"fmt"
	"slices"
	"strings"
)

// This file reads target IDs. One is a target and the features that its code
// needs to be on or off, such as gfx90a:sramecc+:xnack-.

// otherTargets holds the targets that have an instruction set's opcodes, besides the one that it is named after.
var otherTargets = [numArchs][]string{
	GFX900:  {"gfx902", "gfx909", "gfx90c", "gfx9-generic"},
	GFX942:  {"gfx940", "gfx941", "gfx9-4-generic"},
	GFX1010: {"gfx10-1-generic"},
	GFX1030: {"gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036", "gfx10-3-generic"},
	GFX1100: {"gfx1101", "gfx1102", "gfx1103", "gfx11-generic"},
	GFX1150: {"gfx1151", "gfx1152", "gfx1153"},
	GFX1200: {"gfx1201", "gfx12-generic"},
	GFX1250: {"gfx12-5-generic"},
}

// genericTargets holds the instruction sets that run the code of each generic target.
var genericTargets = map[string]Feature{
	"gfx9-generic":    gfx900 | gfx906,
	"gfx9-4-generic":  gfx94x,
	"gfx10-1-generic": gfx1010,
	"gfx10-3-generic": gfx1030,
	"gfx11-generic":   gfx11,
	"gfx12-generic":   gfx1200,
	"gfx12-5-generic": gfx1250,
}

// Targets lists every target that ArchOf knows.
func Targets() []string {
	var all []string
	for a, others := range otherTargets {
		all = append(append(all, archNames[a]), others...)
	}
	return all
}

// ArchOf gives the instruction set of a target ID, which may be a generic one such as gfx11-generic.
func ArchOf(id string) (Arch, bool) {
	target, _ := SplitID(id)
	for a, others := range otherTargets {
		if slices.Contains(others, target) {
			return Arch(a), true
		}
	}
	return ArchNamed(target)
}

// RunsGeneric reports whether a target is a generic one whose code the instruction set runs.
func (a Arch) RunsGeneric(target string) bool { return a.Has(genericTargets[target]) }

// SplitID divides a target ID into its target, and its features with their colons.
func SplitID(id string) (target, features string) {
	target, _, _ = strings.Cut(id, ":")
	return target, id[len(target):]
}

// CheckFeatures fails unless an instruction set has each of some features.
func CheckFeatures(arch Arch, features string) error {
	seen := map[string]bool{}
	for _, feature := range strings.Split(features, ":")[1:] {
		name := strings.TrimRight(feature, "+-")
		switch has, known := map[string]bool{"sramecc": arch.Has(SRAMECC), "xnack": arch.Has(XNACK)}[name]; {
		case !known || len(feature) != len(name)+1:
			return fmt.Errorf("there is no target feature %q; give sramecc+, sramecc-, xnack+ or xnack-", feature)
		case seen[name]:
			return fmt.Errorf("the feature %s is given twice", name)
		case !has && feature != name+"-":
			return fmt.Errorf("%v has no feature %s; leave it out", arch, name)
		}
		seen[name] = true
	}
	return nil
}
