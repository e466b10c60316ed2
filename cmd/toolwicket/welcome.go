package main

import (
	"context"
	"fmt"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/demo"
	"github.com/toolwicket/toolwicket/internal/face/cli"
	"github.com/toolwicket/toolwicket/internal/node"
	"github.com/toolwicket/toolwicket/internal/state/change"
	"github.com/toolwicket/toolwicket/internal/state/snapshot"
	"github.com/toolwicket/toolwicket/internal/work/agent"
	"github.com/toolwicket/toolwicket/internal/work/connector"
)

var atStart = change.Scope{Actor: change.LocalOperator, Workspace: snapshot.DefaultWorkspace}

// welcome says that the node is serving, and what to do next.
func welcome(ctx context.Context, app *cli.App, n *node.Node, config node.Config, withDemo bool) error {
	ready := struct {
		URL  string        `json:"url"`
		Data string        `json:"data"`
		Demo *agent.Config `json:"demo,omitzero"`
	}{URL: n.URL, Data: string(config.Dir)}
	connectors, err := n.Services.Connectors.List(ctx, atStart)
	if err == nil && withDemo {
		ready.Demo, err = addDemo(ctx, n)
	}
	if err != nil {
		return err
	}
	text := fmt.Sprintf("Toolwicket is serving at %[1]s\n  Agents  %[1]s/mcp\n  Data    %[2]s\n\n", n.URL, config.Dir)
	switch {
	case withDemo:
		text += fmt.Sprintf("The demo is ready. Add this to your MCP client:\n\n%s\n\n"+
			"Or, in another terminal:\n"+
			"  toolwicket call demo_echo '{\"text\": \"hello\"}' --agent demo\n"+
			"  toolwicket agent config demo --client claude-code\n"+
			"  toolwicket approval watch    # demo_add_note waits for your yes\n", ready.Demo.Config)
	case len(connectors) == 0:
		text += "Next, in another terminal:\n" +
			"  toolwicket agent add NAME\n" +
			"  toolwicket connector add https://SERVER/mcp --agent NAME\n" +
			"  toolwicket agent config NAME --client claude-code\n\n" +
			"To try it without a server, start with: toolwicket serve --demo\n"
	default:
		text += "See what is connected with: toolwicket connector list\n"
	}
	return app.Print(ready, text)
}

// addDemo adds what an earlier start has not, and makes a token.
func addDemo(ctx context.Context, n *node.Node) (*agent.Config, error) {
	const name = "demo"
	agents, connectors := n.Services.Agents, n.Services.Connectors
	added, err := agents.Add(ctx, atStart, agent.NewAgent{Name: name})
	if err == nil {
		err = agents.Revoke(ctx, atStart, name, added.ID) // Nobody has seen this one.
	}
	if err != nil && !fault.Is(err, fault.Conflict) {
		return nil, err
	}
	_, err = connectors.Add(ctx, atStart, connector.NewConnector{Draft: connector.Draft{URL: demo.Origin + "/mcp", Name: "Demo"}, Agents: []string{name}})
	if err != nil && !fault.Is(err, fault.Conflict) {
		return nil, err
	}
	return agents.Config(ctx, atStart, name, agent.ConfigRequest{Client: "json"})
}
