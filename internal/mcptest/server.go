// Package mcptest has a fake MCP server and a bare client, for tests that must
// control or see the exact bytes. It shares no code with Toolwicket's own.
package mcptest

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// The revisions that tests mostly use.
const (
	Legacy = "2025-11-25"
	Modern = "2026-07-28"
)

// Tool returns a definition that takes any arguments.
func Tool(name string, readOnly bool) string {
	quoted, _ := json.Marshal(name) //nolint:errchkjson // A string.
	return fmt.Sprintf(`{"name":%s,"description":"A test tool.","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":%t}}`, quoted, readOnly)
}

// Text returns a tool result with one block of text.
func Text(text string) string {
	quoted, _ := json.Marshal(text) //nolint:errchkjson // A string.
	return `{"content":[{"type":"text","text":` + string(quoted) + `}]}`
}

// A Request is one HTTP request that a [Server] got.
type Request struct {
	HTTP *http.Request `json:"-"`
	Body []byte        `json:"-"`

	ID     json.RawMessage
	Method string
	Params struct {
		Name      string
		Arguments json.RawMessage
		Meta      map[string]json.RawMessage `json:"_meta"`
	}
}

// Session returns the request's session id.
func (r *Request) Session() string { return r.HTTP.Header.Get("Mcp-Session-Id") }

// Response returns the JSON-RPC response to r with a result.
func (r *Request) Response(result string) string {
	return `{"jsonrpc":"2.0","id":` + string(r.ID) + `,"result":` + result + `}`
}

// Options say how a [Server] behaves. The zero value is a session-era server
// named "fake" with one read-only tool, echo.
type Options struct {
	Name   string
	Modern bool
	SSE    bool // answer with event streams
	// Token, if set, is the bearer token that it demands.
	Token string
	// Announces declares listChanged, and offers a stream for [Server.Announce].
	Announces bool
	Tools     []string
	// Unrecorded keeps no requests, for a server that gets very many.
	Unrecorded bool
	// Call returns a call's result. By default that is the arguments, as text.
	Call func(*Request) string
	// Intercept sees each request first, and says if it has answered it.
	Intercept func(http.ResponseWriter, *Request) bool
}

// A Server is a fake MCP server on loopback, which lasts for the test.
type Server struct {
	// URL ends in /mcp, though any path is served.
	URL string

	options Options
	stopped chan struct{}

	mu       sync.Mutex
	tools    []string
	requests []*Request
	sessions map[string]bool
	changed  chan struct{}
	streams  int
}

// NewServer starts a server.
func NewServer(t testing.TB, o Options) *Server {
	t.Helper()
	if o.Name == "" {
		o.Name = "fake"
	}
	if o.Tools == nil {
		o.Tools = []string{Tool("echo", true)}
	}
	s := &Server{options: o, tools: o.Tools, sessions: map[string]bool{}, changed: make(chan struct{}), stopped: make(chan struct{})}
	listener := httptest.NewServer(s)
	t.Cleanup(func() {
		close(s.stopped)
		listener.CloseClientConnections()
		listener.Close()
	})
	s.URL = listener.URL + "/mcp"
	return s
}

// SetTools replaces the server's list, and tells nobody.
func (s *Server) SetTools(tools ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tools = tools
}

// Announce sends a list-changed notice on every open stream.
func (s *Server) Announce() {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.changed)
	s.changed = make(chan struct{})
}

// Streams counts the notification streams that are open.
func (s *Server) Streams() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.streams
}

// Sessions counts the sessions that are open.
func (s *Server) Sessions() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.sessions)
}

// ExpireSessions forgets every session.
func (s *Server) ExpireSessions() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.sessions)
}

// Requests returns those so far with a JSON-RPC method, or all for "".
func (s *Server) Requests(method string) []*Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.requests), func(r *Request) bool { return method != "" && r.Method != method })
}

