package resp

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/internal/settings"
	"github.com/tandemcache/tandem/internal/wire"
	"github.com/tandemcache/tandem/store/engine"
)

func configCommands() []command {
	return []command{{
		name: "config", arity: -2, summary: "Reads and changes settings.",
		subcommands: []command{
			{
				name: "get", arity: -3, flags: admin | noScript, run: (*conn).configGet,
				syntax: "pattern [pattern ...]", summary: "Returns the settings whose names match.",
			},
			{
				name: "set", arity: -4, flags: admin | noScript, run: (*conn).configSet,
				syntax: "name value [name value ...]", summary: "Changes settings: all of them, or none.",
			},
			{
				name: "resetstat", arity: 2, flags: admin | noScript | needsAll, run: (*conn).configResetStat,
				summary: "Sets the counters of INFO to zero.",
			},
			{
				name: "rewrite", arity: 2, flags: admin | noScript, run: (*conn).configRewrite,
				summary: "Fails, as it does in a Redis that has no configuration file.",
			},
			helpCommand(),
		},
	}}
}

func (c *conn) configGet(r *request) error {
	found := c.server.Settings.Get(stringArgs(r.args[2:])...)
	c.mapOf(len(found))
	for _, setting := range found {
		c.textField(setting.Name, setting.Value)
	}
	return nil
}

func (c *conn) configSet(r *request) error {
	if len(r.args)%2 != 0 {
		return errSyntax
	}
	var changes []settings.Pair
	for pair := range slices.Chunk(r.args[2:], 2) {
		changes = append(changes, settings.Pair{Name: string(pair[0]), Value: string(pair[1])})
	}
	if err := c.server.Settings.Set(changes...); err != nil {
		return err
	}
	c.ok()
	return nil
}

func (c *conn) configResetStat(*request) error {
	s := c.server
	c.tx.ResetCounters()
	s.hub.ResetTotals(wire.RESP)
	for reason := range s.hub.Dropped {
		s.hub.Dropped[reason].Store(0)
	}
	s.auth.Log.ResetTotals()
	s.limitRefusals.Store(0)
	s.protocolErrors.Store(0)
	s.scripts.resetStats()
	s.eachLoop((*loop).resetStats)
	c.ok()
	return nil
}

func (*conn) configRewrite(*request) error {
	return replyError("ERR The server is running without a config file")
}

// MinClientBudget is the least that maxmemory-clients can be.
const MinClientBudget = 1 << 20

func (s *Server) declareSettings() {
	const maxSlowLogLength = 100_000
	s.slowLogLength.Store(128)
	s.Settings.Add(
		s.memoryLimitSetting(), s.policySetting(), s.passwordSetting(), s.notifier.setting(),
		settings.Int("maxclients", 1, math.MaxInt32, s.hub.MaxClients.Load, s.hub.MaxClients.Store),
		settings.Int("slowlog-log-slower-than", -1, math.MaxInt64, s.slowMicros.Load, s.setSlowMicros),
		settings.Int("slowlog-max-len", 0, maxSlowLogLength, s.slowLogLength.Load, s.slowLogLength.Store),
		settings.Int("latency-monitor-threshold", 0, math.MaxInt64, s.spikeMillis.Load, s.spikeMillis.Store),
		settings.Int("acllog-max-len", 0, auth.MaxLogLength,
			func() int64 { return int64(s.auth.Log.Limit()) }, func(n int64) { s.auth.Log.SetLimit(int(n)) }),
		settings.Int("tracking-table-max-keys", 0, math.MaxInt64, s.tracked.MaxKeys, s.tracked.SetMaxKeys),
		settings.Fixed("aclfile", s.auth.File()),
		settings.Fixed("databases", strconv.Itoa(engine.Databases)),
		settings.Fixed("cluster-enabled", "no"),
		settings.Pinned("proto-max-bulk-len", strconv.Itoa(maxBulk)),
		settings.Pinned("appendonly", "no"),
		settings.Pinned("min-replicas-to-write", "0"),
		settings.Fixed("daemonize", "no"),
		settings.Fixed("enable-debug-command", "local"),
		settings.Bool("latency-tracking", func() bool { return !s.noHistograms.Load() }, func(on bool) { s.noHistograms.Store(!on) }),
		s.percentilesSetting(), s.idle.Setting("timeout"), s.clientBudgetSetting(),
		settings.Choice("acl-pubsub-default", []string{"allchannels", "resetchannels"}, func() string {
			return map[bool]string{true: "allchannels", false: "resetchannels"}[s.auth.OpenChannels()]
		}, func(rule string) { s.auth.SetOpenChannels(rule == "allchannels") }),
	)
	s.Settings.Add(s.scripts.settings()...)
	s.Settings.Add(inertSettings()...)
	s.Settings.Add(s.backupSettings()...)
	s.Settings.Add(s.hub.Upstream.Settings()...)
}

