package egress

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/toolwicket/toolwicket/internal/core/fault"
)

func dialBlackHole(ctx context.Context, _ netip.AddrPort) (net.Conn, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

// dialMute connects to a peer that reads everything and says nothing.
func dialMute(context.Context, netip.AddrPort) (net.Conn, error) {
	ours, theirs := net.Pipe()
	go func() { _, _ = io.Copy(io.Discard, theirs) }()
	return ours, nil
}

func TestSilenceEndsInAFailure(t *testing.T) {
	tests := []struct {
		name  string
		opts  Options
		code  fault.Code
		words string
	}{
		{"dial", Options{Dial: dialBlackHole}, fault.Unreachable, "did not answer in time"},
		{"TLS", Options{Dial: dialMute}, fault.TimedOut, "accepted the connection"},
		{"proxy", Options{Dial: dialMute, Proxy: via("http://proxy.corp")}, fault.Unreachable, "The proxy did not connect to example.com:443: it did not answer in time"},
		{"DNS", Options{Resolve: func(ctx context.Context, _ string) ([]netip.Addr, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}}, fault.Unreachable, "the DNS lookup failed"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				_, err := post(t, allowing(t, newGuard(t, tt.opts), ""), "https://example.com")
				wantFailure(t, err, tt.code, tt.words)
			})
		})
	}
}

func TestDeadIPv6CostsOnlyItsHeadStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		late, latePeer := net.Pipe()
		g := newGuard(t, Options{Dial: func(ctx context.Context, addr netip.AddrPort) (net.Conn, error) {
			if addr.Addr().Is4() {
				return dialMute(ctx, addr)
			}
			<-ctx.Done()
			return late, nil
		}})

		start := time.Now() // The bubble's clock, which is exact.
		conn, err := g.connect(t.Context(), listOf(t, "dual.test"), &url.URL{Scheme: "http", Host: "dual.test"})
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		if took := time.Since(start); took != headStart {
			t.Errorf("took %v, want %v", took, headStart)
		}
		if _, err := latePeer.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Errorf("the connection that lost: got %v, want it closed", err)
		}
	})
}

func TestMissingIPv6RouteDoesNotHideTheReason(t *testing.T) {
	g := newGuard(t, Options{Dial: func(_ context.Context, addr netip.AddrPort) (net.Conn, error) {
		if addr.Addr().Is4() {
			return nil, syscall.ECONNREFUSED
		}
		return nil, syscall.ENETUNREACH
	}})
	_, err := post(t, allowing(t, g, ""), "https://dual.test")
	wantFailure(t, err, fault.Unreachable, "the connection was refused")
}

func TestRealDialerReachesAListedServer(t *testing.T) {
	srv := secureServer(t, tellProtocol)
	g, err := New(Options{CAFile: caFileOf(t, srv)})
	if err != nil {
		t.Fatal(err)
	}
	wantAnswer(t, allowing(t, g, srv.URL), srv.URL, "HTTP/2.0")
}

func TestTLSTroubleIsNamed(t *testing.T) {
	secure, plain := secureServer(t, tellProtocol), plainServer(t, tellProtocol)
	tests := []struct {
		name, origin, caFile, words string
		network                     *recorder
	}{
		{"unknown CA", "https://example.com", "", "serve --ca-file", &recorder{server: secure}},
		{"another name", "https://other.test", caFileOf(t, secure), "is for another name", &recorder{server: secure}},
		{"plain port", "https://example.com", "", "does not speak TLS", &recorder{server: plain}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			_, err := post(t, allowing(t, newGuard(t, Options{CAFile: tt.caFile, Dial: tt.network.dial}), ""), tt.origin)
			wantFailure(t, err, fault.Unreachable, tt.words)
		})
	}
}

func TestUnusableCAFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ca.pem")
	_, err := New(Options{CAFile: path})
	wantFailure(t, err, fault.Invalid, "cannot be read")

	if err := os.WriteFile(path, []byte(canary), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err = New(Options{CAFile: path})
	wantFailure(t, err, fault.Invalid, "holds no certificate")
}
