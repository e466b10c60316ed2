// Package peers_test puts the built binary between the official SDKs' clients and servers.
package peers_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

type object = map[string]any

// A client is an official SDK's, with one connection at a time.
type client interface {
	connect(url, token string) error
	list() (object, error)
	// call asks for progress if it is to expect any.
	call(name string, arguments object, progress int) (answer, error)
	changesHeard() int
}

// An answer is what a client's user gets from a call.
type answer struct {
	Result   object   `json:"result"`
	Progress []object `json:"progress,omitempty"`
}

var clients = []struct {
	name, revision string
	start          func(*testing.T) client
}{
	{"TypeScript 1", mcptest.Legacy, func(t *testing.T) client { return startTypeScript(t, "sdk") }},
	{"TypeScript 2", mcptest.Legacy, func(t *testing.T) client { return startTypeScript(t, "client") }},
	{"TypeScript 2 modern", mcptest.Modern, func(t *testing.T) client { return startTypeScript(t, "client-modern") }},
	{"Go legacy", mcptest.Legacy, func(t *testing.T) client { return &goClient{t: t, revision: mcptest.Legacy} }},
	{"Go", mcptest.Modern, func(t *testing.T) client { return &goClient{t: t} }},
}

// A typeScriptClient drives test/node/client.ts.
type typeScriptClient struct {
	process  *testenv.Process
	commands *json.Encoder
	answers  *json.Decoder
}

func startTypeScript(t *testing.T, kind string) client {
	t.Helper()
	cmd := testenv.Node(t, "client.ts", kind)
	in, out := testenv.Must(cmd.StdinPipe())(t), testenv.Must(cmd.StdoutPipe())(t)
	return &typeScriptClient{testenv.Start(t, cmd), json.NewEncoder(in), json.NewDecoder(out)}
}

func (c *typeScriptClient) run(command object) (answer, error) {
	var got struct {
		answer
		Error string
	}
	if err := errors.Join(c.commands.Encode(command), c.answers.Decode(&got)); err != nil || got.Error == "" {
		return got.answer, err
	}
	return answer{}, errors.New(got.Error)
}

func (c *typeScriptClient) connect(url, token string) error {
	_, err := c.run(object{"do": "connect", "url": url, "token": token})
	return err
}

func (c *typeScriptClient) list() (object, error) {
	got, err := c.run(object{"do": "list"})
	return got.Result, err
}

func (c *typeScriptClient) call(name string, arguments object, progress int) (answer, error) {
	return c.run(object{"do": "call", "name": name, "arguments": arguments, "progress": progress > 0})
}

func (c *typeScriptClient) changesHeard() int {
	return strings.Count(c.process.Output(), "list changed")
}

type goClient struct {
	t        *testing.T
	revision string // empty for the SDK's own choice
	session  *mcp.ClientSession
	changes  atomic.Int64

	mu       sync.Mutex
	progress []object
}

func (c *goClient) connect(url, token string) error {
	sdk := mcp.NewClient(&mcp.Implementation{Name: "toolwicket-test", Version: "1"}, &mcp.ClientOptions{
		Capabilities:           new(mcp.ClientCapabilities), // server-everything has more tools for a client with roots.
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { c.changes.Add(1) },
		ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.progress = append(c.progress, convert[object](c.t, r.Params))
		},
	})
	transport := &mcp.StreamableClientTransport{Endpoint: url, HTTPClient: &http.Client{Transport: bearer(token)}}
	session, err := sdk.Connect(c.t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: c.revision})
	if err == nil {
		c.session = session
		c.t.Cleanup(func() { _ = session.Close() })
	}
	return err
}

func (c *goClient) list() (object, error) {
	result, err := c.session.ListTools(c.t.Context(), nil)
	return convert[object](c.t, result), err
}

func (c *goClient) call(name string, arguments object, progress int) (got answer, err error) {
	params := &mcp.CallToolParams{Name: name, Arguments: arguments}
	if progress > 0 {
		params.SetProgressToken("mine")
	}
	result, err := c.session.CallTool(c.t.Context(), params)
	if err != nil {
		return got, err
	}
	testenv.Eventually(c.t, "the call's progress", func() bool { // Its handler may run after the call returns.
		c.mu.Lock()
		defer c.mu.Unlock()
		got.Progress, c.progress = append(got.Progress, c.progress...), nil
		return len(got.Progress) >= progress
	})
	got.Result = convert[object](c.t, result)
	return got, nil
}

func (c *goClient) changesHeard() int { return int(c.changes.Load()) }

// bearer adds a token to requests, if there is one.
type bearer string

func (token bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	if token != "" {
		r = r.Clone(r.Context())
		r.Header.Set("Authorization", "Bearer "+string(token))
	}
	return http.DefaultTransport.RoundTrip(r)
}

// convert takes a value through JSON to another type.
func convert[T any](t testing.TB, from any) (to T) {
	t.Helper()
	if err := json.Unmarshal(testenv.Must(json.Marshal(from))(t), &to); err != nil {
		t.Fatal(err)
	}
	return to
}

func connect(t *testing.T, c client, url, token string) {
	t.Helper()
	if err := c.connect(url, token); err != nil {
		t.Fatalf("connecting: %v", err)
	}
}
