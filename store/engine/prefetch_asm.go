//go:build (amd64 || arm64) && !purego

package engine

// prefetch asks the processor to load so many cache lines from each address.
// It never faults. lines must be positive.
//
//go:noescape
func prefetch(addresses []uintptr, lines int)
