// Package certfile keeps a TLS certificate in step with its files.
//
// A renewal writes two files, one after the other. Until they make a pair
// again, the certificate from before is served.
package certfile

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"errors"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/toolwicket/toolwicket/internal/core/fault"
)

// readEvery bounds how often handshakes cause the files to be read.
const readEvery = time.Second

// Files name a certificate chain and its private key, in PEM. They may be one file.
type Files struct{ Cert, Key string }

// A Pair is the certificate of some [Files].
type Pair struct {
	files Files
	log   *slog.Logger

	mu         sync.Mutex
	readAt     time.Time
	chain, key []byte // as current was made from
	current    *tls.Certificate
	failure    error
}

// Open reads the files for the first time. It returns nil if none are named.
func Open(files Files, log *slog.Logger) (*Pair, error) {
	switch {
	case files == Files{}:
		return nil, nil
	case files.Cert == "" || files.Key == "":
		return nil, fault.New(fault.Invalid, "TLS needs a certificate and its key.").Then("Give both --tls-cert and --tls-key, which may name one file.")
	}
	p := &Pair{files: files, log: log}
	if _, err := p.reload(); err != nil {
		return nil, err
	}
	return p, nil
}

// Current returns the certificate to serve and, if the files now hold none, why.
func (p *Pair) Current() (_ *tls.Certificate, stale error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.readAt) < readEvery {
		return p.current, p.failure
	}
	renewed, err := p.reload()
	switch {
	case renewed:
		p.log.Info("Serving a renewed TLS certificate", "expires", p.current.Leaf.NotAfter)
	case err != nil && p.failure == nil:
		p.log.Warn("The TLS files cannot be used; serving the certificate from before", "error", err)
	}
	p.failure = err
	return p.current, err
}

func (p *Pair) reload() (changed bool, err error) {
	p.readAt = time.Now()
	chain, chainErr := read("--tls-cert", p.files.Cert)
	key, keyErr := read("--tls-key", p.files.Key)
	if err := cmp.Or(chainErr, keyErr); err != nil || p.current != nil && bytes.Equal(chain, p.chain) && bytes.Equal(key, p.key) {
		return false, err
	}
	certificate, err := tls.X509KeyPair(chain, key)
	if err != nil {
		f := fault.New(fault.Invalid, "%s and %s are not a certificate and its key: %s.", p.files.Cert, p.files.Key, strings.TrimPrefix(err.Error(), "tls: "))
		if bytes.Contains(key, []byte("ENCRYPTED")) {
			return false, f.Then("Take the passphrase off the key with: openssl pkey -in KEY -out NEW")
		}
		return false, f.Then("Give --tls-cert the chain in PEM, with the server's certificate first, and --tls-key that certificate's key.")
	}
	p.chain, p.key, p.current = chain, key, &certificate
	return true, nil
}

// read returns a file's text, also as Windows saves it.
func read(flag, path string) ([]byte, error) {
	if strings.Contains(path, "-----BEGIN") { // It may be the key, so it is not repeated.
		return nil, fault.New(fault.Invalid, "%s was given PEM text.", flag).Then("Give the path of a file that holds it.")
	}
	text, err := os.ReadFile(path) //nolint:gosec // The operator names it.
	if err == nil {
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	if err != nil {
		return nil, fault.New(fault.Invalid, "The file of %s, %s, cannot be read: %v.", flag, path, cmp.Or(errors.Unwrap(err), err)).
			Then("Check the path, and that Toolwicket's user may read it.")
	}
	return text, nil
}
