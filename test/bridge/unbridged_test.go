package bridge

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/node/nodetest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

func TestALateYesOffersTheServerNoInput(t *testing.T) {
	eachPair(t, func(t *testing.T, g *rig) {
		id, _ := g.connect(curious())
		g.Must("setting", "set", "approval-hold", "0s")
		c := g.client(obliging("Ada"))
		late := func(tool string) (got string) {
			g.Must("tool", "set", id+"/"+tool, "--mode", "ask")
			testenv.Contains(t, call(t, c, id+"_"+tool), "pending")
			g.approveNext()
			testenv.Eventually(t, "the result", func() bool {
				got = call(t, c, id+"_"+tool)
				return !strings.Contains(got, `"toolwicket/code":"running"`)
			})
			return got
		}
		testenv.Contains(t, late("capabilities"), "elicitation false")
		testenv.Contains(t, late("form"), map[bool]string{true: "cannot be asked for", false: "does not support elicitation"}[g.era == modern])
	})
}

func TestALogThatNoOneCallOwnsIsDropped(t *testing.T) {
	t.Parallel()
	gateway := nodetest.Start(t)
	for _, agentEra := range []string{legacy, modern} {
		t.Run(agentEra, func(t *testing.T) {
			t.Parallel()
			g, server := newRig(t, gateway, agentEra, oldSSE), newServer(nil)
			waiting, release := make(chan bool), make(chan bool)
			addTool(server, "log", func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return text("done"), r.Session.Log(ctx, &mcp.LoggingMessageParams{Level: "error", Data: string(r.Params.Arguments)})
			})
			addTool(server, "wait", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				waiting <- true
				<-release
				return text("done"), nil
			})
			id, _ := g.connect(server)
			heard := make(chan any, 9)
			c := g.client(mcp.ClientOptions{LoggingMessageHandler: func(_ context.Context, r *mcp.LoggingMessageRequest) { heard <- r.Params.Data }})
			if agentEra == legacy {
				testenv.Contains(t, outcome("set", c.SetLoggingLevel(t.Context(), &mcp.SetLoggingLevelParams{Level: "debug"})), "set")
			}
			run := func(tool, when string) {
				params := &mcp.CallToolParams{Name: id + tool, Arguments: map[string]string{"when": when}}
				if agentEra == modern {
					params.Meta = mcp.Meta{"io.modelcontextprotocol/logLevel": "debug"}
				}
				testenv.Contains(t, outcome(c.CallTool(t.Context(), params)), "done")
			}
			var other sync.WaitGroup
			other.Go(func() { run("_wait", "") })
			testenv.Receive(t, "the other call", waiting)
			run("_log", "beside another")
			close(release)
			other.Wait()
			run("_log", "alone")
			testenv.Contains(t, fmt.Sprint(testenv.Receive(t, "a log message", heard)), "alone")
		})
	}
}

func TestAParkedCallIsLostWithItsNode(t *testing.T) {
	t.Parallel()
	gateway := nodetest.Start(t)
	g := newRig(t, gateway, modern, legacy)
	id, _ := g.connect(curious())
	asked, restarted, result := make(chan bool), make(chan bool), make(chan string)
	c := g.client(mcp.ClientOptions{ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
		asked <- true
		<-restarted
		return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"heard": "late"}}, nil
	}})
	go func() { result <- call(t, c, id+"_form") }()
	testenv.Receive(t, "the question", asked)
	gateway.Restart()
	close(restarted)
	testenv.Contains(t, testenv.Receive(t, "the result", result), "outcome_unknown", "lost with its node")
}

type laterResult struct {
	mcp.ResultBase

	ResultType string `json:"resultType"`
}

func TestAnUnknownKindOfResultIsNamed(t *testing.T) {
	t.Parallel()
	gateway := nodetest.Start(t)
	for _, agentEra := range []string{legacy, modern} {
		g, server := newRig(t, gateway, agentEra, modern), newServer(nil)
		addTool(server, "a", done)
		server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
			return func(ctx context.Context, method string, r mcp.Request) (mcp.Result, error) {
				if method == "tools/call" {
					return &laterResult{ResultType: "later"}, nil
				}
				return next(ctx, method, r)
			}
		})
		id, _ := g.connect(server)
		testenv.Contains(t, call(t, g.client(mcp.ClientOptions{}), id+"_a"), `"isError":true`, "unsupported", "later")
	}
}

func TestNoticesThatModernPeersLackAreDropped(t *testing.T) {
	t.Parallel()
	gateway := nodetest.Start(t)
	t.Run("roots have changed", func(t *testing.T) {
		t.Parallel()
		g, server := newRig(t, gateway, legacy, modern), curious()
		server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
			return func(ctx context.Context, method string, r mcp.Request) (mcp.Result, error) {
				testenv.Lacks(t, method, "roots")
				return next(ctx, method, r)
			}
		})
		id, _ := g.connect(server)
		g.Must("connector", "set", id, "--roots")
		sdk := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil)
		c := g.session(sdk)
		sdk.AddRoots(&mcp.Root{URI: "file:///new"})
		testenv.Contains(t, call(t, c, id+"_roots"), "file:///new")
	})
	t.Run("an elicitation is complete", func(t *testing.T) {
		t.Parallel()
		g, server := newRig(t, gateway, modern, legacy), newServer(nil)
		addTool(server, "finish", func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return text("done"), r.Session.NotifyElicitationComplete(ctx, &mcp.ElicitationCompleteParams{ElicitationID: "e"})
		})
		id, _ := g.connect(server)
		testenv.Contains(t, call(t, g.client(obliging("Ada")), id+"_finish"), "done")
		bare := mcptest.NewClient(t, g.url, g.token, modern)
		if r := bare.Post(declaringElicitation(bare.CallMessage(id+"_finish", "{}"))); r.Text() != "done" || r.Notifications != nil {
			t.Errorf("got %s %s", r.Notifications, r.Body)
		}
	})
}

func TestContentNewerThanTheAgentIsDescribed(t *testing.T) {
	t.Parallel()
	gateway := nodetest.Start(t)
	for _, era := range []string{legacy, modern} {
		g, server := newRig(t, gateway, legacy, era), newServer(nil)
		addTool(server, "play", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.AudioContent{MIMEType: "audio/wav", Data: []byte("la")}, &mcp.ResourceLink{Name: "a", URI: "doc://a"}}}, nil
		})
		id, _ := g.connect(server)
		for revision, want := range map[string]string{
			"2024-11-05": "*mcp.TextContent *mcp.TextContent", "2025-03-26": "*mcp.AudioContent *mcp.TextContent", "2025-06-18": "*mcp.AudioContent *mcp.ResourceLink",
		} {
			g.agentEra = revision
			blocks := testenv.Must(g.client(mcp.ClientOptions{}).CallTool(t.Context(), &mcp.CallToolParams{Name: id + "_play"}))(t).Content
			testenv.Contains(t, fmt.Sprintf("%T %T %s", blocks[0], blocks[1], encode(blocks)), want, "audio/wav", "doc://a")
		}
	}
}
