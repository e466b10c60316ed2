package egress

import (
	"context"
	"net/netip"
	"net/url"
	"slices"

	"code.dny.dev/ssrf"

	"github.com/toolwicket/toolwicket/internal/core/hostlist"
)

// Private reports whether u's host resolves to special addresses only.
//
// It says whether a server may be trusted to name other private hosts, so doubt
// counts as public: a name that does not resolve, or that has one public
// address. What is actually reached is decided by a [Transport].
func (g *Guard) Private(ctx context.Context, u *url.URL) bool {
	t, err := targetOf(u)
	if err != nil {
		return false
	}
	addrs, err := g.addresses(ctx, t)
	return err == nil && !slices.ContainsFunc(addrs, isPublic)
}

// check resolves t and returns those of its addresses that may be dialled.
func (g *Guard) check(ctx context.Context, list *hostlist.List, t target) ([]netip.Addr, error) {
	addrs, err := g.addresses(ctx, t)
	if err != nil {
		return nil, unresolved(t, err)
	}
	if g.isOwn(ctx, t, addrs) {
		return nil, ownRefused(t)
	}
	allowed := slices.DeleteFunc(slices.Clone(addrs), func(addr netip.Addr) bool { return !allows(list, t, addr) })
	if len(allowed) == 0 {
		return nil, notAllowed(t, addrs[0])
	}
	return allowed, nil
}

// checkProxied decides whether a proxy may be asked for t. The proxy is given
// the name, as company proxies filter by it, and may pick any of its addresses:
// so all of them must pass.
//
// A name that does not resolve here could be anything to the proxy, a private
// host included. It must be on the list, which is how a network without outside
// DNS names the servers that it uses.
func (g *Guard) checkProxied(ctx context.Context, list *hostlist.List, t target) error {
	addrs, err := g.addresses(ctx, t)
	if g.isOwn(ctx, t, addrs) {
		return ownRefused(t)
	}
	if err != nil && !list.AllowsName(t.Name(), t.Port()) {
		return uncheckable(t)
	}
	for _, addr := range addrs {
		if !allows(list, t, addr) {
			return notAllowed(t, addr)
		}
	}
	return nil
}

// allows reports whether t may be reached at addr, which is one of its addresses.
func allows(list *hostlist.List, t target, addr netip.Addr) bool {
	return t.scheme == "https" && isPublic(addr) ||
		list.AllowsName(t.Name(), t.Port()) ||
		list.AllowsAddr(addr, t.Port()) ||
		list.AllowsAddr(destination(addr), t.Port())
}

var specialRanges = ssrf.New()

func isPublic(addr netip.Addr) bool {
	return addr.IsValid() && specialRanges.SafeAddr(destination(addr)) == nil
}

// destination returns the address that packets for addr end up at. Behind NAT64
// every IPv4 host has an IPv6 address, and is as public as it was before.
func destination(addr netip.Addr) netip.Addr {
	addr = addr.Unmap().WithZone("")
	if ssrf.IPv6NAT64Prefix.Contains(addr) {
		return netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	return addr
}
