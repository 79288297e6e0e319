package memcache

import (
	"bytes"
	"fmt"

	"github.com/tandemcache/tandem/internal/auth"
)

const (
	saslPlain = "PLAIN"
	// loginKey is the key that clients conventionally log in with.
	loginKey = "auth"
)

func (s *session) peer() auth.Peer { return auth.Peer{Addr: s.conn.Remote.Addr(), Memcache: true} }

func (s *session) setUser(user *auth.User) {
	s.user = user
	s.conn.SetGuest(user == nil)
}

// describe names the client in the ACL log.
func (s *session) describe() string {
	return fmt.Sprintf("id=%d addr=%s protocol=memcache", s.conn.ID, s.conn.Remote)
}

// logIn leaves the connection as it was if the credentials are wrong.
func (s *session) logIn(name, password []byte) bool {
	s.tally(authCommands)
	user := s.front.authority.Login(s.peer(), name, password)
	if user == nil {
		s.tally(authErrors)
		s.front.authority.Log.AddFailedLogin(name, s.describe())
		return false
	}
	s.setUser(user)
	return true
}

// saslLogin takes the PLAIN message "[identity] NUL name NUL password".
func (s *session) saslLogin(r *request) {
	identity, rest, _ := bytes.Cut(r.value, []byte{0})
	name, password, ok := bytes.Cut(rest, []byte{0})
	if !ok || string(r.key) != saslPlain || len(identity) > 0 && !bytes.Equal(identity, name) {
		s.tally(authCommands)
		s.tally(authErrors)
		s.fail(r, errLoginFormat)
	} else if s.logIn(name, password) {
		s.replyText(r, "", "Authenticated")
	} else {
		s.fail(r, errLoginFailed)
	}
}

// isTextLogin recognises a login of the text protocol, which is a set of any
// key to "<name> <password>".
func (s *session) isTextLogin(r *request) bool {
	if r.op != opStore || r.dialect != dialectText || r.mode != modeSet || r.has(compareCAS) {
		return false
	}
	return s.user == nil || s.watchForLogin && r.draft == nil && s.isTrustedLogin(r)
}

// isTrustedLogin tells a login from an ordinary set on a connection that needs
// no login, so that a password is never stored. It is one if the value names a
// user, and either has that user's password or is sent to loginKey.
//
// Clients log in before they store anything, so later sets are looked at only
// if the server has a password to protect.
func (s *session) isTrustedLogin(r *request) bool {
	a := s.front.authority
	s.watchForLogin = a.HasPassword() || a.HasNamedUsers()
	name, password, ok := cutUserName(r.value)
	if !ok || a.User(string(name)) == nil {
		return false
	}
	takesAnyPassword := a.Login(s.peer(), name, nil) != nil
	return string(r.key) == loginKey || !takesAnyPassword && a.Login(s.peer(), name, password) != nil
}

// cutUserName splits credentials, and gives up early on most other values.
func cutUserName(value []byte) (name, password []byte, ok bool) {
	const longestName = 256
	for i, c := range value[:min(len(value), longestName+1)] {
		if c <= ' ' {
			return value[:i], value[i+1:], c == ' ' && i > 0
		}
	}
	return nil, nil, false
}

func (s *session) textLogin(r *request) {
	name, password, ok := bytes.Cut(r.value, []byte(" "))
	switch {
	case !ok:
		s.line(textLines[errLoginFormat])
	case s.logIn(name, password):
		s.replyText(r, "STORED", "")
	default:
		s.line(textLines[errLoginFailed])
	}
}
