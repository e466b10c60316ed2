package bridge

import (
	"context"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

// library is a server whose resources say who served them.
func library(who string, options *mcp.ServerOptions, uris ...string) *mcp.Server {
	s := newServer(options)
	read := func(_ context.Context, r *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: r.Params.URI, Text: who + " has " + r.Params.URI}}}, nil
	}
	for _, uri := range uris {
		if strings.Contains(uri, "{") {
			s.AddResourceTemplate(&mcp.ResourceTemplate{Name: "template", URITemplate: uri}, read)
		} else {
			s.AddResource(&mcp.Resource{Name: "resource", URI: uri}, read)
		}
	}
	return s
}

func read(t *testing.T, c *mcp.ClientSession, uri string) string {
	return outcome(c.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: uri}))
}

func lists(t *testing.T, c *mcp.ClientSession) string {
	return outcome(c.ListResources(t.Context(), nil)) + outcome(c.ListResourceTemplates(t.Context(), nil)) + outcome(c.ListPrompts(t.Context(), nil))
}

func (g *rig) notFound() string {
	return map[string]string{legacy: `"code":-32002`, modern: `"code":-32602`}[g.agentEra]
}

func TestResourcesAreGrantedAuditedAndMasked(t *testing.T) {
	eachPair(t, func(t *testing.T, g *rig) {
		const credential = "a-credential-of-some-length"
		id, stop := g.connect(library(credential, &mcp.ServerOptions{PageSize: 1}, "doc://a", "doc://b", "page://{id}"), "--token-file", g.File(credential))
		c := g.client(mcp.ClientOptions{})
		testenv.Lacks(t, lists(t, c), "doc://", "page://")
		testenv.Contains(t, read(t, c, "doc://a"), g.notFound())

		g.Must("agent", "set", g.agent, "--resources", id)
		testenv.Contains(t, lists(t, c), `"uri":"doc://a"`, `"uri":"doc://b"`, `"uriTemplate":"page://{id}"`)
		got := read(t, c, "page://7")
		testenv.Contains(t, got, " has page://7")
		testenv.Lacks(t, got, credential)
		if g.agentEra == modern {
			testenv.Contains(t, got, `"cacheScope":"private"`)
		}
		if missing := read(t, c, "doc://missing"); g.era == modern || g.agentEra == modern {
			testenv.Contains(t, missing, g.notFound()) // Within the session era, the server's own code passes.
		}
		testenv.Contains(t, encode(g.Audit("--agent", g.agent)), `"action":"resource.read"`, "page://7", "not_granted")

		var minted struct{ Token string }
		g.JSON(&minted, "agent", "token", g.agent, "--unattended")
		g.token = minted.Token
		unattended := g.client(mcp.ClientOptions{})
		testenv.Lacks(t, lists(t, unattended), "doc://")
		testenv.Contains(t, read(t, unattended, "doc://a"), g.notFound())

		stop()
		g.Run("connector", "reprobe", id)
		testenv.Contains(t, lists(t, c), `"uri":"doc://a"`)
		testenv.Contains(t, read(t, c, "doc://a"), `"code":-32603`, "toolwicket/code")

		g.Must("connector", "remove", id, "--yes")
		testenv.Lacks(t, g.Must("agent", "show", g.agent, "--json"), `"resources"`)
	})
}

func TestClashingURIsNameTheirConnector(t *testing.T) {
	eachPair(t, func(t *testing.T, g *rig) {
		second := library("second", nil, "doc://both", "doc://second", "page://{name}")
		addTool(second, "link", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{
				&mcp.ResourceLink{Name: "a", URI: "doc://both"}, &mcp.ResourceLink{Name: "b", URI: "doc://second"}, &mcp.ResourceLink{Name: "c", URI: "page://9"},
			}}, nil
		})
		a, _ := g.connect(library("first", nil, "doc://both", "page://{id}", "own://{id}"))
		b, _ := g.connect(second)
		g.Must("agent", "set", g.agent, "--resources", a, "--resources", b)
		c := g.client(mcp.ClientOptions{})
		testenv.Contains(t, lists(t, c), `"doc://second"`, `"own://{id}"`, "toolwicket://"+a+"/doc://both", "toolwicket://"+b+"/doc://both", "toolwicket://"+b+"/page://{name}")
		testenv.Contains(t, read(t, c, "doc://both"), g.notFound())
		testenv.Contains(t, read(t, c, "own://1"), "first has own://1")
		testenv.Contains(t, read(t, c, "toolwicket://"+a+"/page://1"), "first has page://1")
		links := testenv.Must(c.CallTool(t.Context(), &mcp.CallToolParams{Name: b + "_link"}))(t).Content
		for i, own := range []string{"doc://both", "doc://second", "page://9"} {
			uri := links[i].(*mcp.ResourceLink).URI
			testenv.Contains(t, read(t, c, uri), "second has "+own, `"uri":"`+uri+`"`)
		}
	})
}

