package node

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/state/datadir"
)

// listen opens the address that a flag gave, until the node closes.
func (n *Node) listen(ctx context.Context, flag, address string) (net.Listener, netip.AddrPort, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, netip.AddrPort{}, fault.New(fault.Invalid, "Toolwicket cannot listen at %s: %v.", address, cmp.Or(errors.Unwrap(err), err)).
			Then("Choose another address with %s HOST:PORT.", flag)
	}
	n.onClose(func(context.Context) error { _ = listener.Close(); return nil }) // Its server may have closed it.
	return listener, listener.Addr().(*net.TCPAddr).AddrPort(), nil
}

// tlsConfig returns nil for a node that serves plain http.
func (n *Node) tlsConfig() (*tls.Config, error) {
	if n.certificate == nil {
		return nil, nil
	}
	local, err := n.config.Dir.NewCertificate()
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		if hello.ServerName == datadir.LocalName {
			return local, nil
		}
		current, _ := n.certificate.Current() // The log and doctor say if the files have gone bad.
		return current, nil
	}}, err
}

// serve answers a listener's requests in the background: over TLS, with HTTP/2, if there is a config.
func (n *Node) serve(listener net.Listener, config *tls.Config, handler http.Handler) *http.Server {
	server := &http.Server{
		Handler: handler, TLSConfig: config, ErrorLog: log.New(serverLog{n.config.Log}, "", 0),
		// ReadTimeout covers the body too, and is lifted once that has been read.
		ReadTimeout: time.Minute, IdleTimeout: 10 * time.Minute, MaxHeaderBytes: 64 << 10,
	}
	limitConnections(server, n.config.MaxConnections)
	go func() {
		if config == nil {
			n.fail(server.Serve(listener))
		} else {
			n.fail(server.ServeTLS(listener, "", ""))
		}
	}()
	return server
}

// serverLog takes the lines of net/http. Any stranger can break a handshake, so that is no warning.
type serverLog struct{ *slog.Logger }

func (l serverLog) Write(line []byte) (int, error) {
	text, level := strings.TrimSpace(string(line)), slog.LevelWarn
	if strings.HasPrefix(text, "http: TLS handshake error") || strings.HasPrefix(text, "http2: ") && !strings.HasPrefix(text, "http2: panic") {
		level = slog.LevelDebug
	}
	l.Log(context.Background(), level, "A connection failed", "error", text)
	return len(line), nil
}
