//go:build profile

package main

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"runtime/pprof"
	"time"

	"github.com/google/renameio/v2"
)

// The binary that "make profile" builds records the CPU profiles that become
// default.pgo. It may be killed at any time, so each covers a short stretch.
func init() {
	go func() {
		for i := 0; ; i++ {
			if err := recordProfile(fmt.Sprintf("%s.%d-%d.pprof", os.Args[0], os.Getpid(), i)); err != nil {
				log.Fatal(err)
			}
		}
	}()
}

func recordProfile(path string) error {
	var profile bytes.Buffer
	if err := pprof.StartCPUProfile(&profile); err != nil {
		return err
	}
	time.Sleep(2 * time.Second)
	pprof.StopCPUProfile()
	return renameio.WriteFile(path, profile.Bytes(), 0o600)
}