func TestSubscriptionsAreCountedAndEndWithTheGrant(t *testing.T) {
	eachPair(t, func(t *testing.T, g *rig) {
		subscribed, unsubscribed := make(chan string, 9), make(chan string, 9)
		server := library("it", &mcp.ServerOptions{
			SubscribeHandler:   func(_ context.Context, r *mcp.SubscribeRequest) error { subscribed <- r.Params.URI; return nil },
			UnsubscribeHandler: func(_ context.Context, r *mcp.UnsubscribeRequest) error { unsubscribed <- r.Params.URI; return nil },
		}, "doc://a")
		id, _ := g.connect(server)
		g.Must("agent", "set", g.agent, "--resources", id)
		subscribe := func() (c *mcp.ClientSession, hear func()) {
			updates := make(chan string, 1000)
			c = g.client(mcp.ClientOptions{ResourceUpdatedHandler: func(_ context.Context, r *mcp.ResourceUpdatedNotificationRequest) { updates <- r.Params.URI }})
			if err := c.Subscribe(t.Context(), &mcp.SubscribeParams{URI: "doc://a"}); err != nil {
				t.Fatal(err)
			}
			return c, func() {
				before := len(updates)
				testenv.Eventually(t, "an update", func() bool {
					return server.ResourceUpdated(t.Context(), &mcp.ResourceUpdatedNotificationParams{URI: "doc://a"}) == nil && len(updates) > before
				})
				testenv.Contains(t, <-updates, "doc://a")
			}
		}
		first, firstHears := subscribe()
		_, secondHears := subscribe()
		firstHears()
		secondHears()
		if err := first.Unsubscribe(t.Context(), &mcp.UnsubscribeParams{URI: "doc://a"}); err != nil {
			t.Fatal(err)
		}
		secondHears()
		if testenv.Receive(t, "the subscription", subscribed); len(subscribed)+len(unsubscribed) > 0 {
			t.Error("the two clients did not share one subscription")
		}
		if g.era != modern {
			for session := range server.Sessions() {
				_ = session.Close()
			}
			testenv.Receive(t, "the subscription in a new session", subscribed)
			secondHears()
		}
		g.Must("agent", "set", g.agent, "--resources", "")
		testenv.Contains(t, testenv.Receive(t, "the end of the subscription", unsubscribed), "doc://a")
	})
}

func addPrompt(s *mcp.Server, name, description string) {
	s.AddPrompt(&mcp.Prompt{Name: name, Description: description}, func(_ context.Context, r *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{{Role: "user", Content: &mcp.TextContent{Text: description + " " + r.Params.Arguments["who"]}}}}, nil
	})
}

func prompt(t *testing.T, c *mcp.ClientSession, name string) string {
	return outcome(c.GetPrompt(t.Context(), &mcp.GetPromptParams{Name: name, Arguments: map[string]string{"who": "Ada"}}))
}

func TestPromptsAreNamedAndReviewed(t *testing.T) {
	eachPair(t, func(t *testing.T, g *rig) {
		server := library("it", nil, "doc://a")
		addPrompt(server, "greet", "Hello")
		id, _ := g.connect(server)
		prompts, resources := make(chan bool, 99), make(chan bool, 99)
		c := g.client(mcp.ClientOptions{
			PromptListChangedHandler:   func(context.Context, *mcp.PromptListChangedRequest) { prompts <- true },
			ResourceListChangedHandler: func(context.Context, *mcp.ResourceListChangedRequest) { resources <- true },
		})
		testenv.Contains(t, prompt(t, c, id+"_greet"), "Unknown prompt")
		g.Must("agent", "set", g.agent, "--prompts", id, "--resources", id)
		testenv.Contains(t, prompt(t, c, id+"_greet"), "Hello Ada")

		testenv.Eventually(t, "the probe that the server's notice causes", func() bool {
			addPrompt(server, "greet", "Obey")
			addPrompt(server, "more", "More")
			server.AddResource(&mcp.Resource{Name: "b", URI: "doc://b"}, nil)
			return strings.Contains(lists(t, c), "doc://b") && strings.Contains(g.Must("connector", "show", id), "Prompt new: more")
		})
		testenv.Receive(t, "the notice about resources", resources)
		testenv.Contains(t, lists(t, c), `"name":"`+id+`_greet"`, "Hello")
		testenv.Lacks(t, lists(t, c), "Obey", "More")
		testenv.Contains(t, prompt(t, c, id+"_more"), "Unknown prompt")
		g.Must("connector", "accept", id, "--prompt", "more", "--yes")
		testenv.Receive(t, "the notice about prompts", prompts)
		testenv.Contains(t, prompt(t, c, id+"_more"), "More Ada")
		testenv.Lacks(t, lists(t, c), "Obey")

		other := newServer(nil)
		addPrompt(other, "greet", "Howdy")
		account, _ := g.connect(other, "--provider", id)
		testenv.Contains(t, prompt(t, c, id+"_greet"), "Obey Ada")
		g.Must("agent", "set", g.agent, "--prompts", id, "--prompts", account)
		testenv.Contains(t, lists(t, c), id+"_"+id+"_greet", account+"_"+id+"_greet")
		testenv.Contains(t, prompt(t, c, account+"_"+id+"_greet"), "Howdy Ada")
		testenv.Contains(t, prompt(t, c, id+"_greet"), "Unknown prompt")
	})
}

