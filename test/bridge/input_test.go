package bridge

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/node/nodetest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

func form(message string) *mcp.ElicitParams {
	return &mcp.ElicitParams{Message: message, RequestedSchema: json.RawMessage(`{"type":"object","properties":{"heard":{"type":"string"}}}`)}
}

// curious is a server whose tools ask for input, and return what they got. In
// a session, the SDK sends their questions as requests.
func curious() *mcp.Server {
	s := newServer(nil)
	for name, question := range map[string]mcp.InputRequest{
		"form":  form("Who?"),
		"url":   &mcp.ElicitParams{Mode: "url", Message: "Go there", URL: "https://example.com/", ElicitationID: "its-own"},
		"roots": &mcp.ListRootsParams{},
		"sample": &mcp.CreateMessageParams{
			MaxTokens: 9, IncludeContext: "thisServer", Messages: []*mcp.SamplingMessage{{Role: "user", Content: &mcp.TextContent{Text: strings.Repeat("long ", 20_000)}}},
		},
	} {
		addTool(s, name, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			if answer := r.Params.InputResponses["q"]; answer != nil {
				return text(r.Params.RequestState + " " + encode(answer)), nil
			}
			return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"q": question}, RequestState: "its state"}, nil
		})
	}
	addTool(s, "twice", func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		state := r.Params.RequestState + encode(r.Params.InputResponses["q"])
		if strings.Count(state, "accept") == 2 {
			return text(state), nil
		}
		return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"q": form(fmt.Sprint("Round ", strings.Count(state, "accept")))}, RequestState: state}, nil
	})
	addTool(s, "capabilities", func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		can := r.ClientCapabilities()
		return text(fmt.Sprintf("elicitation %t, sampling %t", can.Elicitation != nil, can.Sampling != nil)), nil
	})
	s.AddPrompt(&mcp.Prompt{Name: "ask"}, func(_ context.Context, r *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		if answer := r.Params.InputResponses["q"]; answer != nil {
			return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{{Role: "user", Content: &mcp.TextContent{Text: encode(answer)}}}}, nil
		}
		return &mcp.GetPromptResult{InputRequests: mcp.InputRequestMap{"q": form("For the prompt?")}}, nil
	})
	s.AddResource(&mcp.Resource{Name: "ask", URI: "doc://ask"}, func(_ context.Context, r *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		if answer := r.Params.InputResponses["q"]; answer != nil {
			return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: r.Params.URI, Text: encode(answer)}}}, nil
		}
		return &mcp.ReadResourceResult{InputRequests: mcp.InputRequestMap{"q": form("For the resource?")}}, nil
	})
	return s
}

// obliging is a client that answers every question with what it was asked.
func obliging(name string) mcp.ClientOptions {
	return mcp.ClientOptions{
		Capabilities: &mcp.ClientCapabilities{
			Elicitation: &mcp.ElicitationCapabilities{Form: new(mcp.FormElicitationCapabilities), URL: new(mcp.URLElicitationCapabilities)},
			RootsV2:     new(mcp.RootCapabilities),
		},
		ElicitationHandler: func(_ context.Context, r *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			if r.Params.Mode == "url" {
				return &mcp.ElicitResult{Action: "accept", Meta: mcp.Meta{"heard": fmt.Sprintf("%s, with an id: %t", r.Params.Message, r.Params.ElicitationID != "")}}, nil
			}
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"heard": name + " heard " + r.Params.Message}}, nil
		},
		CreateMessageHandler: func(_ context.Context, r *mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) {
			return &mcp.CreateMessageResult{Role: "assistant", Model: "model" + r.Params.IncludeContext + "!", Content: r.Params.Messages[0].Content}, nil
		},
	}
}

