package upstream

import (
	"context"
	"time"

	"github.com/toolwicket/toolwicket/internal/core/mcp"
)

// Many servers put a call's questions and logs on the session's GET stream, which
// does not say whose they are. So a session knows its calls in flight.

// join adds a call to those in flight. The caller holds the server's mutex.
func (sess *session) join(x *exchange) {
	if x.prev, x.next, sess.calls = nil, sess.calls, x; x.next != nil {
		x.next.prev = x
	}
}

// part undoes join, and returns the function that ends a loan of the call's
// client, if there is one. The caller holds the server's mutex.
func (sess *session) part(x *exchange) (recall func()) {
	if x.prev != nil {
		x.prev.next = x.next
	} else {
		sess.calls = x.next
	}
	if x.next != nil {
		x.next.prev = x.prev
	}
	if x.givenUp {
		sess.doubtUntil = time.Now().Add(x.limits.CallTimeout)
	}
	return x.recall
}

// relayToOnlyCall is relay for the one call that can have caused a message. That
// call does not return while its client is in use here.
func (sess *session) relayToOnlyCall(ctx context.Context, m *mcp.Message) bool {
	if !belongsToACall(m) {
		return false
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	returned := make(chan struct{})
	defer close(returned)
	sess.server.mu.Lock()
	x := sess.calls
	alone := x != nil && x.next == nil && time.Now().After(sess.doubtUntil)
	if alone {
		x.recall = func() {
			cancel()
			<-returned
		}
	}
	sess.server.mu.Unlock()
	return alone && x.relay(ctx, sess, m)
}
