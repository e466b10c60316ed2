package local

import (
	"context"
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

func TestALocalServerHasMoreThanTools(t *testing.T) {
	t.Parallel()
	s := newSite(t, bubblewrap)
	fixture := onShelf(t, "fixture", func(path string) error {
		build := exec.Command("go", "build", "-buildvcs=false", "-o", path, "github.com/modelcontextprotocol/go-sdk/conformance/everything-server")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		return run(build)
	})
	s.Connect("fixture", s.File(`{"command":"`+fixture+`"}`), "--keep-names")
	s.Must("agent", "set", "agent", "--resources", "fixture", "--prompts", "fixture")
	for _, revision := range []string{mcptest.Legacy, mcptest.Modern} {
		updates := make(chan string, 100)
		client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ClientOptions{
			ElicitationHandler: func(_ context.Context, r *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
				return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"name": r.Params.Message}}, nil
			},
			ResourceUpdatedHandler: func(_ context.Context, r *mcp.ResourceUpdatedNotificationRequest) { updates <- r.Params.URI },
		})
		transport := &mcp.StreamableClientTransport{Endpoint: s.url + "/mcp", HTTPClient: &http.Client{Transport: mcptest.Bearer(s.token)}}
		c, err := client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
		testenv.Check(t, err)
		text := func(result any, err error) string {
			testenv.Check(t, err)
			encoded, err := json.Marshal(result)
			testenv.Check(t, err)
			return string(encoded)
		}
		testenv.Check(t, c.Subscribe(t.Context(), &mcp.SubscribeParams{URI: "test://watched-resource"}))
		testenv.Contains(t, text(c.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: "test://static-text"})), "static text resource")
		testenv.Contains(t, text(c.GetPrompt(t.Context(), &mcp.GetPromptParams{Name: "test_simple_prompt"})), "simple prompt")
		testenv.Contains(t, text(c.CallTool(t.Context(), &mcp.CallToolParams{Name: "test_input_required_result_elicitation"})), "Hello, fixture asks: What is your name?")
		testenv.Eventually(t, "an update", func() bool { return len(updates) > 0 })
		testenv.Check(t, c.Close())
	}
}
