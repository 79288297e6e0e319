//go:build !purego

#include "textflag.h"

// The assembler does not know PREFETCHW.
#define PREFETCHW_AX BYTE $0x0f; BYTE $0x0d; BYTE $0x08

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

// func prefetchToWrite(address unsafe.Pointer)
TEXT ·prefetchToWrite(SB), NOSPLIT, $0-8
	MOVQ address+0(FP), AX
	PREFETCHW_AX
	RET

// func prefetchThreeLines(address uintptr)
TEXT ·prefetchThreeLines(SB), NOSPLIT, $0-8
	MOVQ       address+0(FP), AX
	PREFETCHT0 (AX)
	PREFETCHT0 64(AX)
	PREFETCHT0 128(AX)
	RET

// func prefetchPairAndLock(a, b *bucket, lock *sync.Mutex)
TEXT ·prefetchPairAndLock(SB), NOSPLIT, $0-24
	MOVQ       a+0(FP), AX
	PREFETCHT0 (AX)
	MOVQ       b+8(FP), AX
	PREFETCHT0 (AX)
	MOVQ       lock+16(FP), AX
	PREFETCHW_AX
	RET
