//go:build unix

//go:debug x509usefallbackroots=1

package cluster

import (
	"crypto/tls"
	"crypto/x509"
	"flag"
	"net/http/httptest"
	"testing"
)

// certificate is nginx's, and the only one that the tests' clients trust.
var certificate tls.Certificate

func TestMain(m *testing.M) {
	// These tests mostly wait, so they need not take turns at the cores.
	if err := flag.Set("test.parallel", "16"); err != nil {
		panic(err)
	}
	server, roots := httptest.NewTLSServer(nil), x509.NewCertPool()
	certificate = server.TLS.Certificates[0]
	roots.AddCert(server.Certificate())
	x509.SetFallbackRoots(roots)
	server.Close()
	m.Run()
}
