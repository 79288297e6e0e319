package monitor

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/tandemcache/tandem/internal/auth"
)

// A user sees over HTTP what the commands that it may run would tell it.

func mayRun(user *auth.User, name string, categories auth.Category) bool {
	return user.Check(&auth.Request{Command: auth.Command{Name: name, Categories: categories}}) == nil
}

func mayReadStatistics(user *auth.User) bool { return mayRun(user, "info", auth.Slow|auth.Dangerous) }

func mayListClients(user *auth.User) bool {
	return mayRun(user, "client|list", auth.Admin|auth.Slow|auth.Dangerous|auth.Connection)
}

func mayListKeys(user *auth.User) bool {
	return user.MayReadAllKeys(auth.Command{Name: "scan", Categories: auth.Keyspace | auth.Read | auth.Slow})
}

// admit returns the request's user, or answers it with a refusal and returns nil.
func (m *Monitor) admit(w http.ResponseWriter, r *http.Request) *auth.User {
	remote, err := netip.ParseAddrPort(r.RemoteAddr)
	if err != nil {
		http.Error(w, "the client's address is unknown", http.StatusForbidden)
		return nil
	}
	authority, peer := m.options.Auth, auth.Peer{Addr: remote.Addr().Unmap()}
	user := authority.Admit(peer)

	// A web page can point its own name at this server, and so read it through
	// the browser of somebody who is trusted. It cannot know a password, so
	// scrapers and probes that need one may use any name.
	forMachines := r.URL.Path == metricsPath || r.URL.Path == healthPath
	if !m.isOwnName(r.Host) && (user != nil || !forMachines) {
		http.Error(w, "this server is not known by that name: use its address, or add the name with --http-host", http.StatusMisdirectedRequest)
		return nil
	}
	if name, password, given := r.BasicAuth(); given {
		if user = authority.Login(peer, []byte(name), []byte(password)); user == nil {
			authority.Log.AddFailedLogin([]byte(name), "addr="+r.RemoteAddr+" protocol=http")
		}
	}
	if user == nil {
		w.Header().Set("WWW-Authenticate", `Basic realm="Tandem", charset="UTF-8"`)
		http.Error(w, `log in with the server's password, as the user "default", or as an ACL user`, http.StatusUnauthorized)
		return nil
	}
	if r.URL.Path != healthPath && !mayReadStatistics(user) {
		http.Error(w, "this user may not run INFO", http.StatusForbidden)
		return nil
	}
	return user
}

func (m *Monitor) isOwnName(hostHeader string) bool {
	host := strings.TrimSuffix((&url.URL{Host: hostHeader}).Hostname(), ".")
	is := func(name string) bool { return strings.EqualFold(host, name) }
	_, err := netip.ParseAddr(host)
	// Browsers always send the header; HTTP/1.0 health checks may not.
	return err == nil || hostHeader == "" || is("localhost") || slices.ContainsFunc(m.options.Hosts, is)
}
