//go:build unix && !linux && !race

package engine

import "golang.org/x/sys/unix"

const releaseAdvice = unix.MADV_FREE

func allowHugePages([]byte, bool) {}
func populate([]byte)             {}
