package peers_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log"
	"mime"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

// A tap is a proxy that notes what one hop really speaks.
type tap struct {
	url string
	// streams counts the notification streams that were opened.
	streams atomic.Int64

	mu    sync.Mutex
	calls []hop
}

// A hop is how one tool call travelled.
type hop struct {
	header, meta string // the revision that each names
	session      bool
	answer       string // its media type
}

// speaks reports whether the call had the revision, and the shape of its era.
func (h hop) speaks(revision string) bool {
	if revision == mcptest.Modern {
		return h.header == revision && h.meta == revision && !h.session
	}
	return h.header == revision && h.meta == "" && h.session
}

type requestKey struct{}

func startTap(t *testing.T, target string) *tap {
	t.Helper()
	p, to := new(tap), testenv.Must(url.Parse(target))(t)
	to.Path = ""
	proxy := &httputil.ReverseProxy{
		Rewrite:  func(r *httputil.ProxyRequest) { r.SetURL(to) },
		ErrorLog: log.New(io.Discard, "", 0), // Streams break off when a test ends.
		ModifyResponse: func(resp *http.Response) error {
			p.note(resp.Request.Context().Value(requestKey{}).(*mcptest.Request), resp)
			return nil
		},
	}
	p.url = serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		request := &mcptest.Request{HTTP: r}
		_ = json.Unmarshal(body, request) // A GET has no body.
		proxy.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), requestKey{}, request)))
	}))
	return p
}

func (p *tap) note(r *mcptest.Request, resp *http.Response) {
	switch {
	case r.Method == "tools/call":
		h := hop{header: r.HTTP.Header.Get("Mcp-Protocol-Version"), session: r.Session() != ""}
		_ = json.Unmarshal(r.Params.Meta["io.modelcontextprotocol/protocolVersion"], &h.meta) // Legacy calls have none.
		h.answer, _, _ = mime.ParseMediaType(resp.Header.Get("Content-Type"))
		p.mu.Lock()
		defer p.mu.Unlock()
		p.calls = append(p.calls, h)
	case resp.StatusCode == http.StatusOK && (r.HTTP.Method == http.MethodGet || r.Method == "subscriptions/listen"):
		p.streams.Add(1)
	}
}

// take returns the calls since it was last asked.
func (p *tap) take() (calls []hop) {
	p.mu.Lock()
	defer p.mu.Unlock()
	calls, p.calls = p.calls, nil
	return calls
}
