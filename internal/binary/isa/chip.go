package isa

// Chip is what a wave can observe of the card that it runs on, besides the instruction set.
// Recordings store it as JSON.
type Chip struct {
	// SRAMECC says that registers have ECC, so that a 16-bit load clears the other half of its register.
	SRAMECC bool `json:"sramecc"`

	// How the compute units are grouped. Engines is that of all dies, and Arrays that of one engine.
	Dies    uint16 `json:"dies"`
	Engines uint16 `json:"shader_engines"`
	Arrays  uint16 `json:"arrays_per_engine"`
	Units   uint16 `json:"compute_units"`
	Slots   uint16 `json:"waves_per_simd"`

	LDSGranule uint16 `json:"lds_granule"` // bytes
}

// HasSRAMECC reports whether the target feature sramecc exists.
func (a Arch) HasSRAMECC() bool { return a >= GFX906 && a <= GFX950 || a == GFX1250 }

// HasXNACK reports whether the target feature xnack exists.
func (a Arch) HasXNACK() bool { return a <= GFX1010 || a == GFX1250 }

// UnifiedRegisters reports whether AGPRs follow the VGPRs in one file.
func (a Arch) UnifiedRegisters() bool { return a >= GFX90A && a <= GFX950 }

// ArchitectedScratch reports whether the hardware sets FLAT_SCRATCH. Otherwise a
// kernel is given a buffer descriptor and an offset, and sets it itself.
func (a Arch) ArchitectedScratch() bool { return a == GFX942 || a == GFX950 || a.Generation() >= 11 }

// PreloadsArguments reports whether a kernel may ask for arguments in its user SGPRs.
func (a Arch) PreloadsArguments() bool { return a.UnifiedRegisters() || a == GFX1250 }
