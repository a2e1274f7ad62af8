// Package translation measures `softwave translate` on Debian's rocBLAS and ggml, from gfx90a to gfx942.
// It has only tests, which `make test-translation` sets up and runs.
package translation
