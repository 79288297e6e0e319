// Package background keeps long work out of the way of requests.
package background

import "runtime"

// Yield lets other goroutines run, and then other threads. An event loop that
// shares the caller's core would otherwise wait out a time slice of the kernel.
// Call it several times a millisecond, with no lock held.
func Yield() {
	runtime.Gosched()
	yieldThread()
}
