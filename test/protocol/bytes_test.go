package protocol

import (
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

// exact is JSON that no round trip through Go or JavaScript values leaves as it is.
const exact = `{"z":9007199254740993,"a":1.10,"10":-0,"2":1E+400,"$defs":{"b":[ 1 , {} ],"a":null},"\u0041":"<é>&\u00e9\/\ud83d"}`

func TestBytesArriveUnchanged(t *testing.T) {
	const (
		schema  = `{"$defs":{"z":{"maximum":9007199254740993},"a":{"multipleOf":1.10}},"type":"object","properties":{"z":{"$ref":"#/$defs/z"},"a":{"title":"<&>"}}}`
		members = `"x-unknown":{"b":1.10,"a":2},"inputSchema":` + schema + `,"outputSchema":` + schema + `,"_meta":{"z/z":1,"a/a":2}`
		answer  = `{"x-unknown":` + exact + `,"structuredContent":` + exact + `,"content":[{"text":"","type":"text","x":1.10}],"_meta":{"vendor/key":` + exact
		failure = `{"message":"No","x-unknown":1.10,"code":-32001,"data":` + exact + `}`
	)
	eachPair(together(t), func(t *testing.T, g *rig, agent string, options mcptest.Options) {
		options.Tools = []string{readOnly("echo", members)}
		options.Call = func(r *mcptest.Request) string {
			if string(r.Params.Arguments) == "{}" {
				return `null,"error":` + failure
			}
			return answer + "}}"
		}
		server := g.serve(options)
		c := g.client(agent)
		testenv.Contains(t, toolList(c), readOnly(g.echo, members))

		r := c.Request("tools/call", `{"_meta":{"vendor/key":`+exact+`},"name":"`+g.echo+`","x-unknown":`+exact+`,"arguments":`+exact+`}`)
		testenv.Contains(t, r.Body, `"result":`+answer)
		testenv.Contains(t, string(server.Calls()[0].Body), `"name":"echo"`, `"arguments":`+exact, `"x-unknown":`+exact, `"_meta":{"vendor/key":`+exact)
		testenv.Contains(t, c.Call(g.echo, "{}").Body, `"error":`+failure+"}")
	})
}

func TestLineBreaksInJSONSurviveEitherAnswer(t *testing.T) {
	g := alone(t)
	const pretty = "{\r\n  \"content\": [\n    {\"type\": \"text\", \"text\": \"a\\nb\"}\n  ]\n}"
	server := g.serve(mcptest.Options{Call: func(*mcptest.Request) string { return pretty }})
	c := g.client(legacy)
	testenv.Contains(t, c.Call(g.echo, pretty).Body, pretty)
	testenv.Equal(t, "arguments", string(server.Calls()[0].Params.Arguments), pretty)
	testenv.Contains(t, c.Post(c.CallMessage(g.echo, "{}"), "Accept", "text/event-stream").Body, strings.NewReplacer("\r", "", "\n", "").Replace(pretty))
}
