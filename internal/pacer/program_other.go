//go:build !linux

package pacer

func unmapProgram() {}
