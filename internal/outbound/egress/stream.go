package egress

import (
	"context"
	"net"
	"net/url"
	"strconv"

	"github.com/toolwicket/toolwicket/internal/core/hostlist"
)

// Dial returns a checked TCP connection, for a program that speaks its own
// protocol on it. A public host needs no entry on the list. Every error is a failure.
func (g *Guard) Dial(ctx context.Context, list *hostlist.List, host string, port uint16) (net.Conn, error) {
	origin := &url.URL{Scheme: "https", Host: net.JoinHostPort(host, strconv.Itoa(int(port)))}
	t, err := targetOf(origin)
	if err != nil {
		return nil, err
	}
	return g.reach(ctx, list, origin, t)
}
