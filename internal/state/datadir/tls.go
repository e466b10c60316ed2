package datadir

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"time"
)

// LocalName is the name for which a command beside a server asks, over TLS. It
// gets a certificate that only the folder vouches for, since the public one
// need not name the local address, be trusted here, or still be valid.
const LocalName = "toolwicket.invalid"

const certificateFile = "local-certificate"

// NewCertificate makes the certificate for [LocalName]. Its key is never stored.
func (d Dir) NewCertificate() (*tls.Certificate, error) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{DNSNames: []string{LocalName}, NotBefore: time.Unix(0, 0), NotAfter: time.Now().AddDate(100, 0, 0)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return nil, err
	}
	if err := d.write(certificateFile, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))); err != nil {
		return nil, d.unusable(err)
	}
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}, nil
}

// ClientTLS returns a configuration that trusts the folder's server and no other.
func (d Dir) ClientTLS() (*tls.Config, error) {
	text, err := d.read(certificateFile)
	roots := x509.NewCertPool()
	if err == nil && !roots.AppendCertsFromPEM([]byte(text)) {
		err = errors.New(certificateFile + " is damaged")
	}
	if err != nil {
		return nil, d.unusable(err)
	}
	return &tls.Config{ServerName: LocalName, RootCAs: roots, MinVersion: tls.VersionTLS13}, nil
}
