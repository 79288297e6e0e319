package server

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
)

// TLSFiles names the PEM files of a server's TLS set-up.
type TLSFiles struct {
	Certificate, Key string
	// CA, if set, makes a client certificate that it has signed compulsory.
	CA string
}

// LoadTLS returns a configuration that follows the files: a new connection gets
// what they hold at that moment. While they are unusable, as in the middle of a
// renewal, the last good ones stay in force and logger, which may be nil, says why.
func LoadTLS(files TLSFiles, logger *slog.Logger) (*tls.Config, error) {
	r := &certificateReloader{files: files}
	if err := r.reload(); err != nil {
		return nil, err
	}
	logger = cmp.Or(logger, slog.Default())
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if err := r.reload(); err == nil {
			r.complaint = ""
		} else if err.Error() != r.complaint {
			r.complaint = err.Error()
			logger.Warn("keeping the TLS certificates in use", "error", err)
		}
		return r.config, nil
	}}, nil
}

type certificateReloader struct {
	files TLSFiles

	mu        sync.Mutex
	contents  [][]byte // what config was made from
	config    *tls.Config
	complaint string // the last error logged
}

// reload compares contents, not times: reading three small files costs little
// beside a handshake, and no way of replacing them goes unseen.
func (r *certificateReloader) reload() error {
	contents, err := r.files.read()
	if err != nil || slices.EqualFunc(contents, r.contents, bytes.Equal) {
		return err
	}
	// Small first records help a browser to render; here they only cost time.
	config := &tls.Config{DynamicRecordSizingDisabled: true}
	if config.Certificates, config.ClientCAs, err = r.files.parse(contents); err != nil {
		return err
	}
	if config.Certificates == nil {
		return errors.New("a server needs a certificate and its key")
	}
	if config.ClientCAs != nil {
		config.ClientAuth = tls.RequireAndVerifyClientCert
	}
	r.contents, r.config = contents, config
	return nil
}

// ClientConfig returns a configuration for connecting to other servers, for
// which every file is optional. CA then replaces the system's authorities.
func (f TLSFiles) ClientConfig() (*tls.Config, error) {
	contents, err := f.read()
	config := &tls.Config{}
	if err == nil {
		config.Certificates, config.RootCAs, err = f.parse(contents)
	}
	return config, err
}

// read returns the certificate, the key and the authorities, or nil for a file
// that is not named.
func (f TLSFiles) read() ([][]byte, error) {
	contents := make([][]byte, 3)
	for i, path := range []string{f.Certificate, f.Key, f.CA} {
		if path == "" {
			continue
		}
		content, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		contents[i] = bytes.TrimPrefix(content, []byte("\ufeff"))
	}
	return contents, nil
}

func (f TLSFiles) parse(contents [][]byte) (own []tls.Certificate, authorities *x509.CertPool, err error) {
	if f.Certificate != "" || f.Key != "" {
		certificate, err := tls.X509KeyPair(contents[0], contents[1])
		if err != nil {
			return nil, nil, fmt.Errorf("%s and %s: %w", f.Certificate, f.Key, err)
		}
		own = append(own, certificate)
	}
	if f.CA != "" {
		if authorities = x509.NewCertPool(); !authorities.AppendCertsFromPEM(contents[2]) {
			return nil, nil, fmt.Errorf("%s holds no PEM certificate", f.CA)
		}
	}
	return own, authorities, nil
}
