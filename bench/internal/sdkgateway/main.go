// Command sdkgateway is the least gateway that the official Go SDK makes: it
// lists the upstream's tools once, serves them, and relays each call over one
// shared session. It has no auth, policy or audit.
package main

import (
	"context"
	"flag"
	"log"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// idleConns is above any row's calls in flight, so no connection is opened twice.
const idleConns = 2048

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "address to listen on")
	upstream := flag.String("upstream", "", "URL of the MCP server")
	flag.Parse()

	handler, err := relayTo(context.Background(), *upstream)
	if err != nil {
		log.Fatal(err)
	}
	srv := &http.Server{Addr: *listen, Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(srv.ListenAndServe())
}

func relayTo(ctx context.Context, upstream string) (http.Handler, error) {
	self := &mcp.Implementation{Name: "sdkgateway", Version: "1"}
	session, err := mcp.NewClient(self, nil).Connect(ctx, &mcp.StreamableClientTransport{
		Endpoint:             upstream,
		HTTPClient:           &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: idleConns, DisableCompression: true}},
		DisableStandaloneSSE: true,
	}, nil)
	if err != nil {
		return nil, err
	}
	relay := func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return session.CallTool(ctx, &mcp.CallToolParams{Name: req.Params.Name, Arguments: req.Params.Arguments})
	}

	server := mcp.NewServer(self, nil)
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		server.AddTool(tool, relay)
	}
	return mcp.NewStreamableHTTPHandler(
		func(*http.Request) *mcp.Server { return server },
		&mcp.StreamableHTTPOptions{JSONResponse: true},
	), nil
}