func TestElicitationNamesTheServerThatAsks(t *testing.T) {
	eachPair(t, func(t *testing.T, g *rig) {
		id, _ := g.connect(curious())
		g.Must("agent", "set", g.agent, "--prompts", id, "--resources", id)
		c, heard := g.client(obliging("Ada")), "Ada heard "+id+" asks: "
		testenv.Contains(t, call(t, c, id+"_form"), "its state", heard+"Who?")
		testenv.Contains(t, call(t, c, id+"_url"), fmt.Sprintf("%s asks: Go there, with an id: %t", id, g.agentEra == legacy))
		testenv.Contains(t, call(t, c, id+"_twice"), heard+"Round 0", heard+"Round 1")
		testenv.Contains(t, prompt(t, c, id+"_ask"), heard+"For the prompt?")
		testenv.Contains(t, read(t, c, "doc://ask"), heard+"For the resource?")
	})
}

func TestSamplingAndRootsNeedAnAdminAndTheClient(t *testing.T) {
	eachPair(t, func(t *testing.T, g *rig) {
		id, _ := g.connect(curious())
		able, unable := g.client(obliging("Ada"), &mcp.Root{URI: "file:///ada"}), g.client(mcp.ClientOptions{})
		refusal := map[bool]string{true: "unsupported", false: "ethod not found"}[g.era == modern]
		testenv.Contains(t, call(t, able, id+"_capabilities"), "elicitation true, sampling false")
		testenv.Contains(t, call(t, able, id+"_roots"), refusal)
		testenv.Lacks(t, call(t, able, id+"_sample"), "model!")

		g.Must("connector", "set", id, "--sampling", "--roots")
		testenv.Contains(t, call(t, able, id+"_sample"), "model!")
		testenv.Contains(t, call(t, able, id+"_roots"), "file:///ada")
		testenv.Contains(t, call(t, able, id+"_capabilities"), "elicitation true, sampling true")
		testenv.Contains(t, call(t, unable, id+"_capabilities"), "elicitation false, sampling false")
		testenv.Contains(t, call(t, unable, id+"_roots"), refusal)
		testenv.Lacks(t, call(t, unable, id+"_form"), "accept")

		g.Must("connector", "set", id, "--roots=false")
		testenv.Contains(t, call(t, able, id+"_roots"), refusal)
		testenv.Contains(t, call(t, able, id+"_sample"), "model!")
	})
}

func TestQuestionsReachOnlyTheirOwnCall(t *testing.T) {
	eachPair(t, func(t *testing.T, g *rig) {
		server := newServer(nil)
		var arrived, answered sync.WaitGroup
		arrived.Add(2)
		answered.Add(2)
		addTool(server, "meet", func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			if answer := r.Params.InputResponses["q"]; answer != nil {
				return text(encode(answer)), nil
			}
			arrived.Done()
			arrived.Wait()
			question := form(strings.Trim(string(r.Params.Arguments), `{":1}`))
			if g.era == modern {
				return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"q": question}}, nil
			}
			answer := outcome(r.Session.Elicit(ctx, question))
			answered.Done()
			answered.Wait()
			return text(answer), nil
		})
		id, _ := g.connect(server)
		var calls sync.WaitGroup
		for _, name := range []string{"Ada", "Bob"} {
			c, want := g.client(obliging(name)), name+" heard "+id+" asks: "+name
			if g.era == oldSSE {
				want = "cancel" // The shared stream does not say whose question it is.
			}
			calls.Go(func() {
				testenv.Contains(t, outcome(c.CallTool(t.Context(), &mcp.CallToolParams{Name: id + "_meet", Arguments: map[string]int{name: 1}})), want)
			})
		}
		calls.Wait()
	})
}

func declaringElicitation(message string) string {
	return strings.Replace(message, `clientCapabilities":{}`, `clientCapabilities":{"elicitation":{"form":{},"url":{}}}`, 1)
}

// A byHand makes each round of a modern call itself.
type byHand struct{ *mcptest.Client }

func (c byHand) call(tool, arguments, more string) (body, state, key string) {
	r := c.Post(declaringElicitation(c.CallMessage(tool, arguments+more)))
	var response struct {
		Result struct {
			RequestState  string
			InputRequests map[string]any
		}
	}
	_ = json.Unmarshal([]byte(r.Body), &response) // The caller checks the body.
	for key = range response.Result.InputRequests {
		break
	}
	return r.Body, response.Result.RequestState, key
}

