package protocol

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

// conversation returns the methods that a server has got, in order.
func conversation(server *mcptest.Server) string {
	var methods []string
	for _, r := range server.Requests("") {
		if r.Method == "" {
			methods = append(methods, r.HTTP.Method)
		} else {
			methods = append(methods, r.Method)
		}
	}
	return fmt.Sprint(methods)
}

func unsupported(versions string) string {
	return `{"code":-32022,"message":"Unsupported protocol version","data":{"supported":[` + versions + `]}}`
}

func TestDetectingAServersEra(t *testing.T) {
	run := together(t)
	const (
		discover       = "server/discover"
		statelessProbe = "[server/discover tools/list]"
		sessionProbe   = "[server/discover initialize notifications/initialized tools/list DELETE]"
	)
	for name, tt := range map[string]struct {
		answer         handler // to the first discover
		revision, want string
	}{
		"a result with both eras":      {result(`{"supportedVersions":["2099-01-01","` + legacy + `","` + modern + `"]}`), modern, statelessProbe},
		"a result with only sessions":  {result(`{"supportedVersions":["` + legacy + `"]}`), legacy, sessionProbe},
		"-32022 with only sessions":    {rpcError(400, unsupported(`"`+legacy+`"`)), legacy, sessionProbe},
		"-32022 with our revision":     {rpcError(400, unsupported(`"`+modern+`"`)), modern, "[server/discover server/discover tools/list]"},
		"-32020":                       {rpcError(400, `{"code":-32020,"message":"Header mismatch"}`), modern, statelessProbe},
		"-32021":                       {rpcError(400, `{"code":-32021,"message":"Missing capability"}`), modern, statelessProbe},
		"-32021 in a 200":              {rpcError(200, `{"code":-32021,"message":"Missing capability"}`), modern, statelessProbe},
		"another error in a 200":       {rpcError(200, `{"code":-32602,"message":"Not initialized"}`), legacy, sessionProbe},
		"another error with its 400":   {rpcError(400, `{"code":-32000,"message":"Bad Request"}`), legacy, sessionProbe},
		"a result that lists no eras":  {result("{}"), legacy, sessionProbe},
		"a status without any message": {plain(415, ""), legacy, sessionProbe},
	} {
		run(name, func(t *testing.T, g *rig) {
			server := mcptest.NewServer(t, mcptest.Options{Modern: tt.revision == modern, Intercept: once(discover, tt.answer)})
			checked := g.check(server.URL)
			testenv.Equal(t, "revision", checked.Protocol, tt.revision)
			testenv.Equal(t, "tools", fmt.Sprint(checked.names()), "[echo]")
			testenv.Equal(t, "requests", conversation(server), tt.want)
		})
	}
	run("-32022 is retried only once", func(t *testing.T, g *rig) {
		server := mcptest.NewServer(t, mcptest.Options{Modern: true, Intercept: on(discover, rpcError(400, unsupported(`"`+modern+`"`)))})
		g.Fails("not_mcp", "connector", "check", server.URL)
		testenv.Equal(t, "discoveries", len(server.Requests(discover)), 2)
	})
	run("only revisions of the future", func(t *testing.T, g *rig) {
		server := mcptest.NewServer(t, mcptest.Options{Intercept: either(on(discover, rpcError(400, unsupported(`"2099-01-01"`))), on("", plain(404, "")))})
		testenv.Contains(t, g.Fails("not_mcp", "connector", "check", server.URL), "no revision")
	})

	for name, tt := range map[string]struct {
		answer handler
		code   string
	}{
		"401": {plain(401, ""), "needs_token"}, "403": {plain(403, ""), "needs_token"},
		"429": {plain(429, ""), "not_mcp"}, "503": {plain(503, ""), "not_mcp"}, "a network failure": {breakOff, "unreachable"},
	} {
		run(name+" fails, and says nothing about the era", func(t *testing.T, g *rig) {
			server := mcptest.NewServer(t, mcptest.Options{Modern: true, Intercept: once(discover, tt.answer)})
			g.Fails(tt.code, "connector", "check", server.URL)
			testenv.Equal(t, "initializations", len(server.Requests("initialize")), 0)
			testenv.Equal(t, "revision", g.check(server.URL).Protocol, modern)
		})
	}

	handshake := func(revision string) mcptest.Options {
		return mcptest.Options{Intercept: either(
			on(discover, plain(400, "")), on("initialize", result(`{"protocolVersion":"`+revision+`","capabilities":{"tools":{}}}`)),
			on("tools/list", result(`{"tools":[`+mcptest.Tool("echo", true)+`]}`)), on("tools/call", result(mcptest.Text("done"))), on("", plain(202, "")),
		)}
	}
	for _, revision := range []string{"2024-11-05", "2025-03-26", "2025-06-18"} {
		run("initialize settles on "+revision+", without a session id", func(t *testing.T, g *rig) {
			server := g.serve(handshake(revision))
			wantText(t, g.call(), "done")
			testenv.Contains(t, string(server.Requests("initialize")[0].Body), `"protocolVersion":"`+legacy+`"`)
			testenv.Equal(t, "revision", g.show().Protocol, revision)
			testenv.Equal(t, "header", server.Calls()[0].HTTP.Header.Get("Mcp-Protocol-Version"), revision)
		})
	}
	run("initialize settles on an unknown revision", func(t *testing.T, g *rig) {
		testenv.Contains(t, g.Fails("not_mcp", "connector", "check", mcptest.NewServer(t, handshake("2023-01-01")).URL), "no revision")
	})
	run("a modern server that is slow to wake", func(t *testing.T, g *rig) {
		testenv.Equal(t, "revision", g.check(mcptest.NewServer(t, mcptest.Options{Modern: true, Intercept: once(discover, hang)}).URL).Protocol, modern)
	})
	run("a server without tools", func(t *testing.T, g *rig) {
		server := mcptest.NewServer(t, mcptest.Options{Modern: true, Intercept: either(
			on(discover, result(`{"supportedVersions":["`+modern+`"],"capabilities":{}}`)), on("tools/list", rpcError(404, methodNotFound)))})
		testenv.Equal(t, "tools", len(g.check(server.URL).Tools), 0)
	})
}

