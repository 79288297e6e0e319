package main

import (
	"crypto/tls"

	"github.com/tandemcache/tandem/server"
)

// clientTLS is the flags for connections that Tandem makes to other servers.
type clientTLS struct {
	TLSCA   string `name:"tls-ca" placeholder:"FILE" help:"The authorities to trust, in place of the system's."`
	TLSCert string `name:"tls-cert" placeholder:"FILE" help:"A client certificate, for servers that ask for one."`
	TLSKey  string `name:"tls-key" placeholder:"FILE" help:"The key of that certificate."`
}

func (f clientTLS) config() (*tls.Config, error) {
	return server.TLSFiles{Certificate: f.TLSCert, Key: f.TLSKey, CA: f.TLSCA}.ClientConfig()
}
