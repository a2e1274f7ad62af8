//go:build !arm64

package interp

import "sync/atomic"

// fence orders all earlier accesses before all later ones, as any locked instruction of x86 does.
func fence() {
	var word atomic.Uint32
	word.Add(1)
}
