package protocol

import (
	"fmt"
	"testing"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/node/nodetest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

const (
	legacy = mcptest.Legacy
	modern = mcptest.Modern
)

// A rig is one test's use of a gateway: a provider, and agents that see only that.
type rig struct {
	nodetest.Operator

	gateway    *nodetest.Gateway
	name       string // of the provider and its first connector
	echo       string // what agents call a fake server's default tool
	connectors []string
}

func newRig(t *testing.T, gateway *nodetest.Gateway) *rig {
	name := testenv.Unique("p")
	return &rig{Operator: nodetest.Operator{T: t, Dir: gateway.Dir}, gateway: gateway, name: name, echo: name + "_echo"}
}

// alone gives a parallel test a gateway of its own, to restart or reconfigure.
func alone(t *testing.T, options ...nodetest.Option) *rig {
	t.Parallel()
	return newRig(t, nodetest.Start(t, options...))
}

// together returns a function that runs parallel subtests on one gateway,
// since starting one costs more than most of them do.
func together(t *testing.T, options ...nodetest.Option) func(name string, test func(*testing.T, *rig)) {
	t.Parallel()
	gateway := nodetest.Start(t, options...)
	return func(name string, test func(*testing.T, *rig)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := newRig(t, gateway)
			defer g.disconnect() // Before its servers give up their ports.
			test(t, g)
		})
	}
}

// connect adds a connector: the provider's first, or a further account. It returns the id.
func (g *rig) connect(url string, flags ...string) string {
	g.T.Helper()
	id := g.name
	if len(g.connectors) > 0 {
		id = testenv.Unique("account")
	}
	g.Connect(id, url, append([]string{"--provider", g.name}, flags...)...)
	g.connectors = append(g.connectors, id)
	return id
}

func (g *rig) disconnect() {
	for _, id := range g.connectors {
		g.Must("connector", "remove", id, "--yes")
	}
}

// serve starts a fake server and connects it.
func (g *rig) serve(o mcptest.Options, flags ...string) *mcptest.Server {
	g.T.Helper()
	server := mcptest.NewServer(g.T, o)
	g.connect(server.URL, flags...)
	return server
}

// agent adds an agent with all of the provider's tools.
func (g *rig) agent(flags ...string) (name, token string) {
	g.T.Helper()
	name = testenv.Unique("agent")
	return name, g.AddAgent(name, append([]string{"--allow", g.name + "_*"}, flags...)...)
}

func (g *rig) clientOf(token, revision string) *mcptest.Client {
	g.T.Helper()
	return mcptest.NewClient(g.T, g.gateway.LocalURL+"/mcp", token, revision)
}

// client returns the client of a new agent.
func (g *rig) client(revision string, flags ...string) *mcptest.Client {
	g.T.Helper()
	_, token := g.agent(flags...)
	return g.clientOf(token, revision)
}

// call calls the default tool as a new agent.
func (g *rig) call() *mcptest.Response {
	g.T.Helper()
	return g.client(legacy).Call(g.echo, "{}")
}

// works checks that a call of the default tool is answered with its arguments.
func (g *rig) works(c *mcptest.Client) {
	g.T.Helper()
	arguments := `{"` + testenv.Unique("n") + `":1}`
	wantText(g.T, c.Call(g.echo, arguments), arguments)
}

// A review is what connector check and connector show print.
type review struct {
	Status, Protocol, Transport string
	Tools                       []reviewedTool
}

type reviewedTool struct {
	Name, State, Mark, Withheld string
	AgentName                   string `json:"agent_name"`
	Repairs, Warnings           []string
}

func (r review) tool(name string) reviewedTool {
	for _, tool := range r.Tools {
		if tool.Name == name {
			return tool
		}
	}
	return reviewedTool{}
}

func (r review) names() (names []string) {
	for _, tool := range r.Tools {
		names = append(names, tool.Name)
	}
	return names
}

func (g *rig) check(url string, flags ...string) (r review) {
	g.T.Helper()
	g.JSON(&r, append([]string{"connector", "check", url}, flags...)...)
	return r
}

func (g *rig) show() (r review) {
	g.T.Helper()
	g.JSON(&r, "connector", "show", g.name)
	return r
}

// eachPair runs a subtest for each pair of eras, with JSON and with SSE answers.
func eachPair(run func(string, func(*testing.T, *rig)), test func(t *testing.T, g *rig, agent string, server mcptest.Options)) {
	for _, agent := range []string{legacy, modern} {
		for _, server := range []string{legacy, modern} {
			for _, answers := range []string{"JSON", "SSE"} {
				run(fmt.Sprintf("agent %s, server %s, %s", agent, server, answers), func(t *testing.T, g *rig) {
					test(t, g, agent, mcptest.Options{Modern: server == modern, SSE: answers == "SSE"})
				})
			}
		}
	}
}

func wantText(t testing.TB, r *mcptest.Response, text string) {
	t.Helper()
	if r.Status != 200 || r.Result.IsError || r.Text() != text {
		t.Errorf("got %d %.500s, want the text %.200s", r.Status, r.Body, text)
	}
}

// wantFailure checks for one of Toolwicket's error results, whose text has the given parts.
func wantFailure(t testing.TB, r *mcptest.Response, code string, parts ...string) {
	t.Helper()
	if r.Status != 200 || !r.Result.IsError || r.Code() != code {
		t.Errorf("got %d %.500s, want the failure %s", r.Status, r.Body, code)
		return
	}
	testenv.Contains(t, r.Text(), append(parts, code)...)
	testenv.Lacks(t, r.Body, "structuredContent")
}

func wantError(t testing.TB, r *mcptest.Response, status, code int) {
	t.Helper()
	if r.Status != status || r.Error.Code != code {
		t.Errorf("got %d %.500s, want %d and the error %d", r.Status, r.Body, status, code)
	}
}
