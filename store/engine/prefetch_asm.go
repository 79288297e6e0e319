//go:build (amd64 || arm64) && !purego

package engine

import (
	"sync"
	"unsafe"
)

// prefetch asks the processor to load so many cache lines from each address.
// It never faults. lines must be positive.
//
//go:noescape
func prefetch(addresses []uintptr, lines int)

// prefetchToWrite asks it to take one line away from the other cores.
//
//go:noescape
func prefetchToWrite(address unsafe.Pointer)

// prefetchThreeLines loads the start of an item. The processor follows on by
// itself through a longer one.
func prefetchThreeLines(address uintptr)

// prefetchPairAndLock loads two buckets, and does prefetchToWrite for a lock.
//
//go:noescape
func prefetchPairAndLock(a, b *bucket, lock *sync.Mutex)
