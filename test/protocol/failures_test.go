package protocol

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/node/nodetest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

func webPage(w http.ResponseWriter, _ *mcptest.Request) {
	respond(w, 200, "text/html; charset=utf-8", "<html>Welcome</html>")
}

// refusingAddress returns a port that the test holds without listening on it:
// the near end of a connection to a server of its own.
func refusingAddress(t *testing.T) string {
	conn, err := net.Dial("tcp", strings.TrimPrefix(overHTTP(t, nil), "http://"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn.LocalAddr().String()
}

func TestFailuresAtCheckAndAtCall(t *testing.T) {
	run := together(t)
	for name, tt := range map[string]struct {
		answer      handler // to every request
		credential  bool
		setting     string
		code, words string
	}{
		"401 without a credential": {answer: plain(401, ""), code: "needs_token", words: "token"},
		"401 with one":             {answer: plain(401, ""), credential: true, code: "credentials_rejected", words: "update the credential"},
		"403 with one":             {answer: plain(403, ""), credential: true, code: "credentials_rejected", words: "403"},
		"a closed connection":      {answer: breakOff, code: "unreachable", words: "Check the address"},
		"silence":                  {answer: hang, setting: "check-timeout=300ms", code: "timed_out", words: "no call was sent"},
		"a web page":               {answer: webPage, code: "not_mcp", words: "an HTML page"},
		"404":                      {answer: plain(404, ""), code: "not_mcp", words: "404"},
		"502":                      {answer: plain(502, ""), code: "not_mcp", words: "502"},
		"other JSON":               {answer: plain(200, `{"ok":true}`), code: "not_mcp", words: "JSON"},
		"a flood":                  {answer: plain(200, strings.Repeat(" ", 5000)), setting: "max-answer=4KiB", code: "too_large", words: "max-answer"},
	} {
		run(name, func(t *testing.T, g *rig) {
			var failing atomic.Bool
			var flags []string
			if tt.credential {
				flags = []string{"--token-file", g.File(token)}
			}
			server := g.serve(mcptest.Options{Intercept: while(&failing, on("", tt.answer))}, flags...)
			if tt.setting != "" {
				flags = append(flags, "--setting", tt.setting)
				g.Must("connector", "set", g.name, "--setting", tt.setting)
			}
			failing.Store(true)
			testenv.Contains(t, g.Fails(tt.code, append([]string{"connector", "check", server.URL}, flags...)...), tt.words)
			testenv.Contains(t, g.Fails(tt.code, "connector", "test", g.name), tt.words)
			c := g.client(legacy)
			r := c.Call(g.echo, "{}")
			wantFailure(t, r, tt.code, tt.words)
			testenv.Lacks(t, r.Text(), "may have run")
			testenv.Equal(t, "calls", len(server.Calls()), 0)

			failing.Store(false)
			if tt.setting != "" {
				g.Must("connector", "set", g.name, "--setting", "check-timeout=default")
			}
			g.works(c)
		})
	}

	run("a refused connection", func(t *testing.T, g *rig) {
		testenv.Contains(t, g.Fails("unreachable", "connector", "check", "http://"+refusingAddress(t)+"/mcp"), "refused")
	})
	run("an untrusted certificate", func(t *testing.T, g *rig) {
		testenv.Contains(t, g.Fails("unreachable", "connector", "check", overTLS(t, nil)), "TLS", "--ca-file")
	})
	run("a wrong path is told about /mcp", func(t *testing.T, g *rig) {
		testenv.Contains(t, g.Fails("not_mcp", "connector", "check", overHTTP(t, http.NotFoundHandler())+"/api"), "/mcp")
	})
	run("a credential that expires within a session", func(t *testing.T, g *rig) {
		server := g.serve(mcptest.Options{Intercept: once("tools/call", plain(401, ""))}, "--token-file", g.File(token))
		wantFailure(t, g.call(), "credentials_rejected")
		testenv.Equal(t, "calls", len(server.Calls()), 1)
	})
	run("a call that an expired session refused is known not to have run", func(t *testing.T, g *rig) {
		var stuck atomic.Bool
		server := g.serve(mcptest.Options{Intercept: while(&stuck, on("initialize", hang))})
		c := g.client(legacy)
		g.works(c)
		g.Must("connector", "set", g.name, "--setting", "call-timeout=1s")
		stuck.Store(true)
		server.ExpireSessions()
		wantFailure(t, c.Call(g.echo, "{}"), "timed_out")
	})
}

func TestACallThatMayHaveRunIsNotSentAgain(t *testing.T) {
	run := together(t, trustTestCA(t))
	for transport, over := range map[string]func(testing.TB, http.Handler) string{"HTTP/1.1": overHTTP, "HTTP/2.0": overTLS} {
		for name, answer := range map[string]handler{
			"a kept connection breaks": breakOff,
			"the answer breaks off":    func(w http.ResponseWriter, r *mcptest.Request) { sendRaw(w, "data: {"); breakOff(w, r) },
			"500":                      plain(500, ""),
			"503":                      plain(503, ""),
			"303":                      func(w http.ResponseWriter, r *mcptest.Request) { http.Redirect(w, r.HTTP, "/mcp", http.StatusSeeOther) },
			"a timeout":                hang,
		} {
			run(name+" over "+strings.ReplaceAll(transport, "/", " "), func(t *testing.T, g *rig) {
				var failing atomic.Bool
				server := mcptest.NewServer(t, mcptest.Options{Modern: transport == "HTTP/2.0", Intercept: while(&failing, on("tools/call", answer))})
				// With this header, Go's client would take a POST for one that it may repeat.
				g.connect(over(t, server)+"/mcp", "--header", "Idempotency-Key: 1")
				c := g.client(legacy)
				g.works(c)
				if name == "a timeout" {
					g.Must("connector", "set", g.name, "--setting", "call-timeout=1s")
				}
				failing.Store(true)
				wantFailure(t, c.Call(g.echo, "{}"), "outcome_unknown", "may have run")
				failing.Store(false)
				g.works(c)
				testenv.Equal(t, "calls", len(server.Calls()), 3)
				testenv.Equal(t, "protocol", server.Calls()[1].HTTP.Proto, transport)
			})
		}
	}
}

func TestTheAllowlistBindsAtOnce(t *testing.T) {
	t.Parallel()
	gateway := nodetest.StartBare(t)
	for name, url := range map[string]string{
		"sessions": mcptest.NewServer(t, mcptest.Options{}).URL, "modern": mcptest.NewServer(t, mcptest.Options{Modern: true}).URL, "HTTP+SSE": newOldServer(t, nil).URL,
	} {
		t.Run(name, func(t *testing.T) {
			g := newRig(t, gateway)
			host := strings.TrimSuffix(strings.TrimPrefix(url, "http://"), "/mcp")
			testenv.Contains(t, g.Fails("host_not_allowed", "connector", "check", url), "toolwicket host allow "+host)
			g.Must("host", "allow", host)
			g.connect(url)
			c := g.client(legacy)
			g.works(c)
			g.Must("host", "remove", host)
			wantFailure(t, c.Call(g.echo, "{}"), "host_not_allowed")
			g.Must("host", "allow", host)
			g.works(c)
		})
	}
}

func TestOurOwnListenerIsRefused(t *testing.T) {
	g := alone(t)
	g.Must("host", "allow", strings.TrimPrefix(g.gateway.LocalURL, "http://"))
	for _, path := range []string{"/mcp", "/api/v1/agents"} {
		testenv.Contains(t, g.Fails("host_not_allowed", "connector", "check", g.gateway.LocalURL+path), "own listener")
	}
}

func TestAHungConnectorDelaysNoOther(t *testing.T) {
	hung, gate := alone(t), newGate()
	const calls = 40
	hung.serve(mcptest.Options{Call: gate.pass}, "--setting", fmt.Sprint("max-calls=", calls), "--setting", "call-timeout=10m")
	var stuck atomic.Bool
	unopened := newRig(t, hung.gateway)
	unopened.serve(mcptest.Options{Intercept: while(&stuck, on("", func(_ http.ResponseWriter, r *mcptest.Request) { gate.pass(r) }))},
		"--setting", "call-timeout=10m", "--setting", "check-timeout=10m")
	stuck.Store(true)
	healthy := newRig(t, hung.gateway)

	c := hung.client(legacy, "--allow", "*")
	start(t.Context(), c, c.CallMessage(unopened.echo, "{}"))
	testenv.Receive(t, "the handshake", gate.arrived)
	var answers []<-chan *mcptest.Response
	for range calls {
		answers = append(answers, start(t.Context(), c, c.CallMessage(hung.echo, "{}")))
		testenv.Receive(t, "a call", gate.arrived)
	}
	wantFailure(t, c.Call(hung.echo, "{}"), "busy", "max-calls", "not sent")
	healthy.serve(mcptest.Options{})
	healthy.works(c)
	testenv.Equal(t, "tools", len(c.ToolNames()), 3)
	gate.open()
	for _, answered := range answers {
		wantText(t, testenv.Receive(t, "an answer", answered), "{}")
	}
}
