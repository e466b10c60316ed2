package protocol

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

func TestBugsOfOtherGateways(t *testing.T) {
	run := together(t)

	run("nothing is rounded by an approval or by removing account", func(t *testing.T, g *rig) {
		const answer = `{"content":[],"structuredContent":` + exact + `}`
		arguments := strings.Replace(exact, `\ud83d`, "", 1) // No approver could be shown half a character.
		options := mcptest.Options{Tools: []string{mcptest.Tool("echo", false)}, Call: func(*mcptest.Request) string { return answer }}
		server := g.serve(options)
		g.serve(options)
		answered := start(t.Context(), g.client(legacy), callWithID("1", g.echo, `{"account":"`+g.name+`",`+arguments[1:]))
		g.approve()
		testenv.Contains(t, testenv.Receive(t, "the answer", answered).Body, answer)
		testenv.Equal(t, "arguments", string(server.Calls()[0].Params.Arguments), arguments)
	})

	for name, answer := range map[string]string{
		"empty content":            `{"content":[],"structuredContent":{"a":1},"x-more":true}`,
		"no content":               `{"structuredContent":{"a":1}}`,
		"a breach of outputSchema": `{"content":[],"structuredContent":{"undeclared":1}}`,
		"the tool's own error":     `{"content":[{"type":"text","text":"Out of stock"}],"isError":true}`,
	} {
		run("a result with "+name+" passes", func(t *testing.T, g *rig) {
			g.serve(mcptest.Options{Tools: []string{readOnly("echo", closedOutput(`"a":{}`))}, Call: func(*mcptest.Request) string { return answer }})
			testenv.Contains(t, g.call().Body, `"result":`+answer+`}`)
		})
	}

	for name, answer := range map[string]handler{
		"202":              plain(202, ""),
		"an empty body":    plain(200, ""),
		"an empty object":  plain(200, "{}"),
		"a null result":    result("null"),
		"a string":         result(`"ok"`),
		"another's answer": plain(200, `{"jsonrpc":"2.0","id":-1,"result":{"content":[]}}`),
		"half an answer":   func(w http.ResponseWriter, r *mcptest.Request) { sendJSON(w, done(r)[:50]) },
		"an empty stream":  func(w http.ResponseWriter, _ *mcptest.Request) { sendRaw(w, "") },
	} {
		run(name+" is no success", func(t *testing.T, g *rig) {
			server := g.serve(onCall(answer))
			wantFailure(t, g.call(), "outcome_unknown", "may have run")
			testenv.Equal(t, "calls", len(server.Calls()), 1)
		})
	}

	run("each agent keeps one session with each connector", func(t *testing.T, g *rig) {
		server := g.serve(mcptest.Options{Call: func(r *mcptest.Request) string { return mcptest.Text(r.Session()) }})
		testenv.Eventually(t, "the end of the probe's session", func() bool { return server.Sessions() == 0 })
		second := g.connect(server.URL)
		session := func(c *mcptest.Client, account string) string {
			return c.Call(g.echo, `{"account":"`+account+`"}`).Text()
		}
		_, token := g.agent()
		first := session(g.clientOf(token, legacy), g.name)
		testenv.Equal(t, "session of the agent's next client", session(g.clientOf(token, modern), g.name), first)
		sessions := map[string]bool{first: true, session(g.client(legacy), g.name): true, session(g.clientOf(token, legacy), second): true}
		testenv.Equal(t, "distinct sessions", len(sessions), 3)
		testenv.Equal(t, "open sessions", server.Sessions(), 3)
	})
	run("an idle session is deleted, and a busy one is not", func(t *testing.T, g *rig) {
		gate := newGate()
		server := g.serve(mcptest.Options{Call: func(r *mcptest.Request) string {
			if string(r.Params.Arguments) == "{}" {
				return gate.pass(r)
			}
			return mcptest.Text(string(r.Params.Arguments))
		}}, "--setting", "session-idle=50ms")
		busy, idle := g.client(legacy), g.client(legacy)
		answered := start(t.Context(), busy, busy.CallMessage(g.echo, "{}"))
		held := testenv.Receive(t, "the call", gate.arrived)
		g.works(idle)
		testenv.Eventually(t, "the idle session's end", func() bool { return server.Sessions() == 1 })
		for _, r := range withHTTPMethod(server, "DELETE") {
			testenv.Equal(t, "deleted the busy session", r.Session() == held.Session(), false)
		}
		gate.open()
		wantText(t, testenv.Receive(t, "the answer", answered), "{}")
		testenv.Eventually(t, "the other session's end", func() bool { return server.Sessions() == 0 })
		g.works(idle)
	})

	run("calls that share an id get their own answers and progress", func(t *testing.T, g *rig) {
		const calls = 8
		gate := newGate()
		g.serve(onCall(func(w http.ResponseWriter, r *mcptest.Request) {
			answer := gate.pass(r)
			mcptest.Event(w, progress(r, `"progress":1,"of":`+string(r.Params.Arguments)))
			mcptest.Event(w, r.Response(answer))
		}))
		c := g.client(legacy)
		var answers []<-chan *mcptest.Response
		ids, tokens := map[string]bool{}, map[string]bool{}
		for i := range calls {
			answers = append(answers, start(t.Context(), c, callWithID("1", g.echo, fmt.Sprintf(`{"n":%d},"_meta":{"progressToken":1}`, i))))
			r := testenv.Receive(t, "a call", gate.arrived)
			ids[string(r.ID)], tokens[string(r.Params.Meta["progressToken"])] = true, true
		}
		testenv.Equal(t, "distinct ids", len(ids), calls)
		testenv.Equal(t, "distinct progress tokens", len(tokens), calls)
		gate.open()
		for i, answered := range answers {
			r, own := testenv.Receive(t, "an answer", answered), fmt.Sprintf(`{"n":%d}`, i)
			wantText(t, r, own)
			testenv.Contains(t, fmt.Sprint(r.Notifications), `{"progressToken":1,"progress":1,"of":`+own)
		}
	})
	run("a cancellation reaches only the caller's call", func(t *testing.T, g *rig) {
		gate := newGate()
		g.serve(mcptest.Options{Call: gate.pass})
		canceller := g.client(legacy)
		var others []<-chan *mcptest.Response
		for c, id := range map[*mcptest.Client]string{g.client(legacy): "1", g.clientOf(canceller.Token, legacy): "1", canceller: `"1"`} {
			others = append(others, start(t.Context(), c, callWithID(id, g.echo, "{}")))
			testenv.Receive(t, "a call", gate.arrived)
		}
		start(t.Context(), canceller, callWithID("1", g.echo, "{}"))
		own := testenv.Receive(t, "the call", gate.arrived)
		canceller.Post(mcptest.Cancellation("1"))
		testenv.Equal(t, "the call given up", testenv.Receive(t, "the cancellation", gate.left), own)
		gate.open()
		for _, answered := range others {
			wantText(t, testenv.Receive(t, "an answer", answered), "{}")
		}
	})

	run("another token's session gets 404", func(t *testing.T, g *rig) {
		server := g.serve(mcptest.Options{})
		name, token := g.agent()
		var sibling struct{ Token string }
		g.JSON(&sibling, "agent", "token", name)
		owner := g.clientOf(token, legacy)
		for _, other := range []*mcptest.Client{g.client(legacy), g.clientOf(sibling.Token, legacy)} {
			other.Session = owner.Session
			testenv.Equal(t, "POST", other.Call(g.echo, "{}").Status, 404)
			testenv.Equal(t, "GET", statusOf(t, other, "GET"), 404)
			testenv.Equal(t, "DELETE", statusOf(t, other, "DELETE"), 404)
		}
		testenv.Equal(t, "calls", len(server.Calls()), 0)
		g.works(owner)
	})
}

func TestBugOfOtherGatewaysADeadServerEmptiesTheList(t *testing.T) {
	g := alone(t)
	var dead atomic.Bool
	g.serve(mcptest.Options{Announces: true, Intercept: while(&dead, on("", hang))}, "--setting", "check-timeout=10m")
	_, token := g.agent()
	g.gateway.Stop()
	dead.Store(true)
	g.gateway.Restart()
	for _, revision := range []string{legacy, modern} {
		testenv.Equal(t, "tools", fmt.Sprint(g.clientOf(token, revision).ToolNames()), "["+g.echo+"]")
	}
}
