package bridge

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

func done(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	return text("done"), nil
}

func TestPagesAreDrainedAndServedAsOne(t *testing.T) {
	eachPair(t, func(t *testing.T, g *rig) {
		server := library("it", &mcp.ServerOptions{PageSize: 1}, "doc://a", "doc://b", "a://{id}", "b://{id}")
		for _, name := range []string{"c", "a", "b"} {
			addTool(server, name, done)
			addPrompt(server, name, "Hello")
		}
		id, _ := g.connect(server, "--setting", "max-tools=3")
		g.Must("agent", "set", g.agent, "--resources", id, "--prompts", id)
		c := g.client(mcp.ClientOptions{})
		tools, others := outcome(c.ListTools(t.Context(), nil)), lists(t, c)
		testenv.Contains(t, tools, id+"_a", id+"_b", id+"_c")
		testenv.Contains(t, others, id+"_a", id+"_b", id+"_c", "doc://a", "doc://b", "a://{id}", "b://{id}")
		testenv.Lacks(t, tools+others, "nextCursor")
		for _, got := range []string{
			outcome(c.ListTools(t.Context(), &mcp.ListToolsParams{Cursor: "foreign"})),
			outcome(c.ListPrompts(t.Context(), &mcp.ListPromptsParams{Cursor: "foreign"})),
			outcome(c.ListResources(t.Context(), &mcp.ListResourcesParams{Cursor: "foreign"})),
			outcome(c.ListResourceTemplates(t.Context(), &mcp.ListResourceTemplatesParams{Cursor: "foreign"})),
		} {
			testenv.Contains(t, got, `"code":-32602`)
		}

		addTool(server, "d", done)
		testenv.Contains(t, g.Fails("too_large", "connector", "reprobe", id), "max-tools (3)")
		if again := outcome(c.ListTools(t.Context(), nil)) + lists(t, c); again != tools+others {
			t.Errorf("the lists were\n%s\nand are now\n%s", tools+others, again)
		}
	})
}

func TestWhatAServerLetsAnyoneCacheStaysPrivate(t *testing.T) {
	eachPair(t, func(t *testing.T, g *rig) {
		server := library("it", &mcp.ServerOptions{SetCacheable: func(_ context.Context, _ mcp.Request, c *mcp.Cacheable) {
			c.TTLMs, c.CacheScope = 60_000, "public"
		}}, "doc://a")
		addTool(server, "a", done)
		id, _ := g.connect(server)
		g.Must("agent", "set", g.agent, "--resources", id)
		// The SDK's client fills in what is absent, so only a bare one can tell.
		bare := mcptest.NewClient(t, g.url, g.token, g.agentEra)
		bodies := []string{bare.Post(bare.Message("resources/read", `{"uri":"doc://a"}`), "Mcp-Name", "doc://a").Body, bare.Request("tools/list", "{}").Body}
		if g.agentEra == legacy {
			testenv.Contains(t, bodies[0], "it has doc://a")
			testenv.Lacks(t, strings.Join(bodies, ""), "ttlMs", "cacheScope")
			return
		}
		if g.era == modern {
			testenv.Contains(t, bodies[0], `"ttlMs":60000`)
		}
		for _, body := range append(bodies, bare.Request("server/discover", "{}").Body) {
			testenv.Contains(t, body, `"ttlMs":`, `"cacheScope":"private"`)
		}
	})
}

func TestAgentsShareNoSession(t *testing.T) {
	eachPair(t, func(t *testing.T, g *rig) {
		server := newServer(nil)
		addTool(server, "who", func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			if g.era == modern {
				return text(r.Extra.Header.Get("Mcp-Session-Id")), nil
			}
			return text(fmt.Sprintf("session %p", r.Session)), nil
		})
		addTool(server, "unknown", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return nil, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "No such method"} // A modern server sends it as a 404.
		})
		id, _ := g.connect(server)
		first := g.client(mcp.ClientOptions{})
		testenv.Contains(t, call(t, first, id+"_unknown"), `"code":-32601`)
		if g.agentEra == legacy {
			testenv.Contains(t, outcome("alive", first.Ping(t.Context(), nil)), "alive")
		}
		clients := []*mcp.ClientSession{first, g.client(mcp.ClientOptions{}), g.client(obliging("Ada"))}
		g.token = g.AddAgent(testenv.Unique("agent"), "--allow", id+"_*")
		var sessions []string
		for _, c := range append(clients, g.client(mcp.ClientOptions{})) {
			sessions = append(sessions, call(t, c, id+"_who"))
		}
		var alike []int
		for _, session := range sessions {
			alike = append(alike, slices.Index(sessions, session))
		}
		if want := map[bool][]int{true: {0, 0, 0, 0}, false: {0, 0, 2, 3}}[g.era == modern]; !slices.Equal(alike, want) {
			t.Errorf("two clients of an agent, one that can do more, and another agent's got %q", sessions)
		}
	})
}

