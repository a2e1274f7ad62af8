package finding

import "fmt"

// These are the words for a missing wait, which both check and lint find.

// BeforeLoad is what a kernel did to a register too soon.
func BeforeLoad(register string, overwrites bool) string {
	did := "used"
	if overwrites {
		did = "overwrote"
	}
	return fmt.Sprintf("%s %s before waiting for its load", did, register)
}

// WaitFor is the advice to put a wait before an instruction.
func WaitFor(counter string, left int, instruction string) string {
	return fmt.Sprintf("wait for %s(%d) before %s", counter, left, instruction)
}

// Earlier is the role of the first instruction of a hazard.
const Earlier = "after the instruction"
