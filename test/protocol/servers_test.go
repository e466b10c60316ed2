package protocol

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/node"
	"github.com/toolwicket/toolwicket/internal/node/nodetest"
)

type (
	handler   = func(http.ResponseWriter, *mcptest.Request)
	intercept = func(http.ResponseWriter, *mcptest.Request) bool
)

// on answers the requests of one JSON-RPC or HTTP method, or all for "".
func on(method string, h handler) intercept {
	return func(w http.ResponseWriter, r *mcptest.Request) bool {
		if method != "" && r.Method != method && r.HTTP.Method != method {
			return false
		}
		h(w, r)
		return true
	}
}

// onCall is a server that answers tool calls with h.
func onCall(h handler) mcptest.Options { return mcptest.Options{Intercept: on("tools/call", h)} }

func either(intercepts ...intercept) intercept {
	return func(w http.ResponseWriter, r *mcptest.Request) bool {
		return slices.ContainsFunc(intercepts, func(i intercept) bool { return i(w, r) })
	}
}

// while applies an intercept only when a switch is on.
func while(active *atomic.Bool, i intercept) intercept {
	return func(w http.ResponseWriter, r *mcptest.Request) bool { return active.Load() && i(w, r) }
}

// once answers the first request of a method.
func once(method string, h handler) intercept {
	var used atomic.Bool
	return func(w http.ResponseWriter, r *mcptest.Request) bool {
		return r.Method == method && !used.Swap(true) && on("", h)(w, r)
	}
}

func respond(w http.ResponseWriter, status int, mediaType, body string) {
	w.Header().Set("Content-Type", mediaType)
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body)
}

func sendJSON(w http.ResponseWriter, body string) {
	respond(w, http.StatusOK, "application/json", body)
}

// sendRaw writes and flushes a part of an event stream.
func sendRaw(w http.ResponseWriter, text string) {
	w.Header().Set("Content-Type", "text/event-stream")
	_, _ = io.WriteString(w, text)
	_ = http.NewResponseController(w).Flush()
}

func plain(status int, text string) handler {
	return func(w http.ResponseWriter, _ *mcptest.Request) { respond(w, status, "text/plain", text) }
}

func result(result string) handler {
	return func(w http.ResponseWriter, r *mcptest.Request) { sendJSON(w, r.Response(result)) }
}

func errorResponse(id, member string) string {
	return `{"jsonrpc":"2.0","id":` + id + `,"error":` + member + `}`
}

// rpcError answers with an error under the request's id.
func rpcError(status int, member string) handler {
	return func(w http.ResponseWriter, r *mcptest.Request) {
		respond(w, status, "application/json", errorResponse(string(r.ID), member))
	}
}

const methodNotFound = `{"code":-32601,"message":"Method not found"}`

// done is the response that ends a call with the text "done".
func done(r *mcptest.Request) string { return r.Response(mcptest.Text("done")) }

func hang(_ http.ResponseWriter, r *mcptest.Request) { <-r.HTTP.Context().Done() }

// breakOff closes an HTTP/1 connection, or resets an HTTP/2 stream.
func breakOff(http.ResponseWriter, *mcptest.Request) { panic(http.ErrAbortHandler) }

func progress(r *mcptest.Request, members string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":%s,%s}}`, r.Params.Meta["progressToken"], members)
}

// A gate keeps calls waiting at a server until it is opened.
type gate struct {
	arrived chan *mcptest.Request
	left    chan *mcptest.Request // calls that the gateway hung up on
	opened  chan struct{}
	open    func()
}

func newGate() *gate {
	g := &gate{arrived: make(chan *mcptest.Request, 100), left: make(chan *mcptest.Request, 100), opened: make(chan struct{})}
	g.open = sync.OnceFunc(func() { close(g.opened) })
	return g
}

// pass is a server's Call. It answers with the arguments.
func (g *gate) pass(r *mcptest.Request) string {
	g.arrived <- r
	select {
	case <-g.opened:
	case <-r.HTTP.Context().Done():
		g.left <- r
	}
	return mcptest.Text(string(r.Params.Arguments))
}

func listen(t testing.TB, h http.Handler, start func(*httptest.Server)) *httptest.Server {
	server := httptest.NewUnstartedServer(h)
	server.EnableHTTP2, server.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	start(server)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server
}

// overHTTP serves h, and returns the origin.
func overHTTP(t testing.TB, h http.Handler) string { return listen(t, h, (*httptest.Server).Start).URL }

// overTLS serves h over HTTP/2, and returns the origin.
func overTLS(t testing.TB, h http.Handler) string {
	return listen(t, h, (*httptest.Server).StartTLS).URL
}

// trustTestCA lets a gateway reach the servers of overTLS, which share one certificate.
func trustTestCA(t testing.TB) nodetest.Option {
	t.Helper()
	certificate := listen(t, nil, (*httptest.Server).StartTLS).Certificate()
	path := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	return func(c *node.Config) { c.CAFile = path }
}

// A changing server is one address with another server behind it from time to time.
type changing struct{ now atomic.Pointer[http.Handler] }

func (c *changing) become(h http.Handler) { c.now.Store(&h) }

func (c *changing) ServeHTTP(w http.ResponseWriter, r *http.Request) { (*c.now.Load()).ServeHTTP(w, r) }

// withHTTPMethod returns the requests that a server got by GET or DELETE.
func withHTTPMethod(server *mcptest.Server, method string) []*mcptest.Request {
	return slices.DeleteFunc(server.Requests(""), func(r *mcptest.Request) bool { return r.HTTP.Method != method })
}

func numberedTools(n int) []string {
	tools := make([]string, n)
	for i := range tools {
		tools[i] = mcptest.Tool(fmt.Sprintf("tool_number_%03d", i), true)
	}
	return tools
}