func TestAServerChangesEra(t *testing.T) {
	run := together(t)
	connect := func(g *rig, first http.Handler) *changing {
		address := new(changing)
		address.become(first)
		g.connect(overHTTP(g.T, address) + "/mcp")
		return address
	}

	run("to modern, in the middle of a session", func(t *testing.T, g *rig) {
		address, c := connect(g, mcptest.NewServer(t, mcptest.Options{})), g.client(legacy)
		g.works(c)
		address.become(mcptest.NewServer(t, mcptest.Options{Modern: true}))
		g.works(c)
		g.Must("connector", "reprobe", g.name)
		testenv.Equal(t, "revision", g.show().Protocol, modern)
	})
	run("to sessions, saying so", func(t *testing.T, g *rig) {
		address, c := connect(g, mcptest.NewServer(t, mcptest.Options{Modern: true})), g.client(modern)
		g.works(c)
		address.become(mcptest.NewServer(t, mcptest.Options{Intercept: once("tools/call", rpcError(400, unsupported(`"`+legacy+`"`)))}))
		g.works(c)
		g.Must("connector", "reprobe", g.name)
		testenv.Equal(t, "revision", g.show().Protocol, legacy)
	})
	run("to sessions, with a 400 that proves nothing", func(t *testing.T, g *rig) {
		address, c := connect(g, mcptest.NewServer(t, mcptest.Options{Modern: true})), g.client(modern)
		older := mcptest.NewServer(t, mcptest.Options{})
		address.become(older)
		wantFailure(t, c.Call(g.echo, "{}"), "not_mcp")
		testenv.Equal(t, "calls", len(older.Calls()), 1)
		g.works(c)
	})
	run("from HTTP+SSE to modern", func(t *testing.T, g *rig) {
		old := newOldServer(t, nil)
		address, c := connect(g, old), g.client(legacy)
		g.works(c)
		address.become(mcptest.NewServer(t, mcptest.Options{Modern: true}))
		g.works(c)
	})
	run("and is still watched", func(t *testing.T, g *rig) {
		gate := newGate()
		address := connect(g, mcptest.NewServer(t, mcptest.Options{Modern: true, Announces: true,
			Intercept: on("subscriptions/listen", func(w http.ResponseWriter, r *mcptest.Request) {
				sendRaw(w, ":\n\n")
				gate.pass(r)
			})}))
		testenv.Receive(t, "the modern stream", gate.arrived)
		older := mcptest.NewServer(t, mcptest.Options{Announces: true})
		address.become(older)
		gate.open()
		testenv.Eventually(t, "a stream from the older server", func() bool { return older.Streams() == 1 })
	})
	run("not by being down for a while", func(t *testing.T, g *rig) {
		var down atomic.Bool
		server := g.serve(mcptest.Options{Modern: true, Intercept: while(&down, on("", plain(503, "")))})
		down.Store(true)
		g.Fails("not_mcp", "connector", "reprobe", g.name)
		down.Store(false)
		g.works(g.client(legacy))
		testenv.Equal(t, "revision", g.show().Protocol, modern)
		testenv.Equal(t, "initializations", len(server.Requests("initialize")), 0)
	})
}