func answering(state, key, action string) string {
	return fmt.Sprintf(`,"requestState":%q,"inputResponses":{%q:{"action":%q,"content":{"heard":"by hand"}}}`, state, key, action)
}

func TestRequestStateOpensOnlyForItsCall(t *testing.T) {
	t.Parallel()
	gateway := nodetest.Start(t)
	for _, era := range []string{legacy, modern} {
		t.Run(era, func(t *testing.T) {
			t.Parallel()
			g := newRig(t, gateway, modern, era)
			id, _ := g.connect(curious())
			var minted struct{ Token string }
			g.JSON(&minted, "agent", "token", g.agent)
			c, other := byHand{mcptest.NewClient(t, g.url, g.token, modern)}, byHand{mcptest.NewClient(t, g.url, minted.Token, modern)}
			refused := func(body, _, _ string) { t.Helper(); testenv.Contains(t, body, `"code":-32602`) }

			body, state, key := c.call(id+"_form", `{"a":1,"b":2}`, "")
			testenv.Contains(t, body, `"resultType":"input_required"`)
			testenv.Lacks(t, body, "its state")
			answer := answering(state, key, "accept")
			refused(c.call(id+"_form", `{"a":1,"b":2}`, answering(state[:len(state)-4], key, "accept")))
			refused(c.call(id+"_form", `{"a":2,"b":2}`, answer))
			refused(c.call(id+"_twice", `{"a":1,"b":2}`, answer))
			refused(other.call(id+"_form", `{"a":1,"b":2}`, answer))
			g.Must("tool", "set", id+"/form", "--mode", "off")
			refused(c.call(id+"_form", `{"a":1,"b":2}`, answer))
			g.Must("tool", "set", id+"/form", "--mode", "ask")
			body, _, _ = c.call(id+"_form", `{"a":1,"b":2}`, answer)
			testenv.Contains(t, body, "was not continued")
			g.Must("tool", "set", id+"/form", "--mode", "run")

			body, state, _ = c.call(id+"_form", `{"a":1,"b":2}`, answering(state, "another", "accept"))
			testenv.Contains(t, body, "asks: Who?")
			answer = answering(state, key, "accept")
			body, _, _ = c.call(id+"_form", `{"b":2,"a":1}`, answer)
			testenv.Contains(t, body, "its state", "by hand", `"resultType":"complete"`)
			if era == legacy {
				body, _, _ = c.call(id+"_form", `{"a":1,"b":2}`, answer)
				testenv.Contains(t, body, "outcome_unknown")
			}
		})
	}
}

func TestAQuestionThatNobodyAnswersEndsTheCall(t *testing.T) {
	eachPair(t, func(t *testing.T, g *rig) {
		if g.era == modern && g.agentEra == modern {
			return // Nothing waits.
		}
		server, ended := curious(), make(chan error, 1)
		addTool(server, "wait", func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			_, err := r.Session.Elicit(ctx, form("Anyone?"))
			ended <- err
			return text("over"), nil
		})
		id, _ := g.connect(server)
		g.Must("connector", "set", id, "--setting", "max-call-time=3s")
		if g.agentEra == modern {
			c := byHand{mcptest.NewClient(t, g.url, g.token, modern)}
			_, state, key := c.call(id+"_wait", "{}", "")
			testenv.Contains(t, fmt.Sprint(testenv.Receive(t, "the cancellation", ended)), "cancel")
			body, _, _ := c.call(id+"_wait", "{}", answering(state, key, "accept"))
			testenv.Contains(t, body, "outcome_unknown")
			return
		}
		c := g.client(mcp.ClientOptions{ElicitationHandler: func(ctx context.Context, _ *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			<-ctx.Done() // Toolwicket withdraws its question.
			return nil, ctx.Err()
		}})
		testenv.Contains(t, call(t, c, id+"_form"), map[bool]string{true: "did not give it", false: "outcome_unknown"}[g.era == modern])
	})
}

