package followups_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolwicket/toolwicket/internal/core/verdict"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

var buckets = []float64{0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10}

// A shop is a service under steady load, which times its own requests.
type shop struct {
	address string
	delay   atomic.Int64

	mu    sync.Mutex
	times []float64
}

func startShop(t *testing.T) *shop {
	s, mux := new(shop), http.NewServeMux()
	mux.HandleFunc("/buy", func(http.ResponseWriter, *http.Request) {
		began := time.Now()
		time.Sleep(time.Duration(s.delay.Load()))
		s.mu.Lock()
		defer s.mu.Unlock()
		s.times = append(s.times, time.Since(began).Seconds())
	})
	mux.HandleFunc("/metrics", s.report)
	server := httptest.NewServer(mux)
	var load sync.WaitGroup
	t.Cleanup(func() { load.Wait(); server.Close() })
	load.Go(func() {
		for ; t.Context().Err() == nil; time.Sleep(50 * time.Millisecond) {
			load.Go(func() { _, _ = fetch(t.Context(), server.URL+"/buy") })
		}
	})
	s.address = strings.TrimPrefix(server.URL, "http://")
	return s
}

func (s *shop) report(w http.ResponseWriter, _ *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	const line = "http_request_duration_seconds_bucket{le=\"%v\"} %d\n"
	for _, bound := range buckets {
		within := 0
		for _, took := range s.times {
			if took <= bound {
				within++
			}
		}
		_, _ = fmt.Fprintf(w, line, bound, within)
	}
	_, _ = fmt.Fprintf(w, line, "+Inf", len(s.times))
}

func fetch(ctx context.Context, address string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return "", err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}

type query struct {
	Query string `json:"query"`
	Time  string `json:"time,omitempty"`
}

// serveQueries puts an MCP server, on the official SDK, in front of Prometheus.
func serveQueries(t *testing.T, prometheusURL string) string {
	server := mcp.NewServer(&mcp.Implementation{Name: "prometheus", Version: "1"}, nil)
	tool := &mcp.Tool{Name: "query", Description: "Runs an instant PromQL query.", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}
	mcp.AddTool(server, tool, func(ctx context.Context, _ *mcp.CallToolRequest, q query) (*mcp.CallToolResult, any, error) {
		answer, err := fetch(ctx, prometheusURL+"/api/v1/query?"+url.Values{"query": {q.Query}, "time": {q.Time}}.Encode())
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: answer}}}, nil, err
	})
	listener := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(func() { listener.CloseClientConnections(); listener.Close() })
	return listener.URL
}

func TestARealLatencyBudgetHoldsUntilTheServiceSlows(t *testing.T) {
	t.Parallel()
	service := startShop(t)
	prometheusURL := testenv.Prometheus(t, fmt.Sprintf(`
global: {scrape_interval: 250ms}
scrape_configs: [{job_name: shop, static_configs: [{targets: [%q]}]}]`, service.address))
	address := serveQueries(t, prometheusURL)
	g := serve(t)
	g.Connect("metrics", address, "--category", "observability")
	kind, _ := verdict.Find(latency)
	g.Must(append([]string{"followup", "bind", "metrics"}, documented(t, kind).bind...)...)
	testenv.Eventually(t, "some scrapes", func() bool {
		answer, _ := fetch(t.Context(), prometheusURL+"/api/v1/query?query="+url.QueryEscape("sum_over_time(up[1m]) > 6"))
		return strings.Contains(answer, `"value"`)
	})

	start := []string{"start", "metrics", latency, "--set", "job=shop", "--set", "budget=200", "--window", "6s", "--every", "3s", "--wait"}
	t.Log(g.gate("passed", "stayed under the budget of 200 in 2 samples", start...).Why)
	service.delay.Store(int64(400 * time.Millisecond))
	t.Log(g.gate("failed", "not under the budget of 200", start...).Why)
}
