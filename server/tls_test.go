package server_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/tandemcache/tandem/server"
)

// issue writes a new self-signed certificate, and returns a client's
// configuration that trusts it and can present it.
func issue(t *testing.T, files server.TLSFiles) *tls.Config {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	template := &x509.Certificate{DNSNames: []string{"cache"}, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	check(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	check(t, err)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	check(t, os.WriteFile(files.Certificate, append([]byte("\ufeff"), certificate...), 0o600))
	check(t, os.WriteFile(files.Key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600))

	client := &tls.Config{ServerName: "cache", RootCAs: x509.NewCertPool()}
	client.RootCAs.AppendCertsFromPEM(certificate)
	client.Certificates = []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}
	return client
}

func startTLS(t *testing.T, clientCertificates bool) (net.Addr, server.TLSFiles, *tls.Config) {
	dir := t.TempDir()
	files := server.TLSFiles{Certificate: filepath.Join(dir, "cert.pem"), Key: filepath.Join(dir, "key.pem")}
	if clientCertificates {
		files.CA = files.Certificate
	}
	client := issue(t, files)
	config, err := server.LoadTLS(files, slog.New(slog.DiscardHandler))
	check(t, err)
	return start(t, server.Config{RESP: []server.Endpoint{{Address: anyPort, TLS: config}}}).RESPAddrs()[0], files, client
}

func pings(t *testing.T, addr net.Addr, client *tls.Config) bool {
	conn := tls.Client(dial(t, addr), client)
	if _, err := conn.Write([]byte("PING\r\n")); err != nil {
		return false
	}
	return ask(t, conn, "") == "+PONG\r\n"
}

func TestTLSSurvivesBackPressure(t *testing.T) {
	addr, _, client := startTLS(t, false)
	dial(t, addr) // a handshake that never starts holds up nobody
	exchangeWithoutReading(t, tls.Client(dial(t, addr), client))
	client.MaxVersion = tls.VersionTLS12
	exchangeWithoutReading(t, tls.Client(dial(t, addr), client))
}

func TestCertificatesReloadWithoutARestart(t *testing.T) {
	addr, files, old := startTLS(t, false)
	open := tls.Client(dial(t, addr), old)
	ask(t, open, "PING\r\n")

	check(t, os.WriteFile(files.Key, nil, 0o600))
	if !pings(t, addr, old) {
		t.Error("a half-written key took the old certificate out of use")
	}
	renewed := issue(t, files)
	if !pings(t, addr, renewed) || pings(t, addr, old) || ask(t, open, "PING\r\n") != "+PONG\r\n" {
		t.Error("the new certificate is not the only one, or an open connection broke")
	}
}

func TestCAMakesClientCertificatesCompulsory(t *testing.T) {
	addr, _, client := startTLS(t, true)
	anonymous := client.Clone()
	anonymous.Certificates = nil
	if !pings(t, addr, client) || pings(t, addr, anonymous) {
		t.Error("the wrong client was let in")
	}
}
