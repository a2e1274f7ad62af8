// Package differential runs the same C++ functions on the host and on the GPU,
// with random and edge inputs, and compares the results. The functions are in
// testdata. By default it covers gfx90a, gfx942 and gfx1100; set
// SOFTWAVE_TEST_TARGETS to "all", or to a list such as "gfx900,gfx1201/64".
package differential
