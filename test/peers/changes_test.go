package peers_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolwicket/toolwicket/internal/testenv"
)

func TestClientsHearThatTheirListChanged(t *testing.T) {
	t.Parallel()
	for i, kind := range clients {
		t.Run(kind.name, func(t *testing.T) {
			t.Parallel()
			client := kind.start(t)
			server := startGoServer(t, mcp.StreamableHTTPOptions{Stateless: i%2 == 0})
			gateway, operator := startGateway(t)
			front, back := startTap(t, gateway), startTap(t, server.url)
			token := operator.AddAgent("bot", "--allow", "*")
			operator.Connect("go", back.url)
			connect(t, client, front.url, token)
			lists := func(name string) bool {
				return slices.ContainsFunc(listTools(t, client), func(tool object) bool { return tool["name"] == name })
			}
			if !lists("go_greet") {
				t.Fatal("go_greet is not listed")
			}
			testenv.Must(client.call("go_greet", object{"city": "Bern"}, 0))(t)
			testenv.Eventually(t, "a notification stream on each hop", func() bool { return front.streams.Load() > 0 && back.streams.Load() > 0 })
			change := func(command ...string) {
				t.Helper()
				before := client.changesHeard()
				operator.Must(command...)
				testenv.Eventually(t, "the notice after "+strings.Join(command, " "), func() bool { return client.changesHeard() > before })
			}

			if change("tool", "set", "go/greet", "--mode", "off"); lists("go_greet") {
				t.Error("a tool that is off is still listed")
			}

			addReadOnly(server, "late", func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
				return content(), nil, nil
			})
			testenv.Eventually(t, "the probe that the server's notice causes", func() bool {
				return strings.Contains(operator.Must("connector", "show", "go"), "New: late")
			})
			if lists("go_late") {
				t.Error("a tool is listed before its review")
			}
			if change("connector", "accept", "go", "--yes"); !lists("go_late") {
				t.Error("an accepted tool is not listed")
			}
		})
	}
}
