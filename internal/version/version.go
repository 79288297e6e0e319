// Package version names this release, and the releases of other servers whose
// protocols it implements.
package version

const (
	// Tandem is this release.
	Tandem = "0.1.0"
	// Redis is the level of RESP commands, by which clients choose what to send.
	Redis = "8.4.0"
	// Memcached must stay of the form 1.6.N: client libraries reject any other.
	Memcached = "1.6.18"
)
