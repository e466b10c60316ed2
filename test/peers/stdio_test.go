package peers_test

import (
	"context"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

func bridgeCommand(t *testing.T, url, token string) *exec.Cmd {
	cmd := testenv.Toolwicket(t, "stdio", url)
	cmd.Env = append(cmd.Env, "TOOLWICKET_AGENT_TOKEN="+token)
	return cmd
}

func TestTheStdioBridgeServesTheOfficialClient(t *testing.T) {
	for _, revision := range []string{mcptest.Legacy, mcptest.Modern} {
		t.Run(revision, func(t *testing.T) {
			t.Parallel()
			const mirrored = `{"name":"find","inputSchema":{"type":"object","properties":{"city":{"type":"string","x-mcp-header":"City"}}},"annotations":{"readOnlyHint":true}}`
			hungUp := make(chan struct{})
			server := mcptest.NewServer(t, mcptest.Options{Modern: true, Tools: []string{mirrored, mcptest.Tool("hang", true)},
				Intercept: func(_ http.ResponseWriter, r *mcptest.Request) bool {
					if r.Params.Name == "hang" {
						<-r.HTTP.Context().Done()
						close(hungUp)
					}
					return false
				}})
			url, operator := startGateway(t)
			token := operator.AddAgent("desktop", "--allow", "*")
			operator.Connect("crm", server.URL)

			changed := make(chan struct{}, 100)
			client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ClientOptions{
				ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changed <- struct{}{} },
			})
			session := testenv.Must(client.Connect(t.Context(), &mcp.CommandTransport{Command: bridgeCommand(t, url, token)}, &mcp.ClientSessionOptions{ProtocolVersion: revision}))(t)
			if got := session.InitializeResult().ProtocolVersion; got != revision {
				t.Fatalf("the client speaks %s", got)
			}
			if tools := testenv.Must(session.ListTools(t.Context(), nil))(t).Tools; len(tools) != 2 {
				t.Fatalf("listed %d tools, want 2", len(tools))
			}
			result := testenv.Must(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "crm_find", Arguments: object{"city": "Zürich"}}))(t)
			if text := result.Content[0].(*mcp.TextContent).Text; text != `{"city":"Zürich"}` {
				t.Errorf("the call gave %s", text)
			}

			ctx, cancel := context.WithCancel(t.Context())
			go func() { _, _ = session.CallTool(ctx, &mcp.CallToolParams{Name: "crm_hang"}) }()
			testenv.Eventually(t, "the call to arrive", func() bool { return len(server.Calls()) == 2 })
			cancel()
			<-hungUp

			modes := []string{"off", "run"}
			testenv.Eventually(t, "a list-changed notice", func() bool {
				operator.Must("tool", "set", "crm/hang", "--mode", modes[0])
				modes[0], modes[1] = modes[1], modes[0]
				return len(changed) > 0
			})
			if err := session.Close(); err != nil {
				t.Errorf("the bridge did not end cleanly: %v", err)
			}
		})
	}
}

func TestTheStdioBridgeAnswersWhatIsRefused(t *testing.T) {
	t.Parallel()
	url, _ := startGateway(t)
	cmd := bridgeCommand(t, url, "twa_wrong")
	cmd.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":"a","method":"initialize","params":{}}` + "\r\n\n" + `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	output := string(testenv.Must(cmd.Output())(t))
	if !strings.HasPrefix(output, `{"jsonrpc":"2.0","id":"a","error":`) || !strings.Contains(output, "revoked") || strings.Count(output, "\n") != 1 {
		t.Errorf("got %s, want one error under the request's id", output)
	}
}
