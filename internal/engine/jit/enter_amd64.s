#include "go_asm.h"
#include "textflag.h"

// Compiled code keeps the context in R15 and the wave in R13, may change any
// other register but SP and BP, and uses no stack beyond one nested call.
TEXT ·enter(SB), NOSPLIT, $16-16
	MOVQ c+0(FP), R15
	MOVQ wave+8(FP), R13
	MOVQ Context_next(R15), AX
	CALL AX
	VZEROUPPER
	RET
