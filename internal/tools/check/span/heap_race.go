//go:build race

package span

// A table shadows GPU memory, and its accesses are ordered only as the kernels' own are.
// Go's race detector cannot see that order, so tables join GPU memory outside the heap that it watches.
const large = 0