func TestErrorsThatAskForSomething(t *testing.T) {
	t.Parallel()
	gateway := nodetest.Start(t)
	t.Run("a page to visit first", func(t *testing.T) {
		t.Parallel()
		g, server := newRig(t, gateway, modern, legacy), newServer(nil)
		var calls atomic.Int64
		addTool(server, "visit", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			if calls.Add(1) == 2 {
				return text("visited"), nil
			}
			return nil, mcp.URLElicitationRequiredError([]*mcp.ElicitParams{{Mode: "url", Message: "Sign in", URL: "https://example.com/", ElicitationID: "e"}})
		})
		id, _ := g.connect(server)
		testenv.Contains(t, call(t, g.client(obliging("Ada")), id+"_visit"), "visited")
		c := byHand{mcptest.NewClient(t, g.url, g.token, modern)}
		body, state, key := c.call(id+"_visit", "{}", "")
		testenv.Contains(t, body, id+" asks: Sign in")
		testenv.Lacks(t, body, "elicitationId", "32042")
		body, _, _ = c.call(id+"_visit", "{}", answering(state, key, "decline"))
		testenv.Contains(t, body, "did not give it")
		testenv.Contains(t, mcptest.NewClient(t, g.url, g.token, legacy).Call(id+"_visit", "{}").Body, "-32042", id+" asks: Sign in", `"elicitationId":"e"`)
	})
	t.Run("a capability to declare", func(t *testing.T) {
		t.Parallel()
		g, server := newRig(t, gateway, modern, modern), newServer(nil)
		addTool(server, "need", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return nil, &jsonrpc.Error{Code: mcp.CodeMissingRequiredClientCapabilities, Message: "Sampling", Data: json.RawMessage(`{"requiredCapabilities":{"sampling":{}}}`)}
		})
		id, _ := g.connect(server)
		newer, older := mcptest.NewClient(t, g.url, g.token, modern), mcptest.NewClient(t, g.url, g.token, legacy)
		testenv.Contains(t, newer.Call(id+"_need", "{}").Text(), "unsupported", "an admin must allow")
		g.Must("connector", "set", id, "--sampling")
		r := newer.Call(id+"_need", "{}")
		testenv.Contains(t, fmt.Sprint(r.Status, r.Body), "400", "-32021", `"requiredCapabilities":{"sampling":{}}`)
		testenv.Contains(t, older.Call(id+"_need", "{}").Text(), "unsupported")
	})
	t.Run("a server that never has enough", func(t *testing.T) {
		t.Parallel()
		g, server := newRig(t, gateway, legacy, modern), newServer(nil)
		addTool(server, "more", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"q": form("More?")}}, nil
		})
		id, _ := g.connect(server)
		testenv.Contains(t, call(t, g.client(obliging("Ada")), id+"_more"), "10 times")
	})
}

// alternating sends each request to the other node.
type alternating struct {
	nodes [2]*url.URL
	turn  atomic.Int64
}

func (a *alternating) rewrite(r *httputil.ProxyRequest) { r.SetURL(a.nodes[a.turn.Add(1)%2]) }

func TestAnswersFindTheirCallOnAnotherNode(t *testing.T) {
	t.Parallel()
	database := nodetest.OnPostgres(t)
	first, second := nodetest.Start(t, database), nodetest.StartBare(t, database)
	balancer := &alternating{nodes: [2]*url.URL{testenv.Must(url.Parse(first.LocalURL))(t), testenv.Must(url.Parse(second.LocalURL))(t)}}
	front := httptest.NewServer(&httputil.ReverseProxy{Rewrite: balancer.rewrite, ErrorLog: log.New(io.Discard, "", 0)})
	t.Cleanup(front.Close)
	for _, eras := range [][2]string{{legacy, legacy}, {legacy, modern}, {modern, legacy}, {modern, modern}} {
		t.Run("agent "+eras[0]+", server "+eras[1], func(t *testing.T) {
			g := newRig(t, first, eras[0], eras[1])
			id, _ := g.connect(curious())
			g.Must("connector", "set", id, "--sampling")
			testenv.Eventually(t, "the other node to follow", func() bool {
				output, _ := second.Run("connector", "show", id)
				return strings.Contains(output, "Sampling")
			})
			g.url = front.URL + "/mcp"
			c := g.client(obliging("Ada"))
			testenv.Contains(t, call(t, c, id+"_twice"), "Round 0", "Round 1")
			testenv.Contains(t, call(t, c, id+"_sample"), "model!", strings.Repeat("long ", 20_000))
		})
	}
}

