package server

import (
	"cmp"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/tandemcache/tandem/internal/settings"
	"github.com/tandemcache/tandem/internal/wire"
)

func (s *Server) applySettings(config Config) error {
	if config.LogLevel != nil {
		s.resp.Settings.Add(logLevelSetting(config.LogLevel))
	}
	s.resp.Settings.Add(s.memcache.Idle.Setting("memcache-timeout"))
	var changes []settings.Pair
	for name, value := range config.Settings {
		changes = append(changes, settings.Pair{Name: name, Value: value})
	}
	return s.resp.Settings.Set(changes...)
}

// logLevelSetting goes by Redis's names for levels.
func logLevelSetting(level *slog.LevelVar) settings.Setting {
	names := []string{"debug", "verbose", "notice", "warning", "nothing"}
	levels := []slog.Level{slog.LevelDebug - 1, slog.LevelDebug, slog.LevelInfo, slog.LevelWarn, slog.LevelError + 1}
	return settings.Choice("loglevel", names, func() string {
		at, _ := slices.BinarySearch(levels, level.Level())
		return names[min(at, len(names)-1)]
	}, func(name string) { level.Set(levels[slices.Index(names, name)]) })
}

// declareSettings shows in CONFIG GET what the Config has fixed.
func (s *Server) declareSettings(config Config) {
	var hosts []string
	var ports, paths [wire.Protocols]string
	for _, l := range s.listeners {
		p := l.frontend.Protocol()
		if tcp, isTCP := l.addr.(*net.TCPAddr); isTCP {
			hosts, ports[p] = append(hosts, tcp.IP.String()), cmp.Or(ports[p], strconv.Itoa(tcp.Port))
		}
		paths[p] = cmp.Or(paths[p], l.Path)
	}
	slices.Sort(hosts)
	s.resp.Settings.Add(
		settings.Fixed("bind", strings.Join(slices.Compact(hosts), " ")),
		settings.Fixed("port", cmp.Or(ports[wire.RESP], "0")),
		settings.Fixed("memcache-port", cmp.Or(ports[wire.Memcache], "0")),
		settings.Fixed("unixsocket", paths[wire.RESP]),
		settings.Fixed("memcache-socket", paths[wire.Memcache]),
		settings.Fixed("io-threads", strconv.Itoa(config.Threads)),
	)
}
