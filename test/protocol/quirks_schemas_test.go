package protocol

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

// readOnly returns the definition of a tool that runs, with more members.
func readOnly(name, members string) string {
	return `{"name":"` + name + `","annotations":{"readOnlyHint":true},` + members + `}`
}

func closedOutput(properties string) string {
	return `"inputSchema":{"type":"object"},"outputSchema":{"type":"object","additionalProperties":false,"properties":{` + properties + `}}`
}

func TestQuirksOfSchemasAndNames(t *testing.T) {
	run := together(t)

	run("a defect is repaired, or withholds that tool alone", func(t *testing.T, g *rig) {
		g.serve(mcptest.Options{Tools: []string{
			readOnly("empty", `"inputSchema":{}`),
			readOnly("nulls", `"title":null,"inputSchema":{"type":"object","required":null}`),
			readOnly("output", `"inputSchema":{"type":"object"},"outputSchema":{"properties":{}}`),
			readOnly("broken", `"inputSchema":{"type":"string"}`),
		}})
		shown := g.show()
		for name, repairs := range map[string]int{"empty": 1, "nulls": 2, "output": 1} {
			testenv.Equal(t, "repairs of "+name, len(shown.tool(name).Repairs), repairs)
		}
		testenv.Contains(t, shown.tool("broken").Withheld, "inputSchema")
		list := toolList(g.client(legacy))
		testenv.Equal(t, "input schemas", strings.Count(list, `"inputSchema":{"type":"object"}`), 3)
		testenv.Contains(t, list, `"outputSchema":{"type":"object","properties":{}}`)
		testenv.Lacks(t, list, "null,", "null}", "broken")
	})

	run("the review names the client that a schema troubles", func(t *testing.T, g *rig) {
		troubles := map[string][2]string{
			"one":   {`"oneOf":[{"required":["a"]}]`, "Anthropic"},
			"any":   {`"anyOf":[{"required":["a"]}]`, "Anthropic"},
			"all":   {`"allOf":[{"required":["a"]}]`, "Anthropic"},
			"array": {`"properties":{"a":{"type":"array"}}`, "VS Code"},
			"ref":   {`"properties":{"a":{"$ref":"#/$defs/a"}},"$defs":{"a":{}}`, "Gemini"},
			"union": {`"properties":{"a":{"type":["string","null"]}}`, "Gemini"},
		}
		var tools []string
		for name, trouble := range troubles {
			tools = append(tools, readOnly(name, `"inputSchema":{"type":"object",`+trouble[0]+`}`))
		}
		checked := g.check(mcptest.NewServer(t, mcptest.Options{Tools: tools}).URL)
		for name, trouble := range troubles {
			testenv.Contains(t, fmt.Sprint(name, checked.tool(name).Warnings), trouble[1])
		}
	})
	run("our own schemas trouble no client", func(t *testing.T, g *rig) {
		options := mcptest.Options{Tools: []string{mcptest.Tool("read", true), mcptest.Tool("write", false)}}
		g.serve(options)
		g.serve(options)
		var ours []string
		for _, c := range []*mcptest.Client{g.client(legacy), g.client(legacy, "--index-threshold", "1")} {
			for _, tool := range c.Request("tools/list", "{}").Result.Tools {
				ours = append(ours, string(tool))
			}
		}
		testenv.Contains(t, strings.Join(ours, ""), `"account"`, "_load_tool", "_call_tool", "toolwicket_get_result")
		for _, tool := range g.check(mcptest.NewServer(t, mcptest.Options{Tools: ours}).URL).Tools {
			testenv.Equal(t, "remarks on "+tool.Name, fmt.Sprint(tool.Warnings, tool.Repairs, tool.Withheld), "[] []")
		}
	})

	run("draft-07 and lookahead are listed and called", func(t *testing.T, g *rig) {
		const (
			draft07   = `{"$schema":"http://json-schema.org/draft-07/schema#","type":"object","required":["a"]}`
			lookahead = `{"type":"object","properties":{"a":{"type":"string","pattern":"^(?!x).*$"}}}`
		)
		g.serve(mcptest.Options{Tools: []string{readOnly("old", `"inputSchema":`+draft07), readOnly("echo", `"inputSchema":`+lookahead)}})
		c := g.client(legacy)
		testenv.Contains(t, toolList(c), draft07, lookahead)
		g.works(c)
		wantText(t, c.Call(g.name+"_old", `{"a":1}`), `{"a":1}`)
		g.Fails("invalid", "tool", "try", g.name+"/old", "{}")
		testenv.Contains(t, g.Must("tool", "try", g.name+"/echo", `{"a":"x"}`), "not checked")
	})

	run("an added result field hides the outputSchema until it is accepted", func(t *testing.T, g *rig) {
		server := g.serve(mcptest.Options{Tools: []string{readOnly("echo", closedOutput(`"a":{}`))}})
		c := g.client(legacy)
		testenv.Contains(t, toolList(c), "outputSchema")
		server.SetTools(readOnly("echo", closedOutput(`"a":{},"b":{}`)))
		g.Must("connector", "reprobe", g.name)
		testenv.Contains(t, toolList(c), g.echo)
		testenv.Lacks(t, toolList(c), "outputSchema")
		g.Must("connector", "accept", g.name, "--yes")
		testenv.Contains(t, toolList(c), closedOutput(`"a":{},"b":{}`))
	})

	run("names that clean to one stay apart, in any order", func(t *testing.T, g *rig) {
		tools := []string{mcptest.Tool("a.b", true), mcptest.Tool("a_b", true), mcptest.Tool("a/b", true)}
		backwards := slices.Clone(tools)
		slices.Reverse(backwards)
		reversed := g.check(mcptest.NewServer(t, mcptest.Options{Tools: backwards}).URL, "--provider", g.name)
		g.serve(mcptest.Options{Tools: tools, Call: func(r *mcptest.Request) string { return mcptest.Text(r.Params.Name) }})
		c := g.client(legacy)
		testenv.Equal(t, "tools", len(c.ToolNames()), 3)
		for _, tool := range reversed.Tools {
			wantText(t, c.Call(tool.AgentName, "{}"), tool.Name)
		}
	})
}

