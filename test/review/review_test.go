// Package review tests, through the command line and an agent's client, that
// people stay in charge of what agents read and call.
package review

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/node/nodetest"
	"github.com/toolwicket/toolwicket/internal/testenv"
	"github.com/toolwicket/toolwicket/internal/work/agent"
	"github.com/toolwicket/toolwicket/internal/work/connector"
)

const getResult = "toolwicket_get_result"

// What outcome gives, besides a failure's code.
const (
	ran     = "ran"
	unknown = "unknown"
	pending = "pending"
	refused = "refused"
	lapsed  = "mark_lapsed"
)

// A gateway holds no call, so one that asks is pending at once.
type gateway struct{ *nodetest.Gateway }

func start(t *testing.T) gateway {
	t.Helper()
	g := gateway{nodetest.Start(t)}
	g.do("setting set approval-hold 0s")
	return g
}

// do runs the words of a command, and then any arguments that may hold spaces.
func (g gateway) do(words string, more ...string) string {
	g.T.Helper()
	return g.Must(append(strings.Fields(words), more...)...)
}

func (g gateway) fails(code, words string, more ...string) string {
	g.T.Helper()
	return g.Fails(code, append(strings.Fields(words), more...)...)
}

func ask[T any](g gateway, words string, more ...string) (answer T) {
	g.T.Helper()
	g.JSON(&answer, append(strings.Fields(words), more...)...)
	return answer
}

// connect adds a new server as an account of the provider acme.
func (g gateway) connect(name string, tools ...string) *mcptest.Server {
	g.T.Helper()
	s := mcptest.NewServer(g.T, mcptest.Options{Tools: tools})
	g.Connect(name, s.URL, "--provider", "acme")
	return s
}

func (g gateway) agent(name, flags string) *mcptest.Client {
	g.T.Helper()
	return g.Client(g.AddAgent(name, strings.Fields(flags)...), mcptest.Legacy)
}

func (g gateway) unattended(agentName string) *mcptest.Client {
	g.T.Helper()
	return g.Client(ask[agent.Minted](g, "agent token --unattended", agentName).Token, mcptest.Modern)
}

func (g gateway) show(name string) connector.Detail {
	g.T.Helper()
	return ask[connector.Detail](g, "connector show", name)
}

// accept has a person look at a server's changes and accept them.
func (g gateway) accept(name string, flags ...string) {
	g.T.Helper()
	g.do("connector accept "+name+" --version "+ask[connector.Detail](g, "connector reprobe", name).Version, flags...)
}

// states sums up a connector's tools, as own:state,mode,mark.
func (g gateway) states(name string) string {
	g.T.Helper()
	var states []string
	for _, t := range g.show(name).Tools {
		states = append(states, fmt.Sprintf("%s:%s,%s,%s", t.Name, t.State, t.Mode, t.Mark))
	}
	return strings.Join(states, " ")
}

func reads(name string) string  { return mcptest.Tool(name, true) }
func writes(name string) string { return mcptest.Tool(name, false) }

func saying(tool, description string) string {
	return strings.Replace(tool, "A test tool.", description, 1)
}

func taking(tool, schema string) string {
	return strings.Replace(tool, `{"type":"object"}`, `{"type":"object",`+schema+`}`, 1)
}

func giving(tool, schema string) string {
	return strings.TrimSuffix(tool, "}") + `,"outputSchema":{"type":"object",` + schema + `}}`
}

func outcome(r *mcptest.Response) string {
	switch {
	case strings.HasPrefix(r.Error.Message, "Unknown tool"):
		return unknown
	case r.Code() != "":
		return r.Code()
	case r.Result.IsError || r.Result.Content == nil:
		return r.Body
	}
	return ran
}

// expect makes a call that must end in a given way.
func expect(t *testing.T, c *mcptest.Client, tool, arguments, want string) *mcptest.Response {
	t.Helper()
	r := c.Call(tool, arguments)
	if got := outcome(r); got != want {
		t.Errorf("%s %.200s: got %s, want %s: %.500s", tool, arguments, got, want, r.Body)
	}
	return r
}

// A definition is a tool as an agent is shown it.
type definition struct {
	Name, Description string
	InputSchema       struct {
		Properties map[string]struct{ Enum []string }
		Required   []string
	}
	OutputSchema json.RawMessage
}

func parseTools(t *testing.T, text string) map[string]definition {
	t.Helper()
	var list struct {
		Tools  []definition
		Result struct{ Tools []definition }
	}
	if err := json.Unmarshal([]byte(text), &list); err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	byName := map[string]definition{}
	for _, d := range append(list.Tools, list.Result.Tools...) {
		if _, twice := byName[d.Name]; twice {
			t.Errorf("%s is listed twice", d.Name)
		}
		byName[d.Name] = d
	}
	return byName
}

func listed(t *testing.T, c *mcptest.Client) map[string]definition {
	t.Helper()
	return parseTools(t, c.Request("tools/list", "{}").Body)
}

// sees checks a client's list, leaving aside the tool for results.
func sees(t *testing.T, c *mcptest.Client, want string) {
	t.Helper()
	names := slices.DeleteFunc(c.ToolNames(), func(name string) bool { return name == getResult })
	testenv.Equal(t, "tools/list", strings.Join(names, " "), want)
}
