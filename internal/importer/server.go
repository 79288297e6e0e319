package importer

import (
	"context"
	"errors"
	"strings"

	"github.com/gomodule/redigo/redis"
)

// A call is one RESP command and, once it has run, its answer.
type call struct {
	name  string
	args  redis.Args
	key   string // what a cluster routes it by
	reply any
	err   error // an error reply, which concerns this command alone
}

// about makes a command whose first argument is key.
func about(key, name string, args ...any) *call {
	return &call{name: name, key: key, args: append(redis.Args{key}, args...)}
}

// refused tells an error reply from a broken connection.
func refused(err error) bool {
	_, ok := errors.AsType[redis.Error](err)
	return ok
}

// A server is one database of a Redis or a Tandem. It is safe for concurrent use.
type server struct {
	addr string
	db   int
	pool redis.Pool
}

// server sends greeting, if there is one, on each new connection, and lets it be refused.
func (e Endpoint) server(addr string, db int, greeting *call) *server {
	dial := func(ctx context.Context) (redis.Conn, error) {
		conn, err := redis.DialContext(ctx, "tcp", addr,
			redis.DialDatabase(db), redis.DialUsername(e.User), redis.DialPassword(e.Password),
			redis.DialUseTLS(e.TLS != nil), redis.DialTLSConfig(e.TLS), redis.DialTLSHandshakeTimeout(e.Timeout),
			redis.DialConnectTimeout(e.Timeout), redis.DialReadTimeout(e.Timeout), redis.DialWriteTimeout(e.Timeout))
		if err == nil && greeting != nil {
			_, _ = conn.Do(greeting.name, greeting.args...) // if the connection broke, its next use says so
		}
		return conn, err
	}
	return &server{addr: addr, db: db, pool: redis.Pool{DialContext: dial, MaxIdle: 4 * workers}}
}

func (s *server) close() { _ = s.pool.Close() }

// run pipelines calls. It never repeats one, since a part of a list must not be sent twice.
func (s *server) run(ctx context.Context, calls []*call) error {
	if err := ctx.Err(); err != nil || len(calls) == 0 {
		return err
	}
	conn, err := s.pool.GetContext(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	for _, c := range calls {
		if err := conn.Send(c.name, c.args...); err != nil {
			return err
		}
	}
	if err := conn.Flush(); err != nil {
		return err
	}
	for _, c := range calls {
		if c.reply, c.err = conn.Receive(); c.err != nil && !refused(c.err) {
			return c.err
		}
	}
	return nil
}

func (s *server) do(ctx context.Context, name string, args ...any) (any, error) {
	c := &call{name: name, args: args}
	if err := s.run(ctx, []*call{c}); err != nil {
		return nil, err
	}
	return c.reply, c.err
}

// info returns the fields of an INFO reply.
func (s *server) info(ctx context.Context, sections ...any) (map[string]string, error) {
	text, err := redis.String(s.do(ctx, "INFO", sections...))
	fields := map[string]string{}
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
			fields[name] = value
		}
	}
	return fields, err
}
