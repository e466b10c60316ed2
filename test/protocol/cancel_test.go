package protocol

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/node/nodetest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

// wantCancelled waits until a session-era server is told to stop a call.
func wantCancelled(t *testing.T, server *mcptest.Server, call *mcptest.Request) {
	t.Helper()
	testenv.Eventually(t, "the cancellation", func() bool { return len(server.Requests("notifications/cancelled")) > 0 })
	notice := server.Requests("notifications/cancelled")[0]
	testenv.Equal(t, "cancellation", string(notice.Body), mcptest.Cancellation(string(call.ID)))
	testenv.Equal(t, "its session", notice.Session(), call.Session())
}

// outcome waits for the end of the provider's one call to reach the audit log.
func (g *rig) outcome() (outcome string) {
	g.T.Helper()
	testenv.Eventually(g.T, "the call's outcome", func() bool {
		for _, entry := range g.Audit() {
			if entry.Tool == g.echo && entry.DurationMS > 0 {
				outcome = entry.Outcome
			}
		}
		return outcome != ""
	})
	return outcome
}

func TestCancellation(t *testing.T) {
	run := together(t)

	eachPair(run, func(t *testing.T, g *rig, agent string, options mcptest.Options) {
		gate := newGate()
		options.Call = gate.pass
		options.Intercept = func(w http.ResponseWriter, r *mcptest.Request) bool {
			if options.SSE && r.Method == "tools/call" {
				sendRaw(w, "id: 1\ndata:\n\n")
			}
			return false
		}
		server := g.serve(options)
		c := g.client(agent)
		connection, disconnect := context.WithCancel(t.Context())
		defer disconnect()
		message := c.CallMessage(g.echo, "{}")
		answered := start(connection, c, message)
		call := testenv.Receive(t, "the call", gate.arrived)
		if agent == modern {
			disconnect()
		} else {
			testenv.Equal(t, "status", c.Post(mcptest.Cancellation(string(decode[mcptest.Request](t, message).ID))).Status, 202)
			testenv.Equal(t, "response to a cancelled call", testenv.Receive(t, "the response's end", answered).Body, "")
		}
		testenv.Receive(t, "the upstream response's close", gate.left)
		testenv.Equal(t, "outcome", g.outcome(), "cancelled")
		if options.Modern {
			testenv.Equal(t, "notifications to a modern server", len(server.Requests("notifications/cancelled")), 0)
		} else {
			wantCancelled(t, server, call)
		}
		testenv.Equal(t, "calls", len(server.Calls()), 1)
	})

	for _, era := range []string{legacy, modern} {
		run("a session-era disconnect is none, with a server of "+era, func(t *testing.T, g *rig) {
			gate := newGate()
			options := onCall(func(w http.ResponseWriter, r *mcptest.Request) {
				gate.pass(r)
				ticking(20, 5*time.Millisecond)(w, r)
			})
			options.Modern = era == modern
			server := g.serve(options)
			c := g.client(legacy)
			connection, disconnect := context.WithCancel(t.Context())
			answered := start(connection, c, callWithProgress(c, g.echo, "1"))
			testenv.Receive(t, "the call", gate.arrived)
			disconnect()
			testenv.Receive(t, "the disconnect", answered)
			gate.open()
			testenv.Equal(t, "outcome", g.outcome(), "ok")
			testenv.Equal(t, "cancellations", len(server.Requests("notifications/cancelled")), 0)
		})
	}

	run("finds an id that is spelled another way", func(t *testing.T, g *rig) {
		gate := newGate()
		g.serve(mcptest.Options{Call: gate.pass})
		c := g.client(legacy)
		start(t.Context(), c, callWithID(`"a\/\u00e9"`, g.echo, "{}"))
		testenv.Receive(t, "the call", gate.arrived)
		c.Post(mcptest.Cancellation(`"a/é"`))
		testenv.Equal(t, "outcome", g.outcome(), "cancelled")
	})

	run("a timeout tells the server to stop", func(t *testing.T, g *rig) {
		server := g.serve(onCall(hang), "--setting", "call-timeout=1s")
		wantFailure(t, g.call(), "outcome_unknown", "call-timeout")
		wantCancelled(t, server, server.Calls()[0])
	})
}

func TestTwoNodesServeOneSession(t *testing.T) {
	database := nodetest.OnPostgres(t)
	g, gate := alone(t, database), newGate()
	server := g.serve(onCall(func(w http.ResponseWriter, r *mcptest.Request) {
		mcptest.Event(w, progress(r, `"progress":1`))
		mcptest.Event(w, r.Response(gate.pass(r)))
	}))
	here := g.client(legacy)
	there := nodetest.StartBare(t, database).Client(here.Token, legacy)
	there.Session = here.Session

	stream := events(t, there, "POST", callWithID(`"a b"`, g.echo, `{},"_meta":{"progressToken":"p"}`))
	testenv.Equal(t, "progress", testenv.Receive(t, "progress", stream), progressFor(`"p"`, `"progress":1`))
	call := testenv.Receive(t, "the call", gate.arrived)
	// A node that has just started may not be listening yet, and nothing is replayed to it.
	testenv.Eventually(t, "the other node to cancel", func() bool {
		here.Post(mcptest.Cancellation(`"a b"`))
		return len(gate.left) > 0
	})
	wantCancelled(t, server, call)
	testenv.Equal(t, "response to a cancelled call", testenv.Receive(t, "the stream's end", stream), "")

	notifications := events(t, there, "GET", "")
	g.Must("tool", "set", g.name+"/echo", "--mode", "off")
	testenv.Contains(t, testenv.Receive(t, "the notice", notifications), "list_changed")
	testenv.Equal(t, "DELETE", statusOf(t, here, "DELETE"), 200)
	testenv.Equal(t, "event after the session's end", testenv.Receive(t, "the stream's end", notifications), "")
	testenv.Equal(t, "status on the other node", there.Request("ping", "{}").Status, 404)
}
