// Package instructions runs every supported instruction of every target on both
// engines, and compares the whole state of the wave with what a reference in
// plain Go gives. The reference is written from the ISA manuals and shares no
// code with package lift or the engines; it does rely on isa.Decode, which is
// checked against LLVM. The test fails if a supported instruction has no reference.
//
// Each instruction is checked in one encoding. With -exhaustive it is checked in
// all of them, and with other operands and modifiers as well.
package instructions
