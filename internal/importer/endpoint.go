package importer

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// AllDatabases, as an Endpoint's DB, stands for every database that has keys.
const AllDatabases = -1

// An Endpoint is a server and the way into it.
type Endpoint struct {
	Addr           string
	Redis          bool
	DB             int
	User, Password string
	TLS            *tls.Config // nil for plain TCP
	// Timeout bounds connecting, each wait for a reply, and the wait for a busy source.
	Timeout time.Duration
}

// Parse returns e with the address in text, which is HOST:PORT or a URL:
// memcached:// or redis://, or with TLS, configured by secure, memcacheds://
// or rediss://. Errors do not repeat text, which may hold a password.
func (e Endpoint) Parse(text string, secure *tls.Config) (Endpoint, error) {
	e.DB = AllDatabases
	if !strings.Contains(text, "://") {
		if _, _, err := net.SplitHostPort(text); err != nil || strings.Contains(text, "@") {
			return e, errors.New("an address is HOST:PORT, or a memcached:// or redis:// URL")
		}
		e.Addr = text
		return e, nil
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.RawQuery != "" || u.Fragment != "" {
		return e, errors.New("a URL is SCHEME://[USER:PASSWORD@]HOST[:PORT][/DB], with special characters percent-encoded")
	}
	port := "11211"
	switch u.Scheme {
	case "redis", "rediss":
		e.Redis, port = true, "6379"
	case "memcached", "memcacheds":
	default:
		return e, fmt.Errorf("unknown scheme %q: use memcached, memcacheds, redis or rediss", u.Scheme)
	}
	if u.Scheme == "rediss" || u.Scheme == "memcacheds" {
		e.TLS = secure
	}
	e.Addr = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
	if u.User != nil {
		e.User = u.User.Username()
		if password, given := u.User.Password(); given {
			e.Password = password
		}
	}
	if db := strings.TrimPrefix(u.Path, "/"); db != "" {
		if e.DB, err = strconv.Atoi(db); err != nil || e.DB < 0 || !e.Redis {
			return e, errors.New("only a Redis database number can follow the port")
		}
	}
	return e, nil
}
