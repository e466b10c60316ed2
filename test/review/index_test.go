package review

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/testenv"
	"github.com/toolwicket/toolwicket/internal/work/agent"
	"github.com/toolwicket/toolwicket/internal/work/connector"
)

func numbered(n int) (tools []string) {
	for i := range n {
		tools = append(tools, taking(saying(reads(fmt.Sprintf("get_record_%03d", i)), "Returns one record by its id. Fails if there is none."),
			`"properties":{"id":{"type":"string","description":"The record's id."}},"required":["id"]`))
	}
	return tools
}

func TestTheIndexIsFiftyTimesSmaller(t *testing.T) {
	t.Parallel()
	g := start(t)
	g.connect("acme", numbered(500)...)
	full, indexed := g.agent("full", "--allow * --index-threshold 0"), g.agent("indexed", "--allow *")
	testenv.Equal(t, "the full list's length", len(full.ToolNames()), 500)
	large, small := len(full.Request("tools/list", "{}").Body), len(indexed.Request("tools/list", "{}").Body)
	t.Logf("%d bytes in full and %d indexed: %d times smaller", large, small, large/small)
	if large < 50*small {
		t.Error("want at least 50 times")
	}
}

func TestTheIndexStartsAboveTheThreshold(t *testing.T) {
	t.Parallel()
	g := start(t)
	s := g.connect("acme", numbered(41)...)
	testenv.Equal(t, "the review warns", ask[connector.Review](g, "connector check", s.URL).Indexed, true)
	c := g.agent("a", "--allow *")
	sees(t, c, "acme_load_tool acme_call_tool")
	index := listed(t, c)["acme_load_tool"].Description
	testenv.Contains(t, index, "acme_get_record_000", "acme_get_record_040")
	if n := utf8.RuneCountInString(index); n > 2048 {
		t.Errorf("the index has %d characters", n)
	}
	g.do("tool set acme/get_record_007 --unattended")
	sees(t, c, "acme_get_record_007 acme_load_tool acme_call_tool")

	g.do("agent disallow a acme_get_record_000")
	testenv.Equal(t, "tools at the threshold", len(c.ToolNames()), 40)
	expect(t, c, "acme_load_tool", `{"query":"record"}`, unknown)
}

func TestLoadingAndCallingThroughTheIndex(t *testing.T) {
	t.Parallel()
	g := start(t)
	g.connect("acme", saying(reads("list"), `Lists the invoices.\nSlowly.`), saying(writes("pay"), "Pays an invoice."), reads("ping"))
	g.Connect("beta", mcptest.NewServer(t, mcptest.Options{}).URL)
	c, full := g.agent("a", "--allow * --index-threshold 2"), g.agent("full", "--allow *")
	index := listed(t, c)["acme_load_tool"].Description
	testenv.Contains(t, index, "acme_list: Lists the invoices\n")

	definitions := full.Request("tools/list", "{}").Result.Tools
	for arguments, want := range map[string]string{
		`{"names":["acme_list","beta_echo"]}`:     fmt.Sprintf(`{"tools":[%s],"unknown":["beta_echo"]}`, definitions[0]),
		`{"query":"pay my invoice"}`:              fmt.Sprintf(`{"tools":[%s,%s]}`, definitions[1], definitions[0]),
		`{"query":"pay my invoice","limit":1}`:    fmt.Sprintf(`{"tools":[%s]}`, definitions[1]),
		`{"names":"[\"acme_pay\",\"acme_pay\"]"}`: fmt.Sprintf(`{"tools":[%s]}`, definitions[1]),
	} {
		testenv.Equal(t, arguments, c.Call("acme_load_tool", arguments).Text(), want)
	}
	expect(t, c, "acme_load_tool", `{}`, "invalid")
	expect(t, c, "acme_load_tool", `{"query":"`+strings.Repeat("a", 2001)+`"}`, "too_large")

	testenv.Equal(t, "sent", c.Call("acme_call_tool", `{"name":"acme_list","arguments":{"n": 1.10}}`).Text(), `{"n": 1.10}`)
	for _, tt := range []struct{ tool, arguments, want, verdict string }{
		{"acme_list", `{}`, ran, "runs"},
		{"acme_load_tool", `{"query":"pay"}`, ran, "runs"},
		{"acme_call_tool", `{"name":"acme_list"}`, ran, "runs"},
		{"acme_call_tool", `{"name":"acme_pay"}`, pending, "asks"},
		{"acme_call_tool", `{"name":"acme_list","account":"acme"}`, "invalid", "refused"},
		{"acme_call_tool", `{"name":"beta_echo"}`, "not_found", "hidden"},
		{"acme_call_tool", `{"name":"acme_call_tool","arguments":{"name":"acme_list"}}`, "not_found", "hidden"},
		{"beta_call_tool", `{"name":"beta_echo"}`, unknown, "hidden"},
	} {
		expect(t, c, tt.tool, tt.arguments, tt.want)
		testenv.Equal(t, "explain "+tt.tool+tt.arguments, string(ask[[]agent.Explanation](g, "tool explain --agent a", tt.tool, tt.arguments)[0].Verdict), tt.verdict)
	}
	for _, name := range c.ToolNames() {
		testenv.Equal(t, "explain "+name, ask[[]agent.Explanation](g, "tool explain --agent a", name)[0].Verdict, "runs")
	}
	sees(t, c, "acme_load_tool acme_call_tool beta_echo")
}
