#include "textflag.h"

// func Prefetch(first, second unsafe.Pointer)
TEXT ·Prefetch(SB), NOSPLIT|NOFRAME, $0-16
	MOVD first+0(FP), R0
	MOVD second+8(FP), R1
	PRFM (R0), PLDL1KEEP
	PRFM (R1), PLDL1KEEP
	RET

// func PrefetchEach(starts []unsafe.Pointer, offset uintptr)
TEXT ·PrefetchEach(SB), NOSPLIT|NOFRAME, $0-32
	MOVD starts_base+0(FP), R0
	MOVD starts_len+8(FP), R1
	MOVD offset+24(FP), R2
	CBZ  R1, done

next:
	MOVD.P 8(R0), R3
	PRFM   (R3), PLDL1KEEP
	ADD    R2, R3
	PRFM   (R3), PLDL1KEEP
	SUB    $1, R1
	CBNZ   R1, next

done:
	RET
