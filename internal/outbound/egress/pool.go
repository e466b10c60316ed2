package egress

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/toolwicket/toolwicket/internal/core/hostlist"
)

const (
	maxIdlePerHost = 2048
	maxHeaderBytes = 256 << 10

	// A POST written just as the server closes the connection cannot be resent,
	// so we close first: Node and uvicorn wait 5 s, load balancers 60 s.
	plainIdleTimeout  = 4 * time.Second
	secureIdleTimeout = 50 * time.Second

	pingAfterSilence = 30 * time.Second
	pingTimeout      = 15 * time.Second
)

// A pool holds the connections made under one allowlist.
type pool struct {
	guard *Guard
	list  *hostlist.List

	secure    *http.Transport
	plain     *http.Transport
	forwarded *http.Transport // Plain http, handed to a proxy: few will tunnel it.

	// The last plain host found not to need forwarding. Asking allocates, and a
	// connector keeps to one host.
	unforwarded atomic.Pointer[string]
}

func newPool(g *Guard, list *hostlist.List) *pool {
	p := &pool{
		guard:     g,
		list:      list,
		secure:    newSender(secureIdleTimeout),
		plain:     newSender(plainIdleTimeout),
		forwarded: newSender(plainIdleTimeout),
	}
	p.secure.DialTLSContext = p.toServer("https")
	p.secure.ForceAttemptHTTP2 = true
	p.secure.HTTP2 = &http.HTTP2Config{SendPingTimeout: pingAfterSilence, PingTimeout: pingTimeout}

	p.plain.DialContext = p.toServer("http")

	p.forwarded.Proxy = func(req *http.Request) (*url.URL, error) { return g.proxyFor(req.URL) }
	p.forwarded.DialContext = p.toProxy("http")
	p.forwarded.DialTLSContext = p.toProxy("https")
	return p
}

func newSender(idleTimeout time.Duration) *http.Transport {
	return &http.Transport{
		DisableCompression:     true,
		MaxIdleConnsPerHost:    maxIdlePerHost,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: maxHeaderBytes,
		ReadBufferSize:         2 << 10, // Each call in flight holds one, and a longer body is read past it.
	}
}

type dialFunc = func(ctx context.Context, network, hostport string) (net.Conn, error)

func (p *pool) toServer(scheme string) dialFunc {
	return func(ctx context.Context, _, hostport string) (net.Conn, error) {
		return p.guard.connect(ctx, p.list, &url.URL{Scheme: scheme, Host: hostport})
	}
}

func (p *pool) toProxy(scheme string) dialFunc {
	return func(ctx context.Context, _, hostport string) (net.Conn, error) {
		return p.guard.dialProxy(ctx, &url.URL{Scheme: scheme, Host: hostport})
	}
}

func (p *pool) senderFor(req *http.Request) (*http.Transport, error) {
	switch u := req.URL; {
	case u == nil || u.Host == "":
		return nil, badAddress()
	case u.Scheme == "https":
		return p.secure, nil
	case u.Scheme == "http":
		return p.plainSenderFor(req.Context(), u)
	default:
		return nil, badAddress()
	}
}

func (p *pool) plainSenderFor(ctx context.Context, u *url.URL) (*http.Transport, error) {
	if host := p.unforwarded.Load(); host != nil && *host == u.Host {
		return p.plain, nil
	}
	proxy, err := p.guard.proxyFor(u)
	if err != nil {
		return nil, err
	}
	if proxy == nil || isSOCKS(proxy) {
		p.unforwarded.Store(new(u.Host))
		return p.plain, nil
	}

	// One connection to a proxy carries requests for any host, so each is checked.
	t, err := targetOf(u)
	if err != nil {
		return nil, err
	}
	return p.forwarded, p.guard.checkProxied(ctx, p.list, t)
}

func (p *pool) closeIdle() {
	p.secure.CloseIdleConnections()
	p.plain.CloseIdleConnections()
	p.forwarded.CloseIdleConnections()
}
