package egress

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/net/idna"

	"github.com/toolwicket/toolwicket/internal/core/hostlist"
)

const (
	maxHeaderBytes = 256 << 10

	pingAfterSilence = 30 * time.Second
	pingTimeout      = 15 * time.Second
)

// A route is how one new connection is to be made.
type route struct {
	list *hostlist.List
	// forwarder is the proxy to which plain http is handed, since few will tunnel it.
	forwarder *url.URL
}

type routeKey struct{}

func routeOf(ctx context.Context) route { return ctx.Value(routeKey{}).(route) }

// newConnector returns the transport that speaks HTTP on the connections that g makes.
func (g *Guard) newConnector() *http.Transport {
	dial := func(scheme string) func(context.Context, string, string) (net.Conn, error) {
		return func(ctx context.Context, _, hostport string) (net.Conn, error) {
			to, r := &url.URL{Scheme: scheme, Host: hostport}, routeOf(ctx)
			if r.forwarder != nil {
				return g.dialProxy(ctx, to)
			}
			return g.connect(ctx, r.list, to)
		}
	}
	return &http.Transport{
		Proxy:                  func(req *http.Request) (*url.URL, error) { return routeOf(req.Context()).forwarder, nil },
		DialContext:            dial("http"),
		DialTLSContext:         dial("https"),
		ForceAttemptHTTP2:      true,
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: pingAfterSilence, PingTimeout: pingTimeout},
		DisableCompression:     true,
		MaxResponseHeaderBytes: maxHeaderBytes,
		ReadBufferSize:         2 << 10, // Each call in flight holds one, and a longer body is read past it.
	}
}

// openAside spares the caller's stack, which would stay grown for as long as its call waits.
func (g *Guard) openAside(ctx context.Context, list *hostlist.List, u *url.URL) (c *conn, err error) {
	var opening sync.WaitGroup
	opening.Go(func() { c, err = g.open(ctx, list, u) })
	opening.Wait()
	return c, err
}

// open returns a new checked connection to u's origin, with one request reserved.
func (g *Guard) open(ctx context.Context, list *hostlist.List, u *url.URL) (*conn, error) {
	host := u.Hostname()
	if ascii, err := idna.Lookup.ToASCII(host); err == nil && !isASCII(host) {
		host = ascii
	}
	to := &url.URL{Scheme: u.Scheme, Host: net.JoinHostPort(host, cmp.Or(u.Port(), defaultPorts[u.Scheme]))}
	forwarder, err := g.forwarderFor(ctx, list, to)
	if err != nil {
		return nil, err
	}
	cc, err := g.connector.NewClientConn(context.WithValue(ctx, routeKey{}, route{list, forwarder}), to.Scheme, to.Host)
	if err != nil {
		return nil, err
	}
	c := &conn{ClientConn: cc, origin: origin{u.Scheme, u.Host}, multiplexed: cc.Available() > 1, forwarded: forwarder != nil}
	if err := c.Reserve(); err != nil {
		_ = c.Close()
		return nil, err
	}
	return c, nil
}

// forwarderFor returns the proxy that takes requests for u as they are, if there is one, and has checked u then.
func (g *Guard) forwarderFor(ctx context.Context, list *hostlist.List, u *url.URL) (*url.URL, error) {
	proxy, err := g.proxyFor(u)
	if err != nil || proxy == nil || u.Scheme != "http" || isSOCKS(proxy) {
		return nil, err
	}
	t, err := targetOf(u)
	if err != nil {
		return nil, err
	}
	return proxy, g.checkProxied(ctx, list, t)
}

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r > unicode.MaxASCII })
}
