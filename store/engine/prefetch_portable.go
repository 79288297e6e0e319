//go:build !(amd64 || arm64) || purego

package engine

import (
	"sync"
	"unsafe"
)

func prefetch([]uintptr, int)                         {}
func prefetchToWrite(unsafe.Pointer)                  {}
func prefetchThreeLines(uintptr)                      {}
func prefetchPairAndLock(_, _ *bucket, _ *sync.Mutex) {}