func TestQuirkOurErrorResultsHaveNoStructuredContent(t *testing.T) {
	g := alone(t)
	g.Must("setting", "set", "approval-hold", "0s")
	options := onCall(plain(502, ""))
	options.Tools = []string{readOnly("echo", closedOutput("")), `{"name":"write",` + closedOutput("") + `}`}
	g.serve(options)
	for _, revision := range []string{legacy, modern} {
		c := g.client(revision, "--rate-limit", "2/h")
		wantFailure(t, c.Call(g.name+"_write", "{}"), "pending")
		wantFailure(t, c.Call(g.echo, "{}"), "outcome_unknown")
		wantFailure(t, c.Call(g.echo, "{}"), "rate_limited", "2/1h")
	}
}

func TestQuirkTheConfigKeyLeavesRoomForTheLongestName(t *testing.T) {
	g := alone(t)
	fits := func(connector string, longest int, key string) {
		server := mcptest.NewServer(t, mcptest.Options{Tools: []string{mcptest.Tool(strings.Repeat("x", 100), true)}})
		g.Connect(connector, server.URL)
		g.AddAgent(connector, "--allow", connector+"_*")
		var config struct{ Key, Token string }
		g.JSON(&config, "agent", "config", connector, "--client", "cursor")
		testenv.Equal(t, "length of the name", len(g.clientOf(config.Token, legacy).ToolNames()[0]), longest)
		testenv.Equal(t, "key", config.Key, key)
	}
	fits("first", 47, "toolwicket")
	g.Must("setting", "set", "max-name", "55")
	fits("second", 55, "tw")
}

func TestQuirkReorderingIsNoChange(t *testing.T) {
	g := alone(t)
	server := g.serve(mcptest.Options{Tools: []string{
		readOnly("echo", `"inputSchema":{"type":"object","properties":{"a":{},"b":{}},"required":["a","b"]}`), mcptest.Tool("other", true),
	}})
	g.Must("tool", "set", g.name+"/echo", "--unattended")
	c := g.client(legacy)
	list := func() string { return c.Post(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`).Body }
	before := list()
	testenv.Contains(t, before, g.echo)

	server.SetTools(mcptest.Tool("other", true),
		`{"inputSchema":{"required":["b","a"],"properties":{"b":{},"a":{}},"type":"object"},"annotations":{"readOnlyHint":true},"name":"echo"}`)
	g.Must("connector", "reprobe", g.name)
	testenv.Equal(t, "status", g.show().Status, "ok")
	testenv.Equal(t, "mark", g.show().tool("echo").Mark, "valid")
	testenv.Equal(t, "list after the probe", list(), before)
	g.gateway.Restart()
	testenv.Equal(t, "list after a restart", list(), before)
}
