package mcptest

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
)

// A Client is an agent's MCP client that writes its messages by hand. It may
// be used from several goroutines.
type Client struct {
	URL, Token, Revision, Session string

	t      testing.TB
	over   http.RoundTripper
	lastID atomic.Int64
}

// NewClient returns a client, with a session unless the revision is [Modern].
func NewClient(t testing.TB, url, token, revision string) *Client {
	t.Helper()
	return NewClientOver(t, transport, url, token, revision)
}

// NewClientOver is [NewClient] with a transport of the test's own.
func NewClientOver(t testing.TB, over http.RoundTripper, url, token, revision string) *Client {
	t.Helper()
	c := &Client{URL: url, Token: token, Revision: revision, t: t, over: over}
	if revision != Modern {
		r := c.Request("initialize", fmt.Sprintf(`{"protocolVersion":%q,"capabilities":{},"clientInfo":{"name":"test","version":"1"}}`, revision))
		if c.Session = r.Header.Get("Mcp-Session-Id"); c.Session == "" {
			t.Fatalf("initialize: %d %s", r.Status, r.Body)
		}
	}
	return c
}

// A Response is what a POST was answered with.
type Response struct {
	Status int         `json:"-"`
	Header http.Header `json:"-"`
	// Body is the JSON-RPC response, and Notifications what was streamed before it.
	Body          string   `json:"-"`
	Notifications []string `json:"-"`

	ID     json.RawMessage
	Result struct {
		Content []struct{ Type, Text string }
		IsError bool
		Tools   []json.RawMessage
		Meta    map[string]any `json:"_meta"`
	}
	Error struct {
		Code    int
		Message string
	}
}

// Text returns the text of a tool result's blocks, a line each.
func (r *Response) Text() string {
	var lines []string
	for _, block := range r.Result.Content {
		lines = append(lines, block.Text)
	}
	return strings.Join(lines, "\n")
}

// Code returns the failure code of an error result from Toolwicket, or "".
func (r *Response) Code() string {
	code, _ := r.Result.Meta["toolwicket/code"].(string)
	return code
}

// Message returns a request under a new id. params is an object; in the modern
// era the required members are added to its _meta, which must come first if it has one.
func (c *Client) Message(method, params string) string {
	if c.Revision == Modern {
		const meta = `{"_meta":{"io.modelcontextprotocol/protocolVersion":"` + Modern + `","io.modelcontextprotocol/clientCapabilities":{}`
		if rest, ok := strings.CutPrefix(params, `{"_meta":{`); ok {
			params = meta + "," + rest
		} else if params == "{}" {
			params = meta + "}}"
		} else {
			params = meta + "}," + params[1:]
		}
	}
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, c.lastID.Add(1), method, params)
}

// Open sends an HTTP request with the headers that the message calls for, and
// then those given as name and value in turn. An empty value drops a header.
func (c *Client) Open(ctx context.Context, method, message string, headers ...string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, c.URL, strings.NewReader(message))
	if err != nil {
		return nil, err
	}
	all := []string{
		"Authorization", "Bearer " + c.Token, "Content-Type", "application/json", "Accept", "application/json, text/event-stream",
		"Mcp-Protocol-Version", c.Revision, "Mcp-Session-Id", c.Session,
	}
	var m Request
	if c.Revision == Modern && json.Unmarshal([]byte(message), &m) == nil {
		all = append(all, "Mcp-Method", m.Method, "Mcp-Name", m.Params.Name)
	}
	all = append(all, headers...)
	for i := 0; i < len(all); i += 2 {
		if req.Header.Set(all[i], all[i+1]); all[i+1] == "" {
			req.Header.Del(all[i])
		}
	}
	return cmp.Or[http.RoundTripper](c.over, transport).RoundTrip(req)
}

var transport = &http.Transport{MaxIdleConnsPerHost: 64}

// Try posts a message and reads the whole answer.
func (c *Client) Try(ctx context.Context, message string, headers ...string) (*Response, error) {
	resp, err := c.Open(ctx, http.MethodPost, message, headers...)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	r := &Response{Status: resp.StatusCode, Header: resp.Header, Body: string(body)}
	if resp.Header.Get("Content-Type") == "text/event-stream" {
		r.Body = ""
		for lines := bufio.NewReader(strings.NewReader(string(body))); ; {
			data, err := NextEvent(lines)
			if err != nil {
				break
			}
			if strings.HasPrefix(data, `{"jsonrpc":"2.0","method"`) {
				r.Notifications = append(r.Notifications, data)
			} else {
				r.Body = data
			}
		}
	}
	_ = json.Unmarshal([]byte(r.Body), r) // Tests of other bodies read Body.
	return r, err
}

// NextEvent returns the data of a stream's next event, as Toolwicket writes them.
func NextEvent(stream *bufio.Reader) (string, error) {
	for {
		line, err := stream.ReadString('\n')
		if err != nil {
			return "", err
		}
		if data, ok := strings.CutPrefix(line, "data: "); ok {
			return strings.TrimSuffix(data, "\n"), nil
		}
	}
}

// Post is Try for a request that must not fail.
func (c *Client) Post(message string, headers ...string) *Response {
	c.t.Helper()
	r, err := c.Try(c.t.Context(), message, headers...)
	if err != nil {
		c.t.Errorf("POST %.200s: %v", message, err)
		return new(Response)
	}
	return r
}

// Request makes a request.
func (c *Client) Request(method, params string) *Response {
	c.t.Helper()
	return c.Post(c.Message(method, params))
}

// CallMessage returns the request that calls a tool.
func (c *Client) CallMessage(tool, arguments string) string {
	return c.Message("tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, arguments))
}

// Call calls a tool.
func (c *Client) Call(tool, arguments string) *Response {
	c.t.Helper()
	return c.Post(c.CallMessage(tool, arguments))
}

// ToolNames returns the names in tools/list, in its order.
func (c *Client) ToolNames() []string {
	c.t.Helper()
	r := c.Request("tools/list", "{}")
	if r.Result.Tools == nil {
		c.t.Errorf("tools/list: %d %s", r.Status, r.Body)
	}
	names := make([]string, len(r.Result.Tools))
	for i, raw := range r.Result.Tools {
		var tool struct{ Name string }
		_ = json.Unmarshal(raw, &tool) // It came from a valid list.
		names[i] = tool.Name
	}
	return names
}

// CloseIdleConnections keeps clients from meeting a stopped server's connections.
func CloseIdleConnections() { transport.CloseIdleConnections() }

// Cancellation returns the notification that cancels the request with an id, given as JSON.
func Cancellation[T ~string | ~[]byte](id T) string {
	return `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":` + string(id) + `}}`
}
