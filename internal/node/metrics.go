package node

import (
	"context"
	"net/http"

	"github.com/toolwicket/toolwicket/internal/face/metrics"
	"github.com/toolwicket/toolwicket/internal/outbound/egress"
)

// listenForScrapes opens the metrics' own port, if they are wanted, and returns
// what starts serving there. That goes on while the node drains.
func (n *Node) listenForScrapes(ctx context.Context, guard *egress.Guard) (start func(metrics.Config), err error) {
	if n.config.MetricsListen == "" {
		return func(metrics.Config) {}, nil
	}
	listener, listening, err := n.listen(ctx, "--metrics-listen", n.config.MetricsListen)
	if err != nil {
		return nil, err
	}
	guard.Forbid(listener.Addr().String())
	front, err := newFront(listening, "", nil)
	return func(c metrics.Config) {
		front.route(http.NotFoundHandler(), http.NotFoundHandler(), http.NotFoundHandler(), n.ready)
		front.rest.Handle("GET /metrics", metrics.New(c))
		server := n.serve(listener, nil, front)
		n.onClose(func(context.Context) error { return server.Close() })
		c.Log.Info("Serving metrics", "url", front.localURL+"/metrics")
	}, err
}
