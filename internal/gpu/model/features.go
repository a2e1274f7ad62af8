package model

import (
	"fmt"
	"slices"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// This file says which code runs on a model. A target ID is a target and its
// features, such as gfx90a:sramecc+:xnack-. Code that leaves a feature out runs with it on or off.

// SplitID divides a target ID into its target, and its features with their colons.
func SplitID(id string) (target, features string) {
	target, _, _ = strings.Cut(id, ":")
	return target, id[len(target):]
}

// CheckFeatures fails unless an instruction set has each of some features.
func CheckFeatures(arch isa.Arch, features string) error {
	seen := map[string]bool{}
	for _, feature := range strings.Split(features, ":")[1:] {
		name := strings.TrimRight(feature, "+-")
		switch has, known := map[string]bool{"sramecc": arch.HasSRAMECC(), "xnack": arch.HasXNACK()}[name]; {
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

// With gives the model with some features.
func (m *Model) With(features string) (*Model, error) {
	if err := CheckFeatures(m.Arch, features); err != nil {
		return nil, err
	}
	with := *m
	with.Features += features
	if strings.Contains(features, "sramecc") {
		with.SRAMECC = strings.Contains(features, "sramecc+")
	}
	return &with, nil
}

// WithECC gives the model as if the user had chosen its ECC, if it has the feature.
func (m *Model) WithECC(on bool) *Model {
	with := *m
	if m.Arch.HasSRAMECC() {
		with.SRAMECC, with.Features = on, eccFeature(on)
	}
	return &with
}

func eccFeature(on bool) string {
	if on {
		return ":sramecc+"
	}
	return ":sramecc-"
}

// SuitedTo gives the model with ECC as the code of a target ID expects it, unless the user has chosen.
func (m *Model) SuitedTo(id string) *Model {
	suited := *m
	switch {
	case strings.Contains(m.Features, "sramecc") || !m.Arch.HasSRAMECC():
	case strings.Contains(id, "sramecc"):
		suited.SRAMECC = strings.Contains(id, "sramecc+")
	case strings.HasPrefix(id, "gfx9-generic"): // it has no such feature, so its code counts on there being no ECC
		suited.SRAMECC = false
	}
	return &suited
}

var genericCovers = map[string][]isa.Arch{
	"gfx9-generic":    {isa.GFX900, isa.GFX906},
	"gfx9-4-generic":  {isa.GFX942, isa.GFX950},
	"gfx10-1-generic": {isa.GFX1010},
	"gfx10-3-generic": {isa.GFX1030},
	"gfx11-generic":   {isa.GFX1100, isa.GFX1150},
	"gfx12-generic":   {isa.GFX1200},
}

// Runs reports whether the model has the instructions of a target ID, whatever its features.
func (m *Model) Runs(id string) bool {
	target, _ := SplitID(id)
	return target == m.Target || slices.Contains(genericCovers[target], m.Arch)
}

// HasECCOf reports whether the model's ECC is as a target ID asks, if it asks.
func (m *Model) HasECCOf(id string) bool {
	return !strings.Contains(id, "sramecc") || strings.Contains(id, "sramecc+") == m.SRAMECC
}

// Loads reports whether the runtime would load code of a target ID on the model, where XNACK is always off.
func (m *Model) Loads(id string) bool {
	return m.Runs(id) && m.HasECCOf(id) && !strings.Contains(id, "xnack+")
}

// ID is the model's target ID, as the runtime would give it.
func (m *Model) ID() string {
	id := m.Target
	if m.Arch.HasSRAMECC() {
		id += eccFeature(m.SRAMECC)
	}
	if m.Arch.HasXNACK() {
		id += ":xnack-"
	}
	return id
}

// For picks a built-in model for a file that holds code of some target IDs: one that loads the first that any
// does, with ECC off if need be. Failing that it gives one that has their instructions, or else the default.
func For(ids []string) *Model {
	for _, suits := range []func(*Model, string) bool{(*Model).Loads, (*Model).Runs} {
		for _, id := range ids {
			for _, m := range All() {
				if !m.HasECCOf(id) && !slices.ContainsFunc(ids, m.Loads) {
					m = m.WithECC(!m.SRAMECC)
				}
				if suits(m, id) {
					return m
				}
			}
		}
	}
	m, _ := Named(Default)
	return m
}
