package main

import (
	"context"
	"fmt"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolwicket/toolwicket/internal/mcptest"
)

// callAndAnswer makes calls as a session-era agent that accepts every form as it
// is. So each question crosses Toolwicket, which makes a modern server's retries itself.
func (d *driver) callAndAnswer(ctx context.Context, calls []call) error {
	client := mcp.NewClient(&mcp.Implementation{Name: "driver", Version: "1"}, &mcp.ClientOptions{
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{}}, nil
		},
	})
	transport := &mcp.StreamableClientTransport{Endpoint: d.agent.URL, HTTPClient: &http.Client{Transport: mcptest.Bearer(d.agent.Token)}}
	session, err := client.Connect(ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: mcptest.Legacy})
	if err != nil {
		return err
	}
	defer session.Close() //nolint:errcheck // The node is about to stop.
	for _, call := range calls {
		if result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: call.Name, Arguments: call.Arguments}); err != nil || result.IsError {
			return fmt.Errorf("calling %s: %v: %w", call.Name, result, err)
		}
	}
	return nil
}
