package main

import (
	"crypto/tls"

	"github.com/tandemcache/tandem/server"
)

// clientTLS is the flags for connections that Tandem makes to other servers. Each
// use gives their variables a prefix, which keeps them apart from the server's own.
type clientTLS struct {
	TLSCA   string `name:"tls-ca" env:"TLS_CA" placeholder:"FILE" help:"The authorities to trust, in place of the system's."`
	TLSCert string `name:"tls-cert" env:"TLS_CERT" placeholder:"FILE" help:"A client certificate, for servers that ask for one."`
	TLSKey  string `name:"tls-key" env:"TLS_KEY" placeholder:"FILE" help:"The key of that certificate."`
}

func (f clientTLS) config() (*tls.Config, error) {
	return server.TLSFiles{Certificate: f.TLSCert, Key: f.TLSKey, CA: f.TLSCA}.ClientConfig()
}
