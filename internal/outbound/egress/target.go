package egress

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"net/url"

	"github.com/toolwicket/toolwicket/internal/core/hostlist"
)

// A target is a host and port to connect to. It prints as the narrowest entry
// that would allow it, and is safe to show: it has no path, query or oddities.
type target struct {
	hostlist.Entry

	host   string // As given: a trailing dot or a zone matters to the network.
	scheme string
}

var defaultPorts = map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}

func targetOf(u *url.URL) (target, error) {
	hostport := net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPorts[u.Scheme]))
	entry, err := hostlist.Parse(hostport)
	if err != nil {
		return target{}, badAddress()
	}
	return target{Entry: entry, host: u.Hostname(), scheme: u.Scheme}, nil
}

// addresses returns at least one address of t, or an error.
func (g *Guard) addresses(ctx context.Context, t target) ([]netip.Addr, error) {
	if addr, err := netip.ParseAddr(t.host); err == nil {
		return []netip.Addr{addr.Unmap()}, nil
	}
	name := t.Name()
	if name == "" {
		return nil, &net.DNSError{IsNotFound: true}
	}
	if t.host[len(t.host)-1] == '.' {
		name += "."
	}
	return g.lookUp(ctx, name)
}

func (g *Guard) lookUp(ctx context.Context, name string) ([]netip.Addr, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()

	found, err := g.resolve(ctx, name)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, &net.DNSError{IsNotFound: true}
	}
	addrs := make([]netip.Addr, len(found))
	for i, addr := range found {
		addrs[i] = addr.Unmap()
	}
	return addrs, nil
}
