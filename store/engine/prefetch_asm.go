//go:build (amd64 || arm64) && !purego

package engine

import "unsafe"

// prefetch asks the processor to load so many cache lines from each address.
// It never faults. lines must be positive.
//
//go:noescape
func prefetch(addresses []uintptr, lines int)

// prefetchToWrite asks it to take one line away from the other cores.
//
//go:noescape
func prefetchToWrite(address unsafe.Pointer)
