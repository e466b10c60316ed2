package peers_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

func encode(t *testing.T, v any) string { return string(testenv.Must(json.Marshal(v))(t)) }

// Only the TypeScript SDK has tasks, and only its clients refuse a list over one schema.
func TestTasksAndOutputThatIsNoObject(t *testing.T) {
	t.Parallel()
	everything, server := startEverything(t), startGoServer(t, mcp.StreamableHTTPOptions{Stateless: true})
	server.AddTool(&mcp.Tool{
		Name: "degrees", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true},
		InputSchema: json.RawMessage(`{"type":"object","properties":{"any":true}}`), OutputSchema: json.RawMessage(`{"type":"array"}`),
	}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{}, StructuredContent: []float64{-1.5, 21}}, nil
	})
	gateway, operator := startGateway(t)
	token := operator.AddAgent("bot", "--allow", "*")
	operator.Connect("ts", everything)
	operator.Connect("go", server.url)
	operator.Must("tool", "set", "ts/simulate-research-query", "--mode", "run")
	for _, kind := range clients {
		t.Run(kind.name, func(t *testing.T) {
			c := kind.start(t)
			connect(t, c, gateway, token)
			list := encode(t, listTools(t, c))
			testenv.Contains(t, list, "ts_simulate-research-query", "go_degrees")
			testenv.Lacks(t, list, "taskSupport")
			testenv.Contains(t, encode(t, testenv.Must(c.call("ts_simulate-research-query", object{"topic": "tides"}, 0))(t)), `"isError":true`, "unsupported", "task")
			if ts, ok := c.(*typeScriptClient); ok {
				for name, want := range map[string]string{"ts_echo": "Echo: at once", "go_degrees": "21"} {
					got := testenv.Must(ts.run(object{"do": "call", "name": name, "arguments": object{"message": "at once"}, "task": object{"ttl": 1000}}))(t)
					testenv.Contains(t, encode(t, got), want)
				}
			}

			degrees := encode(t, testenv.Must(c.call("go_degrees", object{}, 0))(t))
			if kind.revision == mcptest.Modern {
				testenv.Contains(t, list+degrees, `"outputSchema":{"type":"array"}`, `"structuredContent":[-1.5,21]`)
			} else {
				testenv.Contains(t, list+degrees, `"any":{}`, `"text":"[-1.5,21]"`)
				testenv.Lacks(t, degrees, "structuredContent")
			}
		})
	}
}
