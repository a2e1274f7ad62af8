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
