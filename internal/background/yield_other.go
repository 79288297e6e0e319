//go:build !linux

package background

func yieldThread() {}