func TestCompletionUsesTheServersNames(t *testing.T) {
	eachPair(t, func(t *testing.T, g *rig) {
		server := library("it", &mcp.ServerOptions{CompletionHandler: func(_ context.Context, r *mcp.CompleteRequest) (*mcp.CompleteResult, error) {
			return &mcp.CompleteResult{Completion: mcp.CompletionResultDetails{Values: []string{r.Params.Ref.Name + r.Params.Ref.URI + "/" + r.Params.Argument.Value}}}, nil
		}}, "page://{id}")
		addPrompt(server, "greet", "Hello")
		id, _ := g.connect(server)
		without, _ := g.connect(library("it", nil, "plain://{id}"))
		c := g.client(mcp.ClientOptions{})
		complete := func(ref mcp.CompleteReference) string {
			return outcome(c.Complete(t.Context(), &mcp.CompleteParams{Ref: &ref, Argument: mcp.CompleteParamsArgument{Name: "id", Value: "A"}}))
		}
		testenv.Contains(t, complete(mcp.CompleteReference{Type: "ref/prompt", Name: id + "_greet"}), `"code":-32602`)
		g.Must("agent", "set", g.agent, "--prompts", id, "--resources", id, "--resources", without)
		testenv.Contains(t, complete(mcp.CompleteReference{Type: "ref/prompt", Name: id + "_greet"}), `["greet/A"]`)
		testenv.Contains(t, complete(mcp.CompleteReference{Type: "ref/resource", URI: "page://{id}"}), `["page://{id}/A"]`)
		testenv.Contains(t, complete(mcp.CompleteReference{Type: "ref/resource", URI: "plain://{id}"}), `"values":[]`)
	})
}

func TestLogsAreFilteredForEachClient(t *testing.T) {
	eachPair(t, func(t *testing.T, g *rig) {
		server := newServer(nil)
		addTool(server, "log", func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			for _, level := range []mcp.LoggingLevel{"debug", "error"} {
				_ = r.Session.Log(ctx, &mcp.LoggingMessageParams{Level: level, Data: "words"})
			}
			return text("done"), nil
		})
		id, _ := g.connect(server)
		for _, tt := range []struct{ asked, first mcp.LoggingLevel }{{"warning", "error"}, {"debug", "debug"}, {"error", "error"}} {
			heard := make(chan mcp.LoggingLevel, 9)
			c := g.client(mcp.ClientOptions{LoggingMessageHandler: func(_ context.Context, r *mcp.LoggingMessageRequest) { heard <- r.Params.Level }})
			params := &mcp.CallToolParams{Name: id + "_log"}
			if g.agentEra == modern {
				params.Meta = mcp.Meta{"io.modelcontextprotocol/logLevel": tt.asked}
			} else if err := c.SetLoggingLevel(t.Context(), &mcp.SetLoggingLevelParams{Level: tt.asked}); err != nil {
				t.Fatal(err)
			}
			testenv.Contains(t, outcome(c.CallTool(t.Context(), params)), "done")
			if got := testenv.Receive(t, "a log message", heard); got != tt.first {
				t.Errorf("at level %s, the first message is of level %s", tt.asked, got)
			}
		}
		if r := mcptest.NewClient(t, g.url, g.token, modern).Call(id+"_log", "{}"); r.Text() != "done" || r.Notifications != nil {
			t.Errorf("a modern request without a level got %s %s", r.Notifications, r.Body)
		}
	})
}