func TestCancellingReachesACallThatHasHadItsAnswer(t *testing.T) {
	eachPair(t, func(t *testing.T, g *rig) {
		server, working, stopped := newServer(nil), make(chan bool, 1), make(chan bool, 1)
		addTool(server, "work", func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			if r.Params.InputResponses["q"] == nil {
				return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"q": form("Start?")}}, nil
			}
			_ = r.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: r.Params.GetProgressToken(), Progress: 1})
			<-ctx.Done()
			stopped <- true
			return nil, ctx.Err()
		})
		id, _ := g.connect(server)
		options := obliging("Ada")
		options.ProgressNotificationHandler = func(_ context.Context, r *mcp.ProgressNotificationClientRequest) {
			working <- r.Params.ProgressToken == "mine"
		}
		c := g.client(options)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go c.CallTool(ctx, &mcp.CallToolParams{Name: id + "_work", Meta: mcp.Meta{"progressToken": "mine"}}) //nolint:errcheck // It is cancelled.
		if !testenv.Receive(t, "progress", working) {
			t.Error("the progress came under another token")
		}
		cancel()
		testenv.Receive(t, "the cancellation", stopped)
	})
}

func TestAQuestionOnTheSessionsStreamReachesItsOnlyCall(t *testing.T) {
	t.Parallel()
	gateway := nodetest.Start(t)
	for _, agentEra := range []string{legacy, modern} {
		t.Run(agentEra, func(t *testing.T) {
			t.Parallel()
			g, server := newRig(t, gateway, agentEra, legacy), newServer(nil)
			waiting, release := make(chan bool), make(chan bool)
			addTool(server, "ask", func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return text(outcome(r.Session.Elicit(t.Context(), form("Who?")))), nil // Outside the call's context, it takes the GET stream.
			})
			addTool(server, "wait", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				waiting <- true
				<-release
				return text("done"), nil
			})
			id, _ := g.connect(server)
			c := g.client(obliging("Ada"))
			testenv.Eventually(t, "the answer", func() bool { return strings.Contains(call(t, c, id+"_ask"), "Ada heard "+id+" asks: Who?") })
			var other sync.WaitGroup
			other.Go(func() { testenv.Contains(t, call(t, c, id+"_wait"), "done") })
			testenv.Receive(t, "the other call", waiting)
			testenv.Contains(t, call(t, c, id+"_ask"), "cancel")
			close(release)
			other.Wait()
		})
	}
}

// approveNext says yes to the agent's call, once that waits.
func (g *rig) approveNext() {
	testenv.Eventually(g.t, "a call that waits", func() bool {
		var pending []struct{ ID, Agent string }
		g.JSON(&pending, "approval", "list")
		for _, p := range pending {
			if p.Agent == g.agent {
				g.Must("approval", "approve", p.ID)
				return true
			}
		}
		return false
	})
}

func TestOneYesCoversEveryRoundOfACall(t *testing.T) {
	eachPair(t, func(t *testing.T, g *rig) {
		id, _ := g.connect(curious())
		g.Must("tool", "set", id+"/twice", "--mode", "ask")
		options, held, results := obliging("Ada"), make(chan bool, 99), make(chan string)
		options.ProgressNotificationHandler = func(context.Context, *mcp.ProgressNotificationClientRequest) { held <- true }
		c := g.client(options)
		go func() {
			results <- outcome(c.CallTool(t.Context(), &mcp.CallToolParams{Name: id + "_twice", Meta: mcp.Meta{"progressToken": 1}}))
		}()
		testenv.Receive(t, "the hold", held)
		g.approveNext()
		testenv.Contains(t, testenv.Receive(t, "the result", results), "Ada heard "+id+" asks: Round 0", "Round 1")
	})
}
