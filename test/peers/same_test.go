package peers_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

const (
	plainJSON   = "application/json"
	eventStream = "text/event-stream"
)

// A call is made both ways. Its result holds shows, so that two failures cannot pass as equal.
type call struct {
	tool      string
	arguments object
	shows     string
	progress  int
}

var everythingCalls = []call{
	{"echo", object{"message": "Zürich <&> 🎉\n"}, "🎉", 0},
	{"get-sum", object{"a": 0.1, "b": 2}, "2.1", 0},
	{"get-tiny-image", object{}, `"type":"image"`, 0},
	{"get-structured-content", object{"location": "Chicago"}, `"structuredContent":{"conditions"`, 0},
	{"get-annotated-message", object{"messageType": "error", "includeImage": true}, `"audience"`, 0},
	{"get-resource-links", object{"count": 2}, `"type":"resource_link"`, 0},
	{"get-sum", object{"a": "one"}, `"isError":true`, 0},
	{"trigger-long-running-operation", object{"duration": 0.06, "steps": 3}, "completed", 3},
}

var goCalls = []call{
	{"greet", object{"city": "Zürich"}, "Grüezi, Zürich", 0},
	{"draw", object{}, `"data":"iVBORwD/"`, 0},
	{"forecast", object{"city": "Bern"}, `"degrees":[-1.5,21]`, 0},
	{"route", object{"city": "Genève"}, "via Genève", 0},
	{"fail", object{}, "out of order", 0},
}

// A JSON answer has no room for progress.
var goStreamCalls = append(slices.Clip(goCalls), call{"count", object{}, "counted", 3})

func TestClientsGetWhatTheyGetDirectly(t *testing.T) {
	t.Parallel()
	goServer := func(options mcp.StreamableHTTPOptions) func(*testing.T) string {
		return func(t *testing.T) string { return startGoServer(t, options).url }
	}
	servers := []struct {
		name, revision, answers string
		start                   func(*testing.T) string
		calls                   []call
	}{
		{"everything", mcptest.Legacy, eventStream, startEverything, everythingCalls},
		{"go_legacy_sse", mcptest.Legacy, eventStream, goServer(mcp.StreamableHTTPOptions{}), goStreamCalls},
		{"go_legacy_json", mcptest.Legacy, plainJSON, goServer(mcp.StreamableHTTPOptions{JSONResponse: true}), goCalls},
		{"go_modern_sse", mcptest.Modern, eventStream, goServer(mcp.StreamableHTTPOptions{Stateless: true}), goStreamCalls},
		{"go_modern_json", mcptest.Modern, plainJSON, goServer(mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true}), goCalls},
	}
	for _, kind := range clients {
		t.Run(kind.name, func(t *testing.T) {
			t.Parallel()
			client := kind.start(t)
			gateway, operator := startGateway(t)
			for _, server := range servers {
				t.Run(server.name, func(t *testing.T) {
					operator.T = t
					url := server.start(t)
					front, back := startTap(t, gateway), startTap(t, url)
					token := operator.AddAgent(server.name)
					operator.Connect(server.name, back.url, "--agent", server.name)

					connect(t, client, url, "")
					direct := transcript(t, client, "", server.calls)
					connect(t, client, front.url, token)
					through := transcript(t, client, server.name+"_", server.calls)

					if diff := udiff.Unified("directly", "through Toolwicket", direct, through); diff != "" {
						t.Error(diff)
					}
					checkHops(t, "client", front.take(), len(server.calls), func(h hop) bool { return h.speaks(kind.revision) })
					checkHops(t, "server", back.take(), len(server.calls), func(h hop) bool { return h.speaks(server.revision) && h.answer == server.answers })
				})
			}
		})
	}
}

func checkHops(t *testing.T, side string, hops []hop, count int, right func(hop) bool) {
	t.Helper()
	if len(hops) != count || slices.ContainsFunc(hops, func(h hop) bool { return !right(h) }) {
		t.Errorf("the %d calls went over the %s's hop as %+v", count, side, hops)
	}
}

// transcript returns a server's tools and its answers to the calls, less what
// belongs to one hop: the prefix, the server's name and the revision's envelope.
func transcript(t *testing.T, c client, prefix string, calls []call) string {
	t.Helper()
	tools := map[string]object{}
	for _, tool := range listTools(t, c) {
		name := tool["name"].(string)
		own, prefixed := strings.CutPrefix(name, prefix)
		switch {
		case name == "toolwicket_get_result":
			continue
		case !prefixed:
			t.Errorf("%s lacks the prefix %s", name, prefix)
		}
		delete(tool, "name")
		delete(tool, "execution") // Toolwicket offers no tasks.
		tools[own] = tool
	}
	var answers []answer
	for _, call := range calls {
		got := testenv.Must(c.call(prefix+call.tool, call.arguments, call.progress))(t)
		if text := testenv.Must(json.Marshal(got.Result))(t); !strings.Contains(string(text), call.shows) || len(got.Progress) != call.progress {
			t.Errorf("%s%s: got %s after the progress %v, want %s after %d notices", prefix, call.tool, text, got.Progress, call.shows, call.progress)
		}
		delete(got.Result, "resultType")
		meta, _ := got.Result["_meta"].(object)
		if delete(meta, "io.modelcontextprotocol/serverInfo"); len(meta) == 0 {
			delete(got.Result, "_meta")
		}
		answers = append(answers, got)
	}
	return string(testenv.Must(json.MarshalIndent(object{"tools": tools, "answers": answers}, "", " "))(t))
}

func listTools(t *testing.T, c client) []object {
	t.Helper()
	return convert[[]object](t, testenv.Must(c.list())(t)["tools"])
}
