package peers_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolwicket/toolwicket/internal/node/nodetest"
	"github.com/toolwicket/toolwicket/internal/state/datadir"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

// startGateway starts the binary, which may reach 127.0.0.1.
func startGateway(t *testing.T) (url string, _ nodetest.Operator) {
	t.Helper()
	child := testenv.Serve(t)
	operator := nodetest.Operator{T: t, Dir: datadir.Dir(child.Dir)}
	operator.Must("host", "allow", "127.0.0.1")
	return child.URL + "/mcp", operator
}

// startEverything starts the reference server, which is legacy and answers with event streams.
func startEverything(t *testing.T) (url string) {
	t.Helper()
	cmd := testenv.Node(t, "--import", "./loopback.ts", "node_modules/@modelcontextprotocol/server-everything/dist/index.js", "streamableHttp")
	cmd.Env = []string{"PORT=0"} // One of its tools returns the whole environment.
	return testenv.Start(t, cmd).Await(`Listening at (\S+)\n`) + "/mcp"
}

type goServer struct {
	*mcp.Server

	url      string
	payments atomic.Int64
}

type city struct {
	City string `json:"city"`
}

type forecast struct {
	City    string    `json:"city"`
	Degrees []float64 `json:"degrees"`
}

// startGoServer starts a server on the Go SDK, which speaks the modern revision only if it is stateless.
func startGoServer(t *testing.T, options mcp.StreamableHTTPOptions) *goServer {
	t.Helper()
	s := &goServer{Server: mcp.NewServer(&mcp.Implementation{Name: "go", Version: "1"}, nil)}
	addReadOnly(s, "greet", func(_ context.Context, _ *mcp.CallToolRequest, in city) (*mcp.CallToolResult, any, error) {
		return content(&mcp.TextContent{Text: "Grüezi, " + in.City}), nil, nil
	})
	addReadOnly(s, "draw", func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return content(&mcp.ImageContent{MIMEType: "image/png", Data: []byte("\x89PNG\x00\xff")}), nil, nil
	})
	addReadOnly(s, "forecast", func(_ context.Context, _ *mcp.CallToolRequest, in city) (*mcp.CallToolResult, forecast, error) {
		return nil, forecast{in.City, []float64{-1.5, 21}}, nil
	})
	addReadOnly(s, "fail", func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return nil, nil, errors.New("out of order")
	})
	addReadOnly(s, "count", func(ctx context.Context, r *mcp.CallToolRequest, _ struct{}) (_ *mcp.CallToolResult, _ any, err error) {
		for step := 1.0; step <= 3 && err == nil; step++ {
			err = r.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: r.Params.GetProgressToken(), Progress: step, Total: 3, Message: "counting"})
		}
		return content(&mcp.TextContent{Text: "counted"}), nil, err
	})
	// A modern server refuses this one's calls unless a header repeats the argument.
	mirrored := object{"type": "object", "properties": object{"city": object{"type": "string", "x-mcp-header": "City"}}}
	mcp.AddTool(s.Server, &mcp.Tool{Name: "route", InputSchema: mirrored, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}},
		func(_ context.Context, _ *mcp.CallToolRequest, in city) (*mcp.CallToolResult, any, error) {
			return content(&mcp.TextContent{Text: "via " + in.City}), nil, nil
		})
	mcp.AddTool(s.Server, &mcp.Tool{Name: "pay"}, func(context.Context, *mcp.CallToolRequest, city) (*mcp.CallToolResult, receipt, error) {
		return nil, receipt{s.payments.Add(1)}, nil
	})
	s.url = serve(t, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s.Server }, &options))
	return s
}

type receipt struct {
	Number int64 `json:"number"`
}

func addReadOnly[In, Out any](s *goServer, name string, handler mcp.ToolHandlerFor[In, Out]) {
	mcp.AddTool(s.Server, &mcp.Tool{Name: name, Description: "Tests " + name + ".", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}, handler)
}

func content(blocks ...mcp.Content) *mcp.CallToolResult { return &mcp.CallToolResult{Content: blocks} }

// serve serves a handler on loopback for the test, whatever streams are open at its end.
func serve(t *testing.T, handler http.Handler) (url string) {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(func() { _ = server.Config.Close() })
	return server.URL + "/mcp"
}
