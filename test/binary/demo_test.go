package binary_test

import (
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/shell"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

// demoClient connects with the config that the latest start printed.
func demoClient(t *testing.T, g gateway, revision string) *mcptest.Client {
	t.Helper()
	url, header := fromJSON("mcpServers", "url", "http")(t, g.Await(`(?ms)^(\{$.*^\})$`))
	return mcptest.NewClient(t, url, strings.TrimPrefix(header, "Bearer "), revision)
}

func TestTheDemoMakesAFirstCallOffline(t *testing.T) {
	t.Parallel()
	g := serve(t, "--demo")
	// Whatever the demo sent towards the network would end up here.
	proxy := mcptest.NewServer(t, mcptest.Options{})
	g.Env = []string{"HTTPS_PROXY=" + strings.TrimSuffix(proxy.URL, "/mcp"), "NO_PROXY=", "no_proxy="}
	var clients []*mcptest.Client
	for i, revision := range revisions {
		if i > 0 {
			g.Restart()
		}
		clients = append(clients, demoClient(t, g, revision))
		for _, client := range clients { // A config from an earlier start still works.
			if r := client.Call("demo_echo", `{"text":"hello"}`); r.Text() != "hello" || !slices.Contains(client.ToolNames(), "demo_add_note") {
				t.Errorf("start %d: demo_echo gave %s, among %v", i+1, r.Body, client.ToolNames())
			}
		}
		var hosts, waiting []any
		var connectors []struct{ Counts struct{ New, Changed int } }
		g.operator.JSON(&waiting, "approval", "list")
		g.operator.JSON(&hosts, "host", "list")
		g.operator.JSON(&connectors, "connector", "list")
		if len(hosts) != 0 || len(connectors) != 1 || len(proxy.Requests("")) != 0 {
			t.Fatalf("start %d: hosts %v, connectors %v, %d requests sent out", i+1, hosts, connectors, len(proxy.Requests("")))
		}
		if changes := connectors[0].Counts; len(waiting) != 1 || changes.New != 1 || changes.Changed != 1 {
			t.Errorf("start %d: %d calls wait and the changes are %+v, want one of each", i+1, len(waiting), changes)
		}
	}
	g.operator.Fails("host_not_allowed", "connector", "check", proxy.URL)
}

func TestTheDemosCommandWorksAsPrinted(t *testing.T) {
	t.Parallel()
	g := serve(t, "--demo")
	words, err := shell.Fields(g.Await(`(?m)^  (.* call demo_echo .*)\n`), nil)
	testenv.Check(t, err)
	output, err := testenv.Toolwicket(t, words[1:]...).CombinedOutput()
	if err != nil || string(output) != "hello\n" || !strings.HasSuffix(strings.TrimSuffix(words[0], ".exe"), "/toolwicket") {
		t.Errorf("%q: %v, %s", words, err, output)
	}
}

func TestTheDemosNoteWaitsForAYes(t *testing.T) {
	t.Parallel()
	g := serve(t, "--demo")
	client := demoClient(t, g, mcptest.Legacy)
	g.operator.Must("setting", "set", "approval-hold", "0s")
	id, _ := client.Call("demo_add_note", `{"text":"Buy milk"}`).Result.Meta["toolwicket/approval"].(string)
	if r := client.Call("demo_list_notes", "{}"); r.Text() != "The notebook is empty." {
		t.Errorf("before the yes: %s", r.Body)
	}
	g.operator.Must("approval", "approve", id)
	testenv.Eventually(t, "the note", func() bool { return client.Call("demo_list_notes", "{}").Text() == "Buy milk" })
}

func TestTheDemoMendsWhatWasRemoved(t *testing.T) {
	t.Parallel()
	g := serve(t, "--demo")
	for _, noun := range []string{"agent", "connector"} {
		g.Await("The demo is ready")
		g.operator.Must(noun, "remove", "demo", "--yes")
		g.Restart()
		if r := demoClient(t, g, mcptest.Modern).Call("demo_echo", `{"text":"again"}`); r.Text() != "again" {
			t.Errorf("after its %s was removed: %s", noun, r.Body)
		}
	}
}

func TestTheDemoLeavesARealConnectorOfItsNameAlone(t *testing.T) {
	t.Parallel()
	g := serve(t)
	g.operator.Must("host", "allow", "127.0.0.1")
	g.operator.Connect("demo", mcptest.NewServer(t, mcptest.Options{}).URL)
	g.Kill()
	g.Flags = []string{"--demo"}
	refuses(t, g.Child, "has the demo's name")
}
