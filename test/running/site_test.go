//go:build linux

// Package running_test runs the built binary as an operator does: over TLS,
// behind nginx, watched by Prometheus, and examined by doctor.
package running_test

import (
	"bufio"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/node/nodetest"
	"github.com/toolwicket/toolwicket/internal/state/datadir"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

const (
	year     = 365 * 24 * time.Hour
	email    = "operator@example.com"
	password = "a long enough password"
)

// A site is the binary on a data folder.
type site struct {
	*testenv.Child
	nodetest.Operator
}

func siteOf(t *testing.T, child *testenv.Child) site {
	return site{child, nodetest.Operator{T: t, Dir: datadir.Dir(child.Dir)}}
}

func serve(t *testing.T, flags ...string) site {
	t.Helper()
	return siteOf(t, testenv.Serve(t, flags...))
}

// connect gives a new agent, bot, a server's tools under the prefix fake, and returns its token.
func (s site) connect(server *mcptest.Server, flags ...string) string {
	s.T.Helper()
	s.Must("host", "allow", "127.0.0.1")
	token := s.AddAgent("bot", "--allow", "*")
	s.Connect("fake", server.URL, flags...)
	return token
}

// A keyPair is the files of a certificate that is its own root.
type keyPair struct {
	cert, key string
	roots     *x509.CertPool
}

func newKeyPair(t *testing.T, lasts time.Duration, hosts ...string) *keyPair {
	t.Helper()
	dir := t.TempDir()
	p := &keyPair{filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem"), x509.NewCertPool()}
	p.renew(t, lasts, hosts...)
	return p
}

func (p *keyPair) renew(t *testing.T, lasts time.Duration, hosts ...string) *x509.Certificate {
	t.Helper()
	template := &x509.Certificate{NotBefore: time.Now().Add(lasts - 2*year), NotAfter: time.Now().Add(lasts)}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	key := testenv.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
	der := testenv.Must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))(t)
	testenv.Check(t, os.WriteFile(p.cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600))
	testenv.Check(t, os.WriteFile(p.key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: testenv.Must(x509.MarshalPKCS8PrivateKey(key))(t)}), 0o600))
	leaf := testenv.Must(x509.ParseCertificate(der))(t)
	p.roots.AddCert(leaf)
	return leaf
}

func (p *keyPair) flags(more ...string) []string {
	return append([]string{"--tls-cert", p.cert, "--tls-key", p.key}, more...)
}

// transport trusts the pair, and speaks only HTTP/2.
func (p *keyPair) transport(t *testing.T) *http.Transport {
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: p.roots}, Protocols: new(http.Protocols)}
	transport.Protocols.SetHTTP2(true)
	t.Cleanup(transport.CloseIdleConnections)
	return transport
}

// fetch returns the status and body of an address, or 0 if nothing answers.
func fetch(transport http.RoundTripper, address string) (status int, body string) {
	resp, err := (&http.Client{Transport: transport}).Get(address)
	if err != nil {
		return 0, err.Error()
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, string(text)
}

// A slowServer reports progress on each call, and answers once it is released.
type slowServer struct {
	*mcptest.Server

	released chan struct{}
}

func newSlowServer(t *testing.T) slowServer {
	t.Helper()
	released := make(chan struct{})
	return slowServer{mcptest.NewServer(t, mcptest.Options{Intercept: func(w http.ResponseWriter, r *mcptest.Request) bool {
		token := r.Params.Meta["progressToken"]
		if token == nil {
			return false
		}
		mcptest.Event(w, `{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":`+string(token)+`,"progress":1}}`)
		select {
		case <-released:
			mcptest.Event(w, r.Response(mcptest.Text("done")))
		case <-r.HTTP.Context().Done():
		}
		return true
	}}), released}
}

// begin returns once a call's progress has come, which shows that nothing on the way buffers.
func (s slowServer) begin(t *testing.T, client *mcptest.Client) (finish func()) {
	t.Helper()
	resp, err := client.Open(t.Context(), http.MethodPost, client.Message("tools/call", `{"_meta":{"progressToken":1},"name":"fake_echo"}`)) //nolint:bodyclose // finish does.
	testenv.Check(t, err)
	events := bufio.NewReader(resp.Body)
	testenv.Contains(t, testenv.Must(mcptest.NextEvent(events))(t), `"progress":1`)
	return func() {
		t.Helper()
		defer resp.Body.Close()
		close(s.released)
		testenv.Contains(t, testenv.Must(mcptest.NextEvent(events))(t), `"done"`)
	}
}

// A browser posts the console's forms as a page of an origin does.
type browser struct {
	*http.Client

	t      *testing.T
	origin string
}

func newBrowser(t *testing.T, transport http.RoundTripper, origin string) browser {
	return browser{&http.Client{Transport: transport, Jar: testenv.Must(cookiejar.New(nil))(t)}, t, origin}
}

// post returns the answer itself, not the page that it leads to.
func (b browser) post(address string, form url.Values, headers ...string) (status int, cookies []*http.Cookie) {
	b.t.Helper()
	req := testenv.Must(http.NewRequest(http.MethodPost, address, strings.NewReader(form.Encode())))(b.t)
	req.Header = http.Header{"Origin": {b.origin}, "Content-Type": {"application/x-www-form-urlencoded"}}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := b.Transport.RoundTrip(req)
	testenv.Check(b.t, err)
	defer resp.Body.Close()
	b.Jar.SetCookies(req.URL, resp.Cookies())
	return resp.StatusCode, resp.Cookies()
}

func (b browser) page(path string) string {
	b.t.Helper()
	resp, err := b.Get(b.origin + path)
	testenv.Check(b.t, err)
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK || resp.Request.URL.Path != path {
		b.t.Fatalf("%s led to %s, with %s", path, resp.Request.URL, resp.Status)
	}
	return string(testenv.Must(io.ReadAll(resp.Body))(b.t))
}

// setUp creates the operator with the link that serve printed, and signs in anew.
func (b browser) setUp(s site) {
	b.t.Helper()
	account := url.Values{"name": {"Operator"}, "email": {email}, "password": {password}}
	for _, address := range []string{s.Await(`(?m)^  (\S+/join/\S+)\n`), b.origin + "/login"} {
		status, cookies := b.post(address, account)
		if !strings.HasPrefix(address, b.origin+"/") || status != http.StatusSeeOther || len(cookies) == 0 {
			b.t.Fatalf("%s answered %d, with the cookies %v", address, status, cookies)
		}
		for _, c := range cookies {
			if !c.Secure || !c.HttpOnly || !strings.HasPrefix(c.Name, "__Host-") {
				b.t.Errorf("the cookie %s is not kept to https and this host", c.Name)
			}
		}
	}
}

// events returns the log's lines that have a message, when it is written as JSON.
func (s site) events(message string) (found []map[string]any) {
	for line := range strings.Lines(s.Output()) {
		var event map[string]any
		if json.Unmarshal([]byte(line), &event) == nil && event["msg"] == message {
			found = append(found, event)
		}
	}
	return found
}
