package bridge

import (
	"context"
	"encoding/json"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

func TestEachSideHasItsOwnHandshakeHeadersAndCacheFields(t *testing.T) {
	eachPair(t, func(t *testing.T, g *rig) {
		server := library("it", nil, "doc://a")
		server.AddTool(&mcp.Tool{
			Name: "find.all", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true},
			InputSchema: json.RawMessage(`{"type":"object","properties":{"city":{"type":"string","x-mcp-header":"City"}}}`),
		}, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			if g.era != modern {
				if err := r.Session.Ping(ctx, nil); err != nil {
					return nil, err
				}
			}
			if r.Extra == nil {
				return text("found ()"), nil // HTTP+SSE shows no headers.
			}
			return text("found (" + r.Extra.Header.Get("Mcp-Name") + r.Extra.Header.Get("Mcp-Param-City") + ")"), nil
		})
		id, _ := g.connect(server)
		g.Must("agent", "set", g.agent, "--resources", id)
		c := g.client(mcp.ClientOptions{})
		hello := encode(c.InitializeResult())
		testenv.Contains(t, hello, g.agentEra, `"name":"toolwicket"`)
		testenv.Lacks(t, hello, "tasks")
		testenv.Must(c.ListTools(t.Context(), nil))(t) // The SDK mirrors what the list has told it to.
		got := outcome(c.CallTool(t.Context(), &mcp.CallToolParams{Name: id + "_find_all", Arguments: map[string]string{"city": "Zürich"}}))
		testenv.Contains(t, got, map[bool]string{true: "found (find.all=?base64?WsO8cmljaA==?=)", false: "found ()"}[g.era == modern])

		bare := mcptest.NewClient(t, g.url, g.token, g.agentEra)
		check := map[string]func(testing.TB, string, ...string){modern: testenv.Contains, legacy: testenv.Lacks}[g.agentEra]
		check(t, bare.Post(bare.Message("resources/read", `{"uri":"doc://a"}`), "Mcp-Name", "doc://a").Body, "ttlMs", "cacheScope", "resultType")
		for _, list := range []string{"resources/list", "resources/templates/list", "prompts/list"} {
			check(t, bare.Request(list, "{}").Body, "ttlMs", "cacheScope", "resultType")
		}
	})
}

func TestACallRunsOnceThroughAnEndedSessionOrABrokenStream(t *testing.T) {
	eachPair(t, func(t *testing.T, g *rig) {
		server, started := newServer(nil), make(chan bool, 9)
		var runs atomic.Int64
		addTool(server, "count", func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			if g.era == legacy {
				r.Extra.CloseSSEStream(mcp.CloseSSEStreamArgs{RetryAfter: 10 * time.Millisecond})
			}
			return text(fmt.Sprint("run ", runs.Add(1))), nil
		})
		addTool(server, "hang", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			started <- true
			<-t.Context().Done()
			return text("late"), nil
		})
		if g.era == legacy {
			g.events = mcp.NewMemoryEventStore(nil)
		}
		id, stop := g.connect(server)
		c := g.client(mcp.ClientOptions{})
		testenv.Contains(t, call(t, c, id+"_count"), "run 1")
		if g.era == legacy {
			for session := range server.Sessions() {
				_ = session.Close()
			}
			testenv.Contains(t, call(t, c, id+"_count"), "run 2")
		}

		result := make(chan string)
		go func() { result <- call(t, c, id+"_hang") }()
		testenv.Receive(t, "the call", started)
		stop()
		testenv.Contains(t, testenv.Receive(t, "its result", result), "outcome_unknown")
		if len(started) > 0 {
			t.Error("the call was sent again")
		}
	})
}
