//go:build !race

package span

// large is the size from which a table is mapped, and not on Go's heap.
const large = 64 << 10
