package resp

import (
	"slices"
	"strings"

	"github.com/tandemcache/tandem/internal/auth"
)

// foreignCommands are Redis's commands that Tandem may lack. ACL rules can name
// them, so that a file written for Redis loads.
const foreignCommands = `
	bgrewriteaof failover fcall fcall_ro lolwut migrate psync replconf replicaof restore-asking slaveof sync
	trimslots waitaof pfadd pfcount pfdebug pfmerge pfselftest
	geoadd geodist geohash geopos georadius georadius_ro georadiusbymember georadiusbymember_ro geosearch geosearchstore
	xack xackdel xadd xautoclaim xclaim xdel xdelex xlen xnack xpending xrange xread xreadgroup xrevrange xsetid xtrim
	function|dump function|kill function|restore function|stats memory|malloc-stats module|load module|loadex module|unload`

// Catalog returns a lookup of command names, for checking ACL rules.
func Catalog() auth.Catalog {
	t := newTable(families())
	return func(name string) (known, hasSubcommands bool) {
		if cmd := t.byName[name]; cmd != nil {
			return true, len(cmd.subcommands) > 0
		}
		// Redis has subcommands of these that Tandem does not list.
		if parent, _, isSubcommand := strings.Cut(name, "|"); slices.Contains([]string{"cluster", "debug", "hotkeys", "xgroup", "xinfo"}, parent) {
			return true, !isSubcommand
		}
		return slices.Contains(strings.Fields(foreignCommands), name), false
	}
}
