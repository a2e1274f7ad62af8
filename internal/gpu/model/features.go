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

// XNACK reports whether a process starts with XNACK on, as it does if Linux was started with amdgpu.noretry=0.
func (m *Model) XNACK() bool { return strings.Contains(m.Features, "xnack+") }

// AllowsXNACK reports whether a process may turn XNACK on. From gfx90a, each process can choose; after gfx9, Linux lets none.
func (m *Model) AllowsXNACK() bool {
	return m.Arch.Has(isa.XNACK) && m.WaveSize == 64 && (m.XNACK() || m.TargetVersion() >= 90010)
}

// WhyNoXNACK explains that it does not.
func (m *Model) WhyNoXNACK() string {
	if with, err := m.With(":xnack+"); err == nil && with.AllowsXNACK() {
		return m.Target + " has it only for a whole machine, as with --gpu " + m.Target + ":xnack+"
	}
	return "Linux does not offer it on " + m.Target
}

// WithXNACK gives the model as a process has it that has asked for a mode.
func (m *Model) WithXNACK(on bool) *Model {
	with := *m
	if with.Features = xnackFeatures.Replace(m.Features); on && m.AllowsXNACK() {
		with.Features += ":xnack+"
	}
	return &with
}

var xnackFeatures = strings.NewReplacer(":xnack+", "", ":xnack-", "")

// Loads reports whether the runtime would load code of a target ID on the model.
func (m *Model) Loads(id string) bool {
	return m.Runs(id) && m.HasECCOf(id) && (!strings.Contains(id, "xnack") || strings.Contains(id, "xnack+") == m.XNACK())
}

// ID is the model's target ID, as the runtime would give it.
func (m *Model) ID() string {
	id := m.Target
	if m.Arch.Has(isa.SRAMECC) {
		id += eccFeature(m.SRAMECC)
	}
	if m.Arch.Has(isa.XNACK) {
		id += map[bool]string{false: ":xnack-", true: ":xnack+"}[m.XNACK()]
	}
	return id
}

// For picks a built-in model for a file that holds code of some target IDs: one that loads the first that any
// does, with ECC off or XNACK on if need be. Failing that it gives one that has their instructions, or else the default.
func For(ids []string) *Model {
	for _, suits := range []func(*Model, string) bool{(*Model).Loads, (*Model).Runs} {
		for _, id := range ids {
			for _, m := range All() {
				if !m.HasECCOf(id) && !slices.ContainsFunc(ids, m.Loads) {
					m = m.WithECC(!m.SRAMECC)
				}
				if with, err := m.With(":xnack+"); err == nil && with.AllowsXNACK() && with.Loads(id) && !slices.ContainsFunc(ids, m.Loads) {
					m = with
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
