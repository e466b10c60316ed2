package peers_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolwicket/toolwicket/internal/node/nodetest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

// A payer is a client with a tool that asks first. The tool has an output
// schema, against which the TypeScript clients check every result.
type payer struct {
	nodetest.Operator

	client client
	server *goServer
}

type payment struct {
	IsError           bool
	Content           []struct{ Text string }
	StructuredContent receipt
}

func (p payment) says(text string) bool {
	return slices.ContainsFunc(p.Content, func(block struct{ Text string }) bool { return strings.Contains(block.Text, text) })
}

// pay starts a call, and returns a function that waits for its result.
func (p payer) pay() func() payment {
	done := make(chan func(testing.TB) answer, 1)
	go func() { done <- testenv.Must(p.client.call("bank_pay", object{"city": "Bern"}, 0)) }()
	return func() payment { return convert[payment](p.T, (<-done)(p.T).Result) }
}

// pending returns the id of the one call that waits.
func (p payer) pending() string {
	var calls []struct{ ID string }
	testenv.Eventually(p.T, "a call that asks", func() bool {
		p.JSON(&calls, "approval", "list")
		return len(calls) == 1
	})
	return calls[0].ID
}

func TestApprovals(t *testing.T) {
	t.Parallel()
	steps := []struct {
		name string
		run  func(*testing.T, payer)
		runs int64
	}{
		{"a yes in time returns the result on the same request", yesInTime, 1},
		{"a no arrives with its reason", no, 0},
		{"a later yes is collected by repeating the call", laterYes, 1},
	}
	for _, kind := range clients {
		t.Run(kind.name, func(t *testing.T) {
			t.Parallel()
			p := payer{client: kind.start(t), server: startGoServer(t, mcp.StreamableHTTPOptions{})}
			gateway, operator := startGateway(t)
			token := operator.AddAgent("bot")
			operator.Connect("bank", p.server.url, "--agent", "bot")
			connect(t, p.client, gateway, token)
			listTools(t, p.client) // It learns the schema.
			for _, step := range steps {
				t.Run(step.name, func(t *testing.T) {
					p.Operator = nodetest.Operator{T: t, Dir: operator.Dir}
					p.server.payments.Store(0)
					if step.run(t, p); p.server.payments.Load() != step.runs {
						t.Errorf("the tool ran %d times, want %d", p.server.payments.Load(), step.runs)
					}
				})
			}
		})
	}
}

func yesInTime(t *testing.T, p payer) {
	result := p.pay()
	p.Must("approval", "approve", p.pending())
	if got := result(); got.IsError || got.StructuredContent.Number != 1 || len(got.Content) != 1 {
		t.Errorf("got %+v, want the server's result alone", got)
	}
}

func no(t *testing.T, p payer) {
	result := p.pay()
	p.Must("approval", "deny", p.pending(), "--reason", "Over the budget")
	if got := result(); !got.IsError || !got.says("Over the budget") {
		t.Errorf("got %+v, want an error with the reason", got)
	}
}

func laterYes(t *testing.T, p payer) {
	p.Must("setting", "set", "approval-hold", "100ms")
	first, id := p.pay()(), p.pending()
	if !first.IsError || !first.says("pending") || !first.says(id) || p.server.payments.Load() != 0 {
		t.Fatalf("got %+v, want to hear that %s is pending", first, id)
	}
	p.Must("approval", "approve", id)
	testenv.Eventually(t, "the approved call's end", func() bool {
		var call struct{ State string }
		p.JSON(&call, "approval", "show", id)
		return call.State == "done"
	})
	if got := p.pay()(); got.IsError || got.StructuredContent.Number != 1 || !got.says("This call ran at") {
		t.Errorf("got %+v, want the result and when it ran", got)
	}
}
