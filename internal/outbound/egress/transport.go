package egress

import (
	"net/http"
	"sync/atomic"

	"golang.org/x/net/http/httpguts"

	"github.com/toolwicket/toolwicket/internal/core/hostlist"
)

// A Transport is a guarded [http.RoundTripper] with connections of its own.
// It follows no redirects and decompresses nothing.
type Transport struct {
	guard   *Guard
	allowed func() *hostlist.List
	pool    atomic.Pointer[pool] // nil until the first request.
}

// Transport returns a transport that reaches public https, and whatever is on
// the list. It calls allowed for each request, and takes another pointer to
// mean another list: connections made under the old one are not used again.
func (g *Guard) Transport(allowed func() *hostlist.List) *Transport {
	return &Transport{guard: g, allowed: allowed}
}

// RoundTrip sends req. A [fault.Failure] in its error means that no server has
// acted on req; after any other error, one may have. (A GET or HEAD, which asks
// for no action, may have been written to a kept connection that then broke.)
//
// If req's context ends first, the error is its cause, even while connecting.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	sender, err := t.currentPool().senderFor(req)
	if err != nil {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, err
	}
	resp, err := sendAtMostOnce(sender, req)
	if err != nil && !sendable(req.Header) {
		return nil, badHeader()
	}
	return resp, err
}

// CloseIdleConnections closes the connections that no request is using.
func (t *Transport) CloseIdleConnections() {
	if p := t.pool.Load(); p != nil {
		p.closeIdle()
	}
}

func (t *Transport) currentPool() *pool {
	for {
		// In this order, a slow caller cannot put back a list that was replaced.
		current := t.pool.Load()
		list := t.allowed()
		if current != nil && current.list == list {
			return current
		}
		if next := newPool(t.guard, list); t.pool.CompareAndSwap(current, next) {
			if current != nil {
				current.closeIdle()
			}
			return next
		}
	}
}

// sendable repeats the test that net/http makes before it connects.
func sendable(header http.Header) bool {
	for name, values := range header {
		for _, value := range values {
			if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
				return false
			}
		}
	}
	return true
}
