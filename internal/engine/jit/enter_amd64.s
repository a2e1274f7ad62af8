#include "go_asm.h"
#include "textflag.h"

// Compiled code keeps the context in R15 and the wave in R13, may change any
// other register but SP and BP, and uses no stack beyond one nested call.
// The queue's first field is the current wave.
TEXT ·enter(SB), NOSPLIT, $16-8
	MOVQ c+0(FP), R15
	MOVQ Context_Queue(R15), R13
	MOVQ Context_Next(R15), AX
	CALL AX
	VZEROUPPER
	RET
