package egress

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
)

// An ownService is a listener or database of Toolwicket's own.
type ownService struct {
	name  string                       // "" if it was given as an address.
	port  uint16                       // 0 for every port.
	addrs atomic.Pointer[[]netip.Addr] // For a name, the last that were found.
}

// Forbid refuses new connections to one of Toolwicket's own listeners or to its
// database, whatever an allowlist says.
//
// A wildcard such as ":8080" stands for every address of this machine. A name
// is resolved now and at each check, since a database may move. A host without
// a port number is refused on every port.
func (g *Guard) Forbid(hostport string) {
	if hostport == "" {
		return
	}
	host, port, err := net.SplitHostPort(hostport)
	if err != nil {
		host = strings.Trim(hostport, "[]")
	}
	s := new(ownService)
	if n, err := strconv.ParseUint(port, 10, 16); err == nil {
		s.port = uint16(n)
	}
	if addr, err := netip.ParseAddr(cmp.Or(host, "::")); err == nil {
		s.addrs.Store(&[]netip.Addr{addr})
	} else {
		s.name = strings.ToLower(host)
		s.addrs.Store(new([]netip.Addr))
		g.refresh(context.Background(), s)
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	g.own = append(g.own, s)
}

// refresh keeps the addresses last known if DNS fails: an outage opens no door.
func (g *Guard) refresh(ctx context.Context, s *ownService) {
	if addrs, err := g.lookUp(ctx, s.name); err == nil {
		s.addrs.Store(&addrs)
	}
}

// isOwn reports whether t, at any of its addresses, was forbidden.
func (g *Guard) isOwn(ctx context.Context, t target, addrs []netip.Addr) bool {
	g.mu.Lock()
	own := g.own
	g.mu.Unlock()

	for _, s := range own {
		if s.port != 0 && s.port != t.Port() {
			continue
		}
		if s.name != "" {
			if strings.TrimSuffix(s.name, ".") == t.Name() {
				return true
			}
			g.refresh(ctx, s)
		}
		for _, listener := range *s.addrs.Load() {
			if slices.ContainsFunc(addrs, func(addr netip.Addr) bool { return g.reaches(addr, listener) }) {
				return true
			}
		}
	}
	return false
}

// reaches reports whether dialling addr may end at a listener on the same port.
func (g *Guard) reaches(addr, listener netip.Addr) bool {
	addr, listener = destination(addr), destination(listener)
	switch {
	case listener.IsUnspecified():
		return g.isLocal(addr)
	case addr.IsUnspecified(): // Dialling 0.0.0.0 or :: reaches this machine.
		return g.isLocal(listener)
	default:
		return addr == listener
	}
}

// isLocal asks the system each time, as interfaces come and go.
func (g *Guard) isLocal(addr netip.Addr) bool {
	if addr.IsLoopback() || addr.IsUnspecified() {
		return true
	}
	local, err := g.interfaceAddrs()
	if err != nil {
		return true // It cannot be ruled out.
	}
	return slices.ContainsFunc(local, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(addr.AsSlice())
	})
}
