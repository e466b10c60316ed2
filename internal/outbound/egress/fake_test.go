package egress

import (
	"context"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/hostlist"
)

// canary is in the path and query of every request, and must be in no error.
const canary = "canary-7f3a"

var fakeDNS = map[string][]string{
	"example.com":    {"93.184.216.34"}, // The name in httptest's certificate.
	"other.test":     {"93.184.216.35"},
	"dual.test":      {"2606:2800::1", "2606:2800::2", "93.184.216.34"},
	"mixed.test":     {"10.0.0.5", "93.184.216.34"},
	"localhost":      {"::1", "127.0.0.1"},
	"wiki.corp":      {"10.0.0.5"},
	"mapped.test":    {"::ffff:10.0.0.5"},
	"db.corp":        {"10.0.0.9"},
	"db-alias.corp":  {"10.0.0.9"},
	"proxy.corp":     {"10.0.0.1"},
	"addressless.io": {},
}

func resolveFake(_ context.Context, name string) ([]netip.Addr, error) {
	texts, ok := fakeDNS[strings.TrimSuffix(name, ".")]
	if !ok {
		return nil, &net.DNSError{Name: name, IsNotFound: true}
	}
	var addrs []netip.Addr
	for _, text := range texts {
		addrs = append(addrs, netip.MustParseAddr(text))
	}
	return addrs, nil
}

// A recorder is a dialer that notes each address and never goes there. It
// connects to the test's own server instead, or refuses if there is none.
type recorder struct {
	server *httptest.Server

	mu    sync.Mutex
	addrs []string
}

func (r *recorder) dial(ctx context.Context, addr netip.AddrPort) (net.Conn, error) {
	r.mu.Lock()
	r.addrs = append(r.addrs, addr.String())
	r.mu.Unlock()
	if r.server == nil {
		return nil, syscall.ECONNREFUSED
	}
	return new(net.Dialer).DialContext(ctx, "tcp", r.server.Listener.Addr().String())
}

func (r *recorder) dialled() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Join(r.addrs, " ")
}

// newGuard fills in fakes, so that no test reads real DNS or the environment.
func newGuard(t *testing.T, opts Options) *Guard {
	t.Helper()
	if opts.Resolve == nil {
		opts.Resolve = resolveFake
	}
	if opts.Dial == nil {
		opts.Dial = new(recorder).dial
	}
	if opts.Proxy == nil {
		opts.Proxy = func(*url.URL) (*url.URL, error) { return nil, nil }
	}
	g, err := New(opts)
	if err != nil {
		t.Fatal(err)
	}
	g.interfaceAddrs = func() ([]net.Addr, error) {
		return []net.Addr{&net.IPNet{IP: net.ParseIP("192.168.1.20"), Mask: net.CIDRMask(24, 32)}}, nil
	}
	return g
}

func listOf(t *testing.T, texts string) *hostlist.List {
	t.Helper()
	var entries []hostlist.Entry
	for text := range strings.FieldsSeq(texts) {
		entry, err := hostlist.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		entries = append(entries, entry)
	}
	return hostlist.New(entries...)
}

func allowing(t *testing.T, g *Guard, entries string) *Transport {
	t.Helper()
	list := listOf(t, entries)
	transport := g.Transport(func() *hostlist.List { return list })
	t.Cleanup(transport.CloseIdleConnections)
	return transport
}

func newPost(t *testing.T, origin string) *http.Request {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, origin+"/"+canary+"?key="+canary, strings.NewReader("call"))
	if err != nil {
		t.Fatal(err)
	}
	return req
}

func send(transport *Transport, req *http.Request) (answer string, _ error) {
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}

func post(t *testing.T, transport *Transport, origin string) (answer string, _ error) {
	t.Helper()
	return send(transport, newPost(t, origin))
}

func wantAnswer(t *testing.T, transport *Transport, origin, want string) {
	t.Helper()
	if got, err := post(t, transport, origin); got != want || err != nil {
		t.Fatalf("POST %s: got %q, %v; want %q", origin, got, err, want)
	}
}

func wantFailure(t *testing.T, err error, code fault.Code, words string) {
	t.Helper()
	f, ok := errors.AsType[*fault.Failure](err)
	if !ok || f.Code != code || f.Next == "" || !strings.Contains(f.Error(), words) {
		t.Fatalf("got %#v, want %s with a next step and %q", err, code, words)
	}
	if strings.Contains(err.Error(), canary) {
		t.Errorf("the failure shows a secret: %v", err)
	}
}

func wantUnknownOutcome(t *testing.T, err error) {
	t.Helper()
	if _, isFailure := errors.AsType[*fault.Failure](err); err == nil || isFailure {
		t.Fatalf("got %v, want an error that is not a failure", err)
	}
}

func tellProtocol(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Proto) }

func plainServer(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	srv := httptest.NewServer(handler)
	t.Cleanup(srv.Close)
	return srv
}

func secureServer(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	srv := httptest.NewUnstartedServer(handler)
	srv.EnableHTTP2 = true
	srv.Config.ErrorLog = log.New(io.Discard, "", 0)
	srv.StartTLS()
	t.Cleanup(srv.Close)
	return srv
}

func caFileOf(t *testing.T, srv *httptest.Server) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: srv.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
