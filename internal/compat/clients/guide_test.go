package clients

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// The guide's code runs as it stands, but for where it connects. It must print
// what its "=>" comments say.
func TestMigrationGuide(t *testing.T) {
	guide, err := os.ReadFile("../../../docs/migration.md")
	if err != nil {
		t.Fatal(err)
	}
	snippets := regexp.MustCompile("(?s)```(python|java|js|php)\n(.*?)```").FindAllStringSubmatch(string(guide), -1)
	if len(snippets) != 8 {
		t.Fatalf("found %d snippets, want a before and an after in four languages", len(snippets))
	}
	certificate, key := writeCertificate(t)
	for i, snippet := range snippets {
		language, code := snippet[1], snippet[2]
		t.Run(language+[]string{"/before", "/after"}[i%2], func(t *testing.T) {
			if strings.Contains(code, "redis.clients.jedis") {
				t.Skip("neither Debian nor conda-forge has Jedis")
			}
			n := startTandem(t, "--tls-cert", certificate, "--tls-key", key, "--tls", "resp")
			file := filepath.Join(t.TempDir(), "snippet."+strings.Replace(language, "python", "py", 1))
			writeFile(t, file, []byte(strings.NewReplacer(
				"cache.internal", "127.0.0.1", "11211", portOf(n.memcache), "6380", portOf(n.resp), "secret", password, "ca.pem", certificate,
			).Replace(code)))
			var want strings.Builder
			for _, comment := range regexp.MustCompile(`(?:#|//) => (.*)`).FindAllStringSubmatch(code, -1) {
				fmt.Fprintln(&want, comment[1])
			}
			if got := runProgram(t, nil, file); got != want.String() || got == "" {
				t.Errorf("got\n%swant\n%s", got, &want)
			}
		})
	}
}

// writeCertificate borrows httptest's, which is self-signed and names 127.0.0.1.
func writeCertificate(t *testing.T) (certificate, key string) {
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	private, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	certificate, key = filepath.Join(t.TempDir(), "certificate.pem"), filepath.Join(t.TempDir(), "key.pem")
	writeFile(t, certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}))
	writeFile(t, key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))
	return certificate, key
}

func writeFile(t *testing.T, path string, content []byte) {
	t.Helper()
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
}
