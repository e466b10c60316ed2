// Package hostlist is the outbound allowlist: the hosts and ranges that may be
// reached although they are private, or over plain http.
//
// It resolves nothing. An entry has one canonical text, so that two ways of
// typing the same host are the same entry.
package hostlist

import (
	"net"
	"net/netip"
	"strconv"
)

// An Entry is a host name, an address or a range, on one port or on all.
// Entries are comparable. The zero Entry allows nothing.
type Entry struct {
	name  string       // Lower-case ASCII, without a trailing dot.
	addrs netip.Prefix // Set instead of name. An address is a range of one.
	port  uint16       // 0 for every port.
}

// String returns the canonical text, which [Parse] turns back into e.
func (e Entry) String() string {
	host := e.name
	switch {
	case e.addrs.IsSingleIP():
		host = e.addrs.Addr().String()
	case e.addrs.IsValid():
		host = e.addrs.String()
	}
	if e.port == 0 {
		return host
	}
	return net.JoinHostPort(host, strconv.Itoa(int(e.port)))
}

// Name returns the entry's host name, or "" if it is an address or a range.
func (e Entry) Name() string { return e.name }

// Port returns the entry's port, or 0 if it covers them all.
func (e Entry) Port() uint16 { return e.port }

func (e Entry) coversPort(port uint16) bool { return e.port == 0 || e.port == port }

func (e Entry) coversAddr(addr netip.Addr) bool {
	if e.name == "localhost" {
		return addr == netip.AddrFrom4([4]byte{127, 0, 0, 1}) || addr == netip.IPv6Loopback()
	}
	return e.addrs.Contains(addr)
}
