package model

import (
	"slices"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// This file says which code runs on a model, by its target ID. Code that leaves a feature out runs with it on or off.

// With gives the model with some features.
func (m *Model) With(features string) (*Model, error) {
	if err := isa.CheckFeatures(m.Arch, features); err != nil {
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
	if m.Arch.Has(isa.SRAMECC) {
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
	case strings.Contains(m.Features, "sramecc") || !m.Arch.Has(isa.SRAMECC):
	case strings.Contains(id, "sramecc"):
		suited.SRAMECC = strings.Contains(id, "sramecc+")
	case strings.HasPrefix(id, "gfx9-generic"): // it has no such feature, so its code counts on there being no ECC
		suited.SRAMECC = false
	}
	return &suited
}

// Runs reports whether the model has the instructions of a target ID, whatever its features.
func (m *Model) Runs(id string) bool {
	target, _ := isa.SplitID(id)
	return target == m.Target || m.Arch.RunsGeneric(target)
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
	if m.Arch.Has(isa.SRAMECC) {
		id += eccFeature(m.SRAMECC)
	}
	if m.Arch.Has(isa.XNACK) {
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
