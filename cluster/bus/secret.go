package bus

import (
	"crypto/ed25519"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
)

// ErrWrongSecret means that the other end holds a different cluster secret.
var ErrWrongSecret = errors.New("wrong cluster secret")

// stretching slows down guessing at a weak secret from its public key.
const stretching = 100_000

// A Key is the one key pair that follows from a secret. Both ends present it, and
// each accepts no other, so finishing a handshake proves knowledge of the secret.
type Key struct{ tls *tls.Config }

// DeriveKey is slow on purpose.
func DeriveKey(secret string) (*Key, error) {
	seed, err := pbkdf2.Key(sha256.New, secret, []byte("tandem cluster bus"), stretching, ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	key := ed25519.NewKeyFromSeed(seed)
	public := key.Public().(ed25519.PublicKey)
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, key)
	if err != nil {
		return nil, err
	}
	return &Key{&tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		// Names and chains mean nothing here: VerifyConnection pins the key.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if !public.Equal(state.PeerCertificates[0].PublicKey) {
				return ErrWrongSecret
			}
			return nil
		},
		DynamicRecordSizingDisabled: true,
	}}, nil
}
