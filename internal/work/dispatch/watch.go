package dispatch

import (
	"context"
	"slices"
	"time"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/mcp"
	"github.com/toolwicket/toolwicket/internal/outbound/upstream"
	"github.com/toolwicket/toolwicket/internal/state/audit"
	"github.com/toolwicket/toolwicket/internal/state/snapshot"
)

// A Watch holds one stream's subscriptions to resources. It is for one goroutine.
type Watch struct {
	// Updates has the params of notices. A reader that is far behind loses some.
	Updates chan mcp.Object

	dispatcher *Dispatcher
	held       map[string]*held // by the caller's URI
}

type held struct {
	*upstream.Subscription

	server  *upstream.Server
	release func()
}

// NewWatch returns a watch, which must be closed.
func (d *Dispatcher) NewWatch() *Watch {
	return &Watch{Updates: make(chan mcp.Object, 64), dispatcher: d, held: map[string]*held{}}
}

// Subscribe takes an agent's request to hear of a resource, and waits for the
// server's word until ctx ends. A server that is down is asked again later.
func (w *Watch) Subscribe(ctx context.Context, caller *snapshot.Caller, rev mcp.Revision, uri string) (reply Reply) {
	d, c := w.dispatcher, &Call{Caller: *caller, Received: time.Now(), Revision: rev, Method: mcp.Subscribe, Name: uri}
	defer func() { reply.suit(c) }()
	c.newEntry()
	if f := d.limiters.admit(caller); f != nil {
		return d.invalid(c, f)
	}
	call := c.resolve()
	if call.Connector == nil {
		return d.refuse(c, call.Decision, c.unknown())
	}
	h, err := w.hold(c, call.Connector)
	if err == nil {
		err = h.Wait(ctx)
	}
	outcome := audit.OK
	if err != nil {
		outcome = string(fault.From(err).Code)
	}
	if d.record(c, call.Decision, outcome, audit.Detail{}); h == nil || fault.Is(err, fault.Refused) {
		w.drop(uri)
		return failureReply(fault.From(err))
	}
	return Reply{}
}

// Follow holds exactly those of uris that the caller may read now.
func (w *Watch) Follow(caller *snapshot.Caller, uris []string) {
	for uri := range w.held {
		if !slices.Contains(uris, uri) {
			w.drop(uri)
		}
	}
	for _, uri := range uris {
		c := &Call{Caller: *caller, Method: mcp.Subscribe, Name: uri}
		if connector := c.resolve().Connector; connector == nil {
			w.drop(uri)
		} else {
			_, _ = w.hold(c, connector) // The next snapshot or tick tries again.
		}
	}
}

func (w *Watch) hold(c *Call, connector *snapshot.Connector) (*held, error) {
	server, err := w.dispatcher.Servers.ServerFor(connector, &c.Caller)
	if h := w.held[c.Name]; h != nil && h.server == server {
		return h, nil
	}
	if w.drop(c.Name); err != nil {
		return nil, err
	}
	h, prefix := &held{server: server}, c.Name[:len(c.Name)-len(c.own)]
	h.Subscription, h.release = server.Subscribe(sessionOwner(&c.Caller, 0), c.own, connector.Limits, func(params mcp.Object) {
		select {
		case w.Updates <- params.Without("_meta").With(mcp.StringMember("uri", prefix+params.String("uri"))).Clone():
		default:
		}
	})
	w.held[c.Name] = h
	return h, nil
}

func (w *Watch) drop(uri string) {
	if h := w.held[uri]; h != nil {
		h.release()
		delete(w.held, uri)
	}
}

// Close ends the subscriptions.
func (w *Watch) Close() {
	for uri := range w.held {
		w.drop(uri)
	}
}
