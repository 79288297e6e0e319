package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tandemcache/tandem/memcache"
)

// memcachedFlags are the options of memcached that have no other spelling here.
// Their long names are memcached's too.
type memcachedFlags struct {
	MemoryLimit      count    `short:"m" env:"-" placeholder:"MIB" help:"--maxmemory in MiB."`
	DisableEvictions bool     `short:"M" env:"-" help:"The same as --maxmemory-policy noeviction."`
	MaxItemSize      itemSize `short:"I" placeholder:"SIZE" default:"1m" help:"The largest item that a memcached client may store (${default})."`
	DisableFlushAll  bool     `short:"F" help:"Refuse memcached's flush_all."`

	SlabGrowthFactor *float64 `short:"f" env:"-" hidden:""`
	SlabMinSize      *count   `short:"n" env:"-" hidden:""`
	Extended         []string `short:"o" env:"-" hidden:""`
	UDPPort          *port    `short:"U" env:"-" hidden:"" name:"udp-port"`
	Protocol         string   `short:"B" env:"-" hidden:""`
}

func (f *memcachedFlags) apply(l *launch) error {
	if f.UDPPort != nil && *f.UDPPort != 0 {
		return errors.New("-U: there is no UDP port; only -U 0 is accepted")
	}
	if f.Protocol != "" && f.Protocol != "auto" {
		return errors.New("-B: the memcached port speaks all three protocols; only -B auto is accepted")
	}
	l.config.MaxItemSize, l.config.DisableFlushAll = int(f.MaxItemSize), f.DisableFlushAll
	tuning := slices.DeleteFunc(f.Extended, func(option string) bool {
		seconds, isTimeout := strings.CutPrefix(option, "idle_timeout=")
		if isTimeout {
			l.config.Settings["memcache-timeout"] = seconds
		}
		return isTimeout
	})
	given := map[string]bool{
		"-f": f.SlabGrowthFactor != nil, "-n": f.SlabMinSize != nil, "-o": len(tuning) > 0,
		"-U": f.UDPPort != nil, "-B": f.Protocol != "",
	}
	maps.DeleteFunc(given, func(_ string, isGiven bool) bool { return !isGiven })
	if len(given) > 0 {
		l.log.Info("ignoring options that only tune memcached's insides", "options", strings.Join(slices.Sorted(maps.Keys(given)), " "))
	}
	return nil
}

// checkItemSize holds -I to memcached's rule, and says when the store's own is stricter.
func (f *memcachedFlags) checkItemSize(l *launch) error {
	size, e := int(f.MaxItemSize), l.cache.Engine()
	switch {
	case size <= max(e.MaxValueSize(), memcache.DefaultMaxItemSize):
	case int64(size) > e.Limit()/2:
		return fmt.Errorf("-I: %d bytes is more than half of the memory limit", size)
	default:
		l.log.Warn("-I is lowered: a value stops at 64 MiB, or a quarter of the memory limit", "wanted", size, "allowed", e.MaxValueSize())
	}
	return nil
}

// explainRefusal rewords the parser's complaint about an unknown short option,
// whose guess at what was meant is of no use, and says what to do instead.
func explainRefusal(err error) error {
	rest, unknown := strings.CutPrefix(err.Error(), "unknown flag -")
	if !unknown || rest == "" || rest[0] == '-' {
		return err
	}
	advice, known := map[byte]string{
		'd': "tandem stays in the foreground, so leave that to a service manager",
		'S': "SASL is on whenever there is a password, so use --requirepass or --aclfile",
		'Y': "use --requirepass-file or --aclfile",
		'Z': "use --tls-cert and --tls-key",
		'e': "use --dir for warm restarts",
	}[rest[0]]
	if !known {
		advice = "see tandem --help"
	}
	return fmt.Errorf("-%c is not supported: %s", []rune(rest)[0], advice)
}
