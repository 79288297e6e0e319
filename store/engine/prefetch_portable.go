//go:build !(amd64 || arm64) || purego

package engine

import "unsafe"

func prefetch([]uintptr, int)        {}
func prefetchToWrite(unsafe.Pointer) {}
