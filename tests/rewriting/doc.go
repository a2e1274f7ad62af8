// Package rewriting tests translate and instrument on whole programs and on code that strains them. It has only tests.
// What stands for each instruction is tested in tests/instructions, and compiled arithmetic in tests/differential.
package rewriting
