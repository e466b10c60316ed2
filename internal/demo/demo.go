// Package demo is a small MCP server that lives inside Toolwicket, so that a
// newcomer can make a first call offline. It is reached without the network,
// and needs nothing on the outbound allowlist.
package demo

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/toolwicket/toolwicket/internal/core/mcp"
)

// Origin can never be a real server's: RFC 6761 reserves .invalid.
const Origin = "https://demo.invalid"

// The server's addresses. FirstRelease offers the tools as they were before, so
// that moving a connector from there to Address leaves a change to review.
const (
	Address      = Origin + "/mcp"
	FirstRelease = Origin + "/first/mcp"
)

const maxNotes = 100

const lastingTools = `
{"name":"echo","description":"Returns the text that it is given.",
 "inputSchema":{"type":"object","properties":{"text":{"type":"string"}},"required":["text"]},"annotations":{"readOnlyHint":true}},
{"name":"time","description":"Returns the current time, in UTC.",
 "inputSchema":{"type":"object","properties":{}},"annotations":{"readOnlyHint":true}},
{"name":"add_note","description":"Adds a note to the demo's notebook, which lasts until Toolwicket stops.",
 "inputSchema":{"type":"object","properties":{"text":{"type":"string","maxLength":1000}},"required":["text"]}}`

const firstTools = lastingTools + `,
{"name":"list_notes","description":"Returns the notes in the demo's notebook.",
 "inputSchema":{"type":"object","properties":{}},"annotations":{"readOnlyHint":true}}`

const tools = lastingTools + `,
{"name":"list_notes","description":"Returns the notes in the demo's notebook, or only those that hold some text.",
 "inputSchema":{"type":"object","properties":{"text":{"type":"string"}}},"annotations":{"readOnlyHint":true}},
{"name":"clear_notes","description":"Erases every note in the demo's notebook.",
 "inputSchema":{"type":"object","properties":{}},"annotations":{"destructiveHint":true}}`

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
	offered := tools
	if req.URL.String() == FirstRelease {
		offered = firstTools
	}
	answer := fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,%s}`, m.ID, s.answer(&m, offered))
	return &http.Response{
		StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}},
		Body: io.NopCloser(bytes.NewReader(answer)), ContentLength: int64(len(answer)),
	}, nil
}

func (s *Server) answer(m *mcp.Message, offered string) string {
	switch m.Method {
	case mcp.Discover:
		return `"result":{"supportedVersions":["` + string(mcp.Latest) + `"],"capabilities":{"tools":{}},` +
			`"_meta":{"` + mcp.MetaServerInfo + `":{"name":"Demo","version":"1"}}}`
	case mcp.ListTools:
		return `"result":{"tools":[` + offered + `]}`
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
		found := slices.DeleteFunc(slices.Clone(s.notes), func(note string) bool { return !strings.Contains(note, text) })
		return cmp.Or(strings.Join(found, "\n"), "No note holds that."), true
	case tool == "clear_notes":
		s.notes = nil
		return "The notebook is empty now.", true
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
