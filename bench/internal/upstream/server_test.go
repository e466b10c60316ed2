package upstream

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestSessions(t *testing.T) {
	srv, err := Start(Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(srv.Close)

	var session string
	for _, step := range []struct {
		verb, method string
		status       int
		body         string
	}{
		{http.MethodPost, "server/discover", 200, "-32601"},
		{http.MethodPost, "ping", 400, "missing Mcp-Session-Id"},
		{http.MethodPost, "initialize", 200, versions[0]},
		{http.MethodPost, "ping", 200, `"result":{}`},
		{http.MethodGet, "", 405, ""},
		{http.MethodDelete, "", 200, ""},
		{http.MethodPost, "ping", 404, ""},
	} {
		message := fmt.Sprintf(`{"jsonrpc":"2.0","id":2,"method":%q}`, step.method)
		req, err := http.NewRequestWithContext(t.Context(), step.verb, srv.URL(), strings.NewReader(message))
		if err != nil {
			t.Fatal(err)
		}
		req.Header.Set("Mcp-Session-Id", session)
		res, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(res.Body)
		_ = res.Body.Close()
		if err != nil || res.StatusCode != step.status || !strings.Contains(string(body), step.body) {
			t.Errorf("%s %s: got %s %s, %v; want %d %s", step.verb, step.method, res.Status, body, err, step.status, step.body)
		}
		if step.method == "initialize" {
			session = res.Header.Get("Mcp-Session-Id")
		}
	}
}
