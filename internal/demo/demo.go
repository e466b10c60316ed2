// Package demo is a small MCP server that lives inside Toolwicket, so that a
// newcomer can make a first call offline. It is reached without the network,
// and needs nothing on the outbound allowlist.
package demo

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/toolwicket/toolwicket/internal/core/mcp"
)

// Origin can never be a real server's: RFC 6761 reserves .invalid.
const Origin = "https://demo.invalid"

const maxNotes = 100

const tools = `[
{"name":"echo","description":"Returns the text that it is given.",
 "inputSchema":{"type":"object","properties":{"text":{"type":"string"}},"required":["text"]},"annotations":{"readOnlyHint":true}},
{"name":"time","description":"Returns the current time, in UTC.",
 "inputSchema":{"type":"object","properties":{}},"annotations":{"readOnlyHint":true}},
{"name":"list_notes","description":"Returns the notes in the demo's notebook.",
 "inputSchema":{"type":"object","properties":{}},"annotations":{"readOnlyHint":true}},
{"name":"add_note","description":"Adds a note to the demo's notebook, which lasts until Toolwicket stops.",
 "inputSchema":{"type":"object","properties":{"text":{"type":"string","maxLength":1000}},"required":["text"]}}]`

// A Server answers as an [http.RoundTripper]. The zero value is ready to use.
type Server struct {
	mu    sync.Mutex
	notes []string
}

// RoundTrip answers one request of the modern era.
func (s *Server) RoundTrip(req *http.Request) (*http.Response, error) {
	var m mcp.Message
	if req.Body != nil {
		defer req.Body.Close()
		body, err := io.ReadAll(req.Body)
		if err == nil {
			err = m.Parse(body)
		}
		if err != nil {
			return nil, err
		}
	}
	answer := fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,%s}`, m.ID, s.answer(&m))
	return &http.Response{
		StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}},
		Body: io.NopCloser(bytes.NewReader(answer)), ContentLength: int64(len(answer)),
	}, nil
}

func (s *Server) answer(m *mcp.Message) string {
	switch m.Method {
	case mcp.Discover:
		return `"result":{"supportedVersions":["` + string(mcp.Latest) + `"],"capabilities":{"tools":{}},` +
			`"_meta":{"` + mcp.MetaServerInfo + `":{"name":"Demo","version":"1"}}}`
	case mcp.ListTools:
		return `"result":{"tools":` + tools + `}`
	case mcp.CallTool:
		text, ok := s.call(m.Params.String("name"), m.Arguments.String("text"))
		result := mcp.TextResult(text)
		if !ok {
			result = result.With(mcp.NewMember("isError", []byte("true")))
		}
		return `"result":` + string(result.Append(nil))
	}
	return `"error":` + string(mcp.Error{Code: mcp.CodeMethodNotFound, Message: "Method not found"}.JSON())
}

func (s *Server) call(tool, text string) (answer string, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case tool == "time":
		return time.Now().UTC().Format(time.RFC3339), true
	case tool == "list_notes" && len(s.notes) == 0:
		return "The notebook is empty.", true
	case tool == "list_notes":
		return strings.Join(s.notes, "\n"), true
	case text == "":
		return `Give some text, as in {"text": "hello"}.`, false
	case tool == "echo":
		return text, true
	case len(s.notes) == maxNotes || len(text) > 4000:
		return "The notebook has no room for that.", false
	}
	s.notes = append(s.notes, text)
	return fmt.Sprintf("Added note %d.", len(s.notes)), true
}
