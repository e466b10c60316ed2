package bridge

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/node/nodetest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

const (
	legacy = mcptest.Legacy
	modern = mcptest.Modern
	// oldSSE is a session-era server whose calls share one stream, as a local server's do.
	oldSSE = "HTTP+SSE"
)

// A rig is one test's use of a gateway: an agent of one era, and servers of one.
type rig struct {
	nodetest.Operator

	t             *testing.T
	url           string
	agentEra, era string
	// events, if set, lets a server's streams be resumed.
	events       mcp.EventStore
	agent, token string
}

func newRig(t *testing.T, gateway *nodetest.Gateway, agentEra, era string) *rig {
	g := &rig{Operator: nodetest.Operator{T: t, Dir: gateway.Dir}, t: t, url: gateway.LocalURL + "/mcp", agentEra: agentEra, era: era, agent: testenv.Unique("agent")}
	g.token = g.AddAgent(g.agent)
	return g
}

// eachPair runs a test for both eras of agent, with each kind of server.
func eachPair(t *testing.T, test func(*testing.T, *rig)) {
	t.Parallel()
	gateway := nodetest.Start(t)
	for _, agentEra := range []string{legacy, modern} {
		for _, era := range []string{legacy, modern, oldSSE} {
			t.Run("agent "+agentEra+", server "+era, func(t *testing.T) {
				t.Parallel()
				test(t, newRig(t, gateway, agentEra, era))
			})
		}
	}
}

func newServer(options *mcp.ServerOptions) *mcp.Server {
	return mcp.NewServer(&mcp.Implementation{Name: "sdk", Version: "1"}, options)
}

// connect serves a server, gives the agent its tools, and returns the connector's id.
func (g *rig) connect(server *mcp.Server, flags ...string) (id string, stop func()) {
	g.t.Helper()
	get := func(*http.Request) *mcp.Server { return server }
	var handler http.Handler = mcp.NewStreamableHTTPHandler(get, &mcp.StreamableHTTPOptions{
		Stateless: g.era == modern, PropagateRequestCancellation: g.era == modern, EventStore: g.events,
	})
	if g.era == oldSSE {
		handler = mcp.NewSSEHandler(get, nil)
	}
	// A server that is stopped keeps its port, which another test's might otherwise get.
	life, end := context.WithCancel(context.Background())
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if life.Err() != nil {
			panic(http.ErrAbortHandler)
		}
		ctx, cancel := context.WithCancel(r.Context())
		defer context.AfterFunc(life, cancel)()
		handler.ServeHTTP(w, r.WithContext(ctx))
	}))
	id = testenv.Unique("c")
	g.t.Cleanup(func() {
		_, _ = nodetest.Operator{T: lasting{g.t}, Dir: g.Dir}.Run("connector", "remove", id, "--yes")
		end()
		listener.CloseClientConnections()
		listener.Close()
	})
	g.Connect(id, listener.URL+"/mcp", append([]string{"--agent", g.agent}, flags...)...)
	return id, func() {
		end()
		listener.CloseClientConnections()
	}
}

// lasting is a test whose context outlasts it, for its cleanups.
type lasting struct{ testing.TB }

func (lasting) Context() context.Context { return context.Background() }

// client connects the SDK's client. It declares only what it has handlers for, and roots if asked.
func (g *rig) client(options mcp.ClientOptions, roots ...*mcp.Root) *mcp.ClientSession {
	g.t.Helper()
	if options.Capabilities == nil && roots == nil {
		options.Capabilities = new(mcp.ClientCapabilities)
	}
	sdk := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, &options)
	sdk.AddRoots(roots...)
	return g.session(sdk)
}

func (g *rig) session(sdk *mcp.Client) *mcp.ClientSession {
	g.t.Helper()
	transport := &mcp.StreamableClientTransport{Endpoint: g.url, HTTPClient: &http.Client{Transport: mcptest.Bearer(g.token)}}
	session := testenv.Must(sdk.Connect(g.t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: g.agentEra}))(g.t)
	g.t.Cleanup(func() { _ = session.Close() })
	return session
}

// addTool adds a tool that runs without approval.
func addTool(s *mcp.Server, name string, handler mcp.ToolHandler) {
	s.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`), Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}, handler)
}

func text(s string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: s}}}
}

// call returns a call's result or error, as JSON.
func call(t *testing.T, c *mcp.ClientSession, name string) string {
	return outcome(c.CallTool(t.Context(), &mcp.CallToolParams{Name: name}))
}

// outcome returns a result or an error as JSON.
func outcome(result any, err error) string {
	if rpc, ok := errors.AsType[*jsonrpc.Error](err); ok {
		result = rpc
	} else if err != nil {
		return err.Error()
	}
	return encode(result)
}

func encode(v any) string {
	encoded, _ := json.Marshal(v) //nolint:errchkjson // The SDK's own types.
	return string(encoded)
}
