#include "textflag.h"

// func Prefetch(first, second unsafe.Pointer)
TEXT ·Prefetch(SB), NOSPLIT|NOFRAME, $0-16
	MOVQ first+0(FP), AX
	MOVQ second+8(FP), BX
	PREFETCHT0 (AX)
	PREFETCHT0 (BX)
	RET

// func PrefetchEach(starts []unsafe.Pointer, offset uintptr)
TEXT ·PrefetchEach(SB), NOSPLIT|NOFRAME, $0-32
	MOVQ  starts_base+0(FP), SI
	MOVQ  starts_len+8(FP), CX
	MOVQ  offset+24(FP), BX
	TESTQ CX, CX
	JEQ   done

next:
	MOVQ       (SI), AX
	PREFETCHT0 (AX)
	PREFETCHT0 (AX)(BX*1)
	ADDQ       $8, SI
	DECQ       CX
	JNE        next

done:
	RET