// Calls returns the tool calls so far, refused ones too.
func (s *Server) Calls() []*Request { return s.Requests("tools/call") }

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	req := &Request{HTTP: r}
	req.Body, _ = io.ReadAll(r.Body)
	_ = json.Unmarshal(req.Body, req) // A GET has no body.
	s.mu.Lock()
	if !s.options.Unrecorded {
		s.requests = append(s.requests, req)
	}
	known := s.sessions[req.Session()]
	s.mu.Unlock()
	switch o := s.options; {
	case o.Intercept != nil && o.Intercept(w, req):
	case o.Token != "" && r.Header.Get("Authorization") != "Bearer "+o.Token:
		http.Error(w, "unauthorized", http.StatusUnauthorized)
	case o.Modern:
		s.serveModern(w, req)
	case req.Method == "initialize":
		id := rand.Text()
		s.mu.Lock()
		s.sessions[id] = true
		s.mu.Unlock()
		w.Header().Set("Mcp-Session-Id", id)
		s.Reply(w, req.Response(fmt.Sprintf(`{"protocolVersion":%q,"capabilities":%s,"serverInfo":%s}`, Legacy, s.capabilities(), s.info())))
	case req.Session() == "":
		http.Error(w, "no session", http.StatusBadRequest)
	case !known:
		http.Error(w, "unknown session", http.StatusNotFound)
	case r.Method == http.MethodDelete:
		s.mu.Lock()
		delete(s.sessions, req.Session())
		s.mu.Unlock()
	case r.Method == http.MethodGet:
		s.stream(w, req)
	default:
		s.serve(w, req)
	}
}

func (s *Server) capabilities() string {
	return fmt.Sprintf(`{"tools":{"listChanged":%t}}`, s.options.Announces)
}

func (s *Server) info() string { return fmt.Sprintf(`{"name":%q,"version":"1"}`, s.options.Name) }

func (s *Server) serveModern(w http.ResponseWriter, req *Request) {
	switch h := req.HTTP.Header; {
	case h.Get("Mcp-Protocol-Version") != Modern || h.Get("Mcp-Method") != req.Method || req.Params.Meta["io.modelcontextprotocol/protocolVersion"] == nil:
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusBadRequest)
		_, _ = io.WriteString(w, `{"jsonrpc":"2.0","id":null,"error":{"code":-32022,"message":"Unsupported protocol version","data":{"supported":["`+Modern+`"]}}}`)
	case req.Method == "server/discover":
		s.Reply(w, req.Response(fmt.Sprintf(`{"resultType":"complete","supportedVersions":[%q],"capabilities":%s,"_meta":{"io.modelcontextprotocol/serverInfo":%s}}`,
			Modern, s.capabilities(), s.info())))
	case req.Method == "subscriptions/listen":
		s.stream(w, req)
	default:
		s.serve(w, req)
	}
}

func (s *Server) serve(w http.ResponseWriter, req *Request) {
	switch {
	case req.ID == nil || req.Method == "":
		w.WriteHeader(http.StatusAccepted)
	case req.Method == "tools/list":
		s.mu.Lock()
		list := strings.Join(s.tools, ",")
		s.mu.Unlock()
		s.Reply(w, req.Response(`{"tools":[`+list+`]}`))
	case req.Method == "tools/call" && s.options.Call != nil:
		s.Reply(w, req.Response(s.options.Call(req)))
	case req.Method == "tools/call":
		s.Reply(w, req.Response(Text(string(req.Params.Arguments))))
	default:
		s.Reply(w, `{"jsonrpc":"2.0","id":`+string(req.ID)+`,"error":{"code":-32601,"message":"Method not found"}}`)
	}
}

// Reply writes a message as the server's options say.
func (s *Server) Reply(w http.ResponseWriter, message string) {
	if s.options.SSE {
		Event(w, message)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, message)
}

// Event writes and flushes one server-sent event.
func Event(w http.ResponseWriter, data string) {
	w.Header().Set("Content-Type", "text/event-stream")
	_, _ = io.WriteString(w, "event: message\ndata: "+strings.ReplaceAll(data, "\n", "\ndata: ")+"\n\n")
	_ = http.NewResponseController(w).Flush()
}

func (s *Server) stream(w http.ResponseWriter, req *Request) {
	if !s.options.Announces {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	count := func(n int) <-chan struct{} {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.streams += n
		return s.changed
	}
	changed := count(1)
	defer count(-1)
	for Event(w, ""); ; {
		select {
		case <-changed:
			changed = count(0)
			Event(w, `{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`)
		case <-req.HTTP.Context().Done():
			return
		case <-s.stopped:
			return
		}
	}
}