func TestProgressOnlyRises(t *testing.T) {
	eachPair(t, func(t *testing.T, g *rig) {
		server, heard := newServer(nil), make(chan float64, 9)
		addTool(server, "count", func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			for _, step := range []float64{1, 3, 3, 2, 4} {
				_ = r.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: r.Params.GetProgressToken(), Progress: step})
			}
			return text("done"), nil
		})
		id, _ := g.connect(server)
		c := g.client(mcp.ClientOptions{ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) { heard <- r.Params.Progress }})
		testenv.Contains(t, call(t, c, id+"_count"), "done") // This one did not ask.
		testenv.Contains(t, outcome(c.CallTool(t.Context(), &mcp.CallToolParams{Name: id + "_count", Meta: mcp.Meta{"progressToken": 7}})), "done")
		for _, want := range []float64{1, 3, 4} {
			if got := testenv.Receive(t, "progress", heard); got != want {
				t.Errorf("got the progress %v, want %v", got, want)
			}
		}
	})
}

func TestHangingUpCancelsOnlyAModernAgentsCall(t *testing.T) {
	eachPair(t, func(t *testing.T, g *rig) {
		server, started, ended := newServer(nil), make(chan bool, 1), make(chan string, 1)
		addTool(server, "work", func(ctx context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			started <- true
			var finished <-chan time.Time
			if g.agentEra == legacy {
				finished = time.After(time.Second)
			}
			select {
			case <-ctx.Done():
				ended <- "cancelled"
			case <-finished:
				ended <- "finished"
			}
			return text("done"), nil
		})
		id, _ := g.connect(server)
		bare := mcptest.NewClient(t, g.url, g.token, g.agentEra) // The SDK's would say that it cancels.
		ctx, hangUp := context.WithCancel(t.Context())
		go bare.Try(ctx, bare.CallMessage(id+"_work", "{}")) //nolint:errcheck // It hangs up.
		testenv.Receive(t, "the call", started)
		hangUp()
		testenv.Contains(t, testenv.Receive(t, "its end", ended), map[string]string{legacy: "finished", modern: "cancelled"}[g.agentEra])
	})
}

func TestAHeaderThatTheReviewHasNotSeenFailsTheCall(t *testing.T) {
	eachPair(t, func(t *testing.T, g *rig) {
		server := newServer(&mcp.ServerOptions{Capabilities: &mcp.ServerCapabilities{Tools: new(mcp.ToolCapabilities)}}) // It announces no change.
		define := func(header string) {
			server.AddTool(&mcp.Tool{
				Name: "find", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true},
				InputSchema: json.RawMessage(`{"type":"object","properties":{"city":{"type":"string","x-mcp-header":"` + header + `"}}}`),
			}, done)
		}
		define("City")
		id, _ := g.connect(server)
		c := g.client(mcp.ClientOptions{})
		find := func() string {
			return outcome(c.CallTool(t.Context(), &mcp.CallToolParams{Name: id + "_find", Arguments: map[string]string{"city": "Bern"}}))
		}
		if g.agentEra == modern {
			bare := mcptest.NewClient(t, g.url, g.token, modern)
			testenv.Contains(t, bare.Post(bare.CallMessage(id+"_find", `{"city":"Bern"}`), "Mcp-Param-City", "Basel").Body, `"code":-32020`)
		}
		testenv.Must(c.ListTools(t.Context(), nil))(t)
		testenv.Contains(t, find(), "done")
		if g.era == modern {
			define("Town")
			got := find()
			testenv.Contains(t, got, "unsupported", "review", `"isError":true`)
			testenv.Eventually(t, "the probe", func() bool { return strings.Contains(g.Must("connector", "show", id, "--json"), `"changed"`) })
		}
	})
}
