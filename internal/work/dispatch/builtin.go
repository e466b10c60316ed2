package dispatch

import (
	"context"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/mcp"
	"github.com/toolwicket/toolwicket/internal/state/audit"
	"github.com/toolwicket/toolwicket/internal/state/snapshot"
)

// A Builtin is a tool that another package answers. It is looked for only after
// the route table has failed, so it costs other calls nothing.
type Builtin struct {
	// Name starts with toolwicket_, which no server's tool can.
	Name       string
	Definition string
	// Listed is asked once for each [View], so it may depend only on the
	// workspace's connectors and on what the agent was given.
	Listed func(*snapshot.Caller) bool
	// Call returns a JSON object.
	Call func(ctx context.Context, caller *snapshot.Caller, arguments []byte) ([]byte, error)
}

func (d *Dispatcher) builtin(name string) *Builtin {
	for i := range d.Builtins {
		if d.Builtins[i].Name == name {
			return &d.Builtins[i]
		}
	}
	return nil
}

func (d *Dispatcher) callBuiltin(ctx context.Context, c *Call, b *Builtin) Reply {
	answer, err := b.Call(ctx, &c.Caller, c.Arguments)
	if err != nil {
		reply, outcome := d.errorReply(err)
		return d.refuse(c, refusal(fault.Code(outcome)), reply)
	}
	d.record(c, ownTool, audit.OK, audit.Detail{})
	return Reply{Result: append(mcp.TextResult(string(answer)), mcp.NewMember("structuredContent", answer))}
}
