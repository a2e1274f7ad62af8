package amdhsa

// FromRegisters gives the descriptor that stands for COMPUTE_PGM_RSRC1, 2 and 3. Its entry is its own address.
// It leaves out PRIV, which drivers set on gfx11 to keep waves from being saved, and the address watch, which needs a debugger.
func FromRegisters(first, second, third uint32, wave32 bool) (d Descriptor) {
	d.Set(rsrc1+32*bit, first&^(1<<(Privileged%32)))
	d.Set(rsrc2+32*bit, second&^(1<<(AddressWatchException%32)))
	d.Set(rsrc3+32*bit, third)
	if wave32 {
		d.Set(Wave32, 1)
	}
	return d
}

// LDSBlocks is the field of COMPUTE_PGM_RSRC2 that the command processor fills in with a group's LDS.
const LDSBlocks = rsrc2 + 15 + 9*bit
