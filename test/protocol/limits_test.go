package protocol

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/node"
	"github.com/toolwicket/toolwicket/internal/state/audit"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

// padded returns JSON with spaces before its last brace, to make up a size.
func padded(text string, size int) string {
	return text[:len(text)-1] + strings.Repeat(" ", size-len(text)) + "}"
}

func TestLimitsOfAConnector(t *testing.T) {
	run := together(t)

	run("max-tools", func(t *testing.T, g *rig) {
		server := g.serve(mcptest.Options{Tools: numberedTools(3)}, "--setting", "max-tools=3")
		server.SetTools(numberedTools(4)...)
		testenv.Contains(t, g.Fails("too_large", "connector", "reprobe", g.name), "max-tools (3)")
		testenv.Equal(t, "tools", len(g.client(legacy).ToolNames()), 3)
	})
	for kind, send := range map[string]func(http.ResponseWriter, string){
		"JSON": sendJSON, "SSE": mcptest.Event,
		"chunked JSON": func(w http.ResponseWriter, body string) { sendJSON(w, body); _ = http.NewResponseController(w).Flush() },
	} {
		run("max-answer to the byte, in "+kind, func(t *testing.T, g *rig) {
			g.serve(onCall(func(w http.ResponseWriter, r *mcptest.Request) {
				send(w, padded(done(r), decode[struct{ Size int }](t, string(r.Params.Arguments)).Size))
			}), "--setting", "max-answer=1KiB")
			c := g.client(legacy)
			wantText(t, c.Call(g.echo, `{"size":1024}`), "done")
			wantFailure(t, c.Call(g.echo, `{"size":1025}`), "too_large", "max-answer (1.0 KiB)", "may have run")
		})
	}
	run("max-request", func(t *testing.T, g *rig) {
		server := g.serve(mcptest.Options{}, "--setting", "max-request=1KiB")
		c := g.client(legacy)
		wantText(t, c.Call(g.echo, padded("{}", 1024)), padded("{}", 1024))
		wantFailure(t, c.Call(g.echo, padded("{}", 1025)), "too_large", "max-request")
		testenv.Equal(t, "calls", len(server.Calls()), 1)
	})
	run("approved-call-timeout", func(t *testing.T, g *rig) {
		server := g.serve(onCall(hang), "--mode", "echo=ask", "--setting", "approved-call-timeout=1s")
		answered := start(t.Context(), g.client(legacy), callWithID("1", g.echo, "{}"))
		g.approve()
		wantFailure(t, testenv.Receive(t, "the answer", answered), "outcome_unknown", "approved-call-timeout (1s)")
		testenv.Equal(t, "calls", len(server.Calls()), 1)
	})
}

func TestLimitsOfAWorkspace(t *testing.T) {
	gateway := alone(t).gateway
	with := func(setting, value string, test func(*testing.T, *rig)) {
		t.Run(setting, func(t *testing.T) {
			g := newRig(t, gateway)
			defer g.disconnect()
			g.Must("setting", "set", setting, value)
			defer g.Must("setting", "set", setting, "default")
			test(t, g)
		})
	}
	with("max-connectors", "1", func(t *testing.T, g *rig) {
		server := g.serve(mcptest.Options{})
		testenv.Contains(t, g.Fails("too_large", "connector", "add", server.URL, "--name", "second", "--yes"), "max-connectors (1)")
	})
	with("max-request", "1KiB", func(t *testing.T, g *rig) {
		server := g.serve(mcptest.Options{})
		c := g.client(legacy)
		wantText(t, c.Post(padded(c.CallMessage(g.echo, "{}"), 1024)), "{}")
		tooLong := padded(c.CallMessage(g.echo, "{}"), 1025)
		r := c.Post(tooLong)
		testenv.Equal(t, "status", r.Status, 413)
		testenv.Contains(t, r.Body, "max-request (1.0 KiB)", "too_large")

		chunked, err := http.NewRequestWithContext(t.Context(), http.MethodPost, c.URL, io.MultiReader(strings.NewReader(tooLong)))
		if err != nil {
			t.Fatal(err)
		}
		chunked.Header.Set("Authorization", "Bearer "+c.Token)
		resp, err := http.DefaultTransport.RoundTrip(chunked)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		testenv.Equal(t, "status without a length", resp.StatusCode, 413)
		testenv.Equal(t, "calls", len(server.Calls()), 1)
	})
	with("max-name", "20", func(t *testing.T, g *rig) {
		g.serve(mcptest.Options{Tools: []string{mcptest.Tool(strings.Repeat("x", 30), true)}})
		c := g.client(legacy)
		testenv.Equal(t, "length", len(c.ToolNames()[0]), 20)
		wantText(t, c.Call(c.ToolNames()[0], "{}"), "{}")
	})
	with("max-paste", "1KiB", func(t *testing.T, g *rig) {
		config := `{"url":"` + mcptest.NewServer(t, mcptest.Options{}).URL + `"}`
		testenv.Equal(t, "tools", len(g.check(g.File(padded(config, 1024))).Tools), 1)
		testenv.Contains(t, g.Fails("too_large", "connector", "check", g.File(padded(config, 1025))), "max-paste")
	})
	with("max-pending", "1", func(t *testing.T, g *rig) {
		g.Must("setting", "set", "approval-hold", "0s")
		g.serve(mcptest.Options{}, "--mode", "echo=ask")
		c := g.client(legacy)
		wantFailure(t, c.Call(g.echo, `{"n":1}`), "pending")
		wantFailure(t, c.Call(g.echo, `{"n":2}`), "too_large", "max-pending (1)")
		wantFailure(t, g.call(), "pending")
	})
	with("audit-retention", "1s", func(t *testing.T, g *rig) {
		testenv.Eventually(t, "old entries to go", func() bool {
			return !slices.ContainsFunc(g.Audit(), func(e audit.Entry) bool { return e.Action == "host.allow" })
		})
	})
}

func TestBodiesInFlightAreCapped(t *testing.T) {
	g := alone(t, func(c *node.Config) { c.MaxBuffered = 4 << 20 })
	g.serve(onCall(func(w http.ResponseWriter, r *mcptest.Request) {
		sendJSON(w, padded(done(r), max(decode[struct{ Size int }](t, string(r.Params.Arguments)).Size, 100)))
	}))
	c := g.client(legacy)
	wantFailure(t, c.Call(g.echo, `{"size":2000000}`), "too_large", "max-buffered", "may have run")
	// Together these pass the cap, so each must give its memory back.
	for range 10 {
		wantText(t, c.Call(g.echo, padded(`{"size":200000}`, 200_000)), "done")
	}
}
