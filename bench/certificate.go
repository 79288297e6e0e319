package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"time"
)

const (
	certificateFile = "server.pem"
	certificateName = "localhost"
)

// writeCertificate saves a self-signed certificate and its key, in one file.
func writeCertificate(dir string) error {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	template := &x509.Certificate{DNSNames: []string{certificateName}, NotAfter: time.Now().AddDate(0, 0, 7)}
	template.Subject.CommonName = certificateName
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return err
	}
	key, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		return err
	}
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	return os.WriteFile(filepath.Join(dir, certificateFile), both, 0o600)
}

// trustCertificate returns a client configuration that accepts only that certificate.
func trustCertificate(path string) (*tls.Config, error) {
	saved, err := os.ReadFile(path)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(saved)
	// Records are of full size: memcached 1.6.18 can stop answering when a pipeline spans several.
	return &tls.Config{RootCAs: roots, ServerName: certificateName, DynamicRecordSizingDisabled: true}, err
}
