//go:build !purego

#include "textflag.h"

// func prefetch(addresses []uintptr, lines int)
TEXT ·prefetch(SB), NOSPLIT, $0-32
	MOVD addresses_base+0(FP), R0
	MOVD addresses_len+8(FP), R1

next:
	CBZ    R1, done
	SUB    $1, R1
	MOVD.P 8(R0), R2
	MOVD   lines+24(FP), R3

line:
	PRFM (R2), PLDL1KEEP
	ADD  $64, R2
	SUB  $1, R3
	CBNZ R3, line
	B    next

done:
	RET

// func prefetchToWrite(address unsafe.Pointer)
TEXT ·prefetchToWrite(SB), NOSPLIT, $0-8
	MOVD address+0(FP), R0
	PRFM (R0), PSTL1KEEP
	RET

// func prefetchThreeLines(address uintptr)
TEXT ·prefetchThreeLines(SB), NOSPLIT, $0-8
	MOVD address+0(FP), R0
	PRFM (R0), PLDL1KEEP
	PRFM 64(R0), PLDL1KEEP
	PRFM 128(R0), PLDL1KEEP
	RET

// func prefetchPairAndLock(a, b *bucket, lock *sync.Mutex)
TEXT ·prefetchPairAndLock(SB), NOSPLIT, $0-24
	MOVD a+0(FP), R0
	PRFM (R0), PLDL1KEEP
	MOVD b+8(FP), R0
	PRFM (R0), PLDL1KEEP
	MOVD lock+16(FP), R0
	PRFM (R0), PSTL1KEEP
	RET