// memoryLimit is maxmemory, for which 0 is the largest store there can be.
func (s *Server) memoryLimit() int64 { return s.engine.Limit() % engine.MaxLimit }

func (s *Server) memoryLimitSetting() settings.Setting {
	return settings.Bytes("maxmemory", 0, engine.MaxLimit, s.memoryLimit, func(limit int64) {
		if limit == 0 {
			limit = engine.MaxLimit
		}
		s.engine.SetLimit(limit)
	})
}

// clientBudgetSetting takes 0 for no limit, as Redis does.
func (s *Server) clientBudgetSetting() settings.Setting {
	return settings.Bytes("maxmemory-clients", 0, math.MaxInt64, func() int64 { return s.hub.Budget.Load() % math.MaxInt64 }, func(bytes int64) {
		s.hub.Budget.Store(max(cmp.Or(bytes, math.MaxInt64), MinClientBudget))
	})
}

func (s *Server) passwordSetting() settings.Setting {
	return settings.Setting{Name: "requirepass", Get: s.auth.Password, Prepare: func(password string) (func(), error) {
		if len(password) >= maxGuestBulk {
			return nil, errors.New("the password must be shorter than 16 KiB")
		}
		return func() { _ = s.auth.SetPassword(password) }, nil // it refuses only a longer one
	}}
}

// inertSettings only tune what Tandem does not have: Redis's encodings, files and
// background jobs. They are kept and read back, so that tools which set them work.
func inertSettings() (list []settings.Setting) {
	for name, initial := range map[string]int64{
		"hash-max-listpack-entries": 512, "hash-max-listpack-value": 64,
		"zset-max-listpack-entries": 128, "zset-max-listpack-value": 64,
		"set-max-listpack-entries": 128, "set-max-listpack-value": 64, "set-max-intset-entries": 512,
		"list-compress-depth": 0, "hll-sparse-max-bytes": 3000, "stream-node-max-bytes": 4096, "stream-node-max-entries": 100,
		"hz": 10, "active-expire-effort": 1, "maxmemory-samples": 5, "maxmemory-eviction-tenacity": 10,
		"lfu-log-factor": 10, "lfu-decay-time": 1, "auto-aof-rewrite-percentage": 100, "auto-aof-rewrite-min-size": 64 << 20,
	} {
		get, set := settings.Held(initial)
		list = append(list, settings.Bytes(name, 0, math.MaxInt64, get, set))
	}
	getFill, setFill := settings.Held[int64](-2)
	list = append(list, settings.Int("list-max-listpack-size", math.MinInt32, math.MaxInt32, getFill, setFill))
	for i, setting := range list {
		if strings.Contains(setting.Name, "listpack") && !strings.HasPrefix(setting.Name, "set-") {
			list[i].Alias = strings.Replace(setting.Name, "listpack", "ziplist", 1)
		}
	}
	for name, initial := range map[string]bool{
		"lazyfree-lazy-eviction": false, "lazyfree-lazy-expire": false, "lazyfree-lazy-server-del": false,
		"lazyfree-lazy-user-del": false, "lazyfree-lazy-user-flush": false,
		"activedefrag": false, "activerehashing": true, "dynamic-hz": true, "rdbcompression": true, "aof-use-rdb-preamble": true,
	} {
		get, set := settings.Held(initial)
		list = append(list, settings.Bool(name, get, set))
	}
	getSync, setSync := settings.Held("everysec")
	getCheck, setCheck := settings.Held("no") // RESTORE always checks in full
	list = append(list, settings.Choice("sanitize-dump-payload", []string{"no", "yes", "clients"}, getCheck, setCheck))
	return append(list, saveSetting(), settings.Choice("appendfsync", []string{"everysec", "always", "no"}, getSync, setSync))
}

// saveSetting holds pairs of seconds and changes.
func saveSetting() settings.Setting {
	const longest = 1024
	get, set := settings.Held("")
	return settings.Setting{Name: "save", Get: get, Prepare: func(text string) (func(), error) {
		if len(text) > longest || strings.Trim(text, " 0123456789") != "" || len(strings.Fields(text))%2 != 0 {
			return nil, replyError("Invalid save parameters")
		}
		return func() { set(text) }, nil
	}}
}
