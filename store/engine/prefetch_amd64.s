//go:build !purego

#include "textflag.h"

// func prefetch(addresses []uintptr, lines int)
TEXT ·prefetch(SB), NOSPLIT, $0-32
	MOVQ addresses_base+0(FP), SI
	MOVQ addresses_len+8(FP), CX

next:
	DECQ CX
	JLT  done
	MOVQ (SI), AX
	ADDQ $8, SI
	MOVQ lines+24(FP), DX

line:
	PREFETCHT0 (AX)
	ADDQ       $64, AX
	DECQ       DX
	JNE        line
	JMP        next

done:
	RET
