package main

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
)

// clientTLS is the flags for connections that Tandem makes to other servers.
type clientTLS struct {
	TLSCA   string `name:"tls-ca" placeholder:"FILE" help:"The authorities to trust, in place of the system's."`
	TLSCert string `name:"tls-cert" placeholder:"FILE" help:"A client certificate, for servers that ask for one."`
	TLSKey  string `name:"tls-key" placeholder:"FILE" help:"The key of that certificate."`
}

func (f clientTLS) config() (*tls.Config, error) {
	config := &tls.Config{}
	if f.TLSCA != "" {
		pem, err := os.ReadFile(f.TLSCA)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", f.TLSCA)
		}
	}
	if f.TLSCert != "" || f.TLSKey != "" {
		certificate, err := tls.LoadX509KeyPair(f.TLSCert, f.TLSKey)
		if err != nil {
			return nil, fmt.Errorf("client certificate: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}
