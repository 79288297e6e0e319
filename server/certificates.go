package server

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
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
	paths := []string{r.files.Certificate, r.files.Key}
	if r.files.CA != "" {
		paths = append(paths, r.files.CA)
	}
	var contents [][]byte
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		contents = append(contents, bytes.TrimPrefix(content, []byte("\ufeff")))
	}
	if slices.EqualFunc(contents, r.contents, bytes.Equal) {
		return nil
	}
	certificate, err := tls.X509KeyPair(contents[0], contents[1])
	if err != nil {
		return fmt.Errorf("%s and %s: %w", r.files.Certificate, r.files.Key, err)
	}
	// Small first records help a browser to render; here they only cost time.
	config := &tls.Config{Certificates: []tls.Certificate{certificate}, DynamicRecordSizingDisabled: true}
	if r.files.CA != "" {
		config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
		if !config.ClientCAs.AppendCertsFromPEM(contents[2]) {
			return fmt.Errorf("%s holds no PEM certificate", r.files.CA)
		}
	}
	r.contents, r.config = contents, config
	return nil
}
