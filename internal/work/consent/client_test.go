package consent

import (
	"context"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/outbound/egress"
)

// publishing returns a service for which example.com is public and inside.example.com
// is private. Both addresses are only labels: every dial ends at the test's own listener.
func publishing(t *testing.T, documents http.HandlerFunc) *Service {
	t.Helper()
	server := httptest.NewTLSServer(documents)
	t.Cleanup(server.Close)
	roots := filepath.Join(t.TempDir(), "roots.pem")
	if err := os.WriteFile(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	names := map[string]string{"example.com": "93.184.215.14", "inside.example.com": "10.0.0.1"}
	guard, err := egress.New(egress.Options{
		CAFile: roots,
		Proxy:  func(*url.URL) (*url.URL, error) { return nil, nil },
		Resolve: func(_ context.Context, name string) ([]netip.Addr, error) {
			addr, err := netip.ParseAddr(names[strings.TrimSuffix(name, ".")])
			return []netip.Addr{addr}, err
		},
		Dial: func(ctx context.Context, addr netip.AddrPort) (net.Conn, error) {
			if addr.Addr().IsPrivate() {
				t.Errorf("the guard let %s through", addr)
			}
			return new(net.Dialer).DialContext(ctx, "tcp", server.Listener.Addr().String())
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	return New(Config{Guard: guard, Issuer: "https://tools.example.com"})
}

func TestMetadataDocuments(t *testing.T) {
	s := publishing(t, func(w http.ResponseWriter, r *http.Request) {
		id, padding := "https://"+r.Host+r.URL.Path, ""
		switch r.URL.Path {
		case "/other":
			id = "https://example.com/good"
		case "/large":
			padding = strings.Repeat(" ", MaxMetadata)
		case "/moved":
			w.Header().Set("Location", "/good")
			w.WriteHeader(http.StatusFound)
		}
		_, _ = fmt.Fprintf(w, `{"client_id":%q,"client_name":"An\neditor","redirect_uris":["http://localhost/back"]}%s`, id, padding)
	})
	c, publisher, err := s.client(t.Context(), "https://example.com/good")
	if err != nil || c.Name != "An editor" || publisher != "example.com" || c.Redirects[0] != "http://localhost/back" {
		t.Errorf("got %+v from %q, %v", c, publisher, err)
	}
	for _, id := range []string{
		"https://example.com/other", "https://example.com/large", "https://example.com/moved", "https://inside.example.com/good",
		"http://example.com/good", "https://example.com/", "https://example.com/a/../good", "https://ada@example.com/good", "twc_madeup", "",
	} {
		if _, _, err := s.client(t.Context(), id); err == nil {
			t.Errorf("%q passed for a client", id)
		}
	}
}

func TestRedirectAddresses(t *testing.T) {
	const web, local = "https://app.example/back?a=1", "http://127.0.0.1:4000/back"
	tests := []struct{ registered, asked, destination string }{
		{web, web, "https://app.example"},
		{web, "", "https://app.example"},
		{web, "https://app.example/back", ""},
		{web, web + "&b=2", ""},
		{web, "https://app.example:8443/back?a=1", ""},
		{local, "http://127.0.0.1:5000/back", "http://127.0.0.1:5000"},
		{local, "http://127.0.0.1:4000/other", ""},
		{local, "http://localhost:4000/back", ""},
		{"cursor://editor/back", "", "cursor://editor"},
		{"com.example.app:/back", "", "com.example.app:"},
		{"http://app.example/back", "", ""},
		{"http://localhost.app.example/back", "", ""},
		{"https://app.example/back#", "", ""},
		{"https://app.example@other.example/", "", ""},
		{"https://\u0430pp.example/", "", ""},
		{"https://%D0%B0pp.example/", "", ""},
		{"javascript://app.example/%0Aalert(1)", "", ""},
		{"/back", "", ""},
	}
	for _, tt := range tests {
		got := ""
		if u, err := (Client{Redirects: []string{tt.registered}}).redirect(tt.asked); err == nil {
			got = destination(u)
		}
		if got != tt.destination {
			t.Errorf("%q, asked as %q: goes to %q, want %q", tt.registered, tt.asked, got, tt.destination)
		}
	}
}
