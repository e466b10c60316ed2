//go:build linux

package running_test

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/state/store/storetest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

var watched = []string{"--metrics-listen", "127.0.0.1:0", "--log-format", "json"}

func (s site) metricsURL() string { return s.Await(`"Serving metrics","url":"([^"]+)"`) }

// awaitMetrics returns the first scrape that has each of the samples.
func (s site) awaitMetrics(samples ...string) (scraped string) {
	s.T.Helper()
	for _, sample := range samples {
		testenv.Eventually(s.T, sample, func() bool {
			_, scraped = fetch(http.DefaultTransport, s.metricsURL())
			return strings.Contains(scraped, "\ntoolwicket_"+sample+"\n")
		})
	}
	return scraped
}

// A flakyServer can be made to refuse, and then repeats its credential and a terminal's escape.
type flakyServer struct {
	*mcptest.Server

	down *atomic.Bool
}

const credential = "canary-credential-7f3a"

func newFlakyServer(t *testing.T) flakyServer {
	down := new(atomic.Bool)
	return flakyServer{mcptest.NewServer(t, mcptest.Options{
		Token: credential, Tools: []string{mcptest.Tool("echo", true), mcptest.Tool("write", false)},
		Intercept: func(w http.ResponseWriter, _ *mcptest.Request) bool {
			refuses := down.Load()
			if refuses {
				http.Error(w, "\x1b[2J bad token "+credential, http.StatusUnauthorized)
			}
			return refuses
		},
	}), down}
}

func TestMetricsAndLogFollowAConnector(t *testing.T) {
	t.Parallel()
	storetest.EachAsFlags(t, func(t *testing.T, flags ...string) {
		s, server := serve(t, append(flags, watched...)...), newFlakyServer(t)
		token := s.connect(server.Server, "--token-file", s.File(credential))
		s.Must("setting", "set", "approval-hold", "0s")
		client := mcptest.NewClient(t, s.URL+"/mcp", token, mcptest.Modern)
		for i := range 3 {
			client.Call("fake_echo", `{"canary":1}`)
			client.Call(fmt.Sprint("canary_", i), "{}")
		}
		client.Call("fake_write", "{}")

		const fake = `{connector="fake",workspace="default"}`
		scraped := s.awaitMetrics(
			`calls_total{connector="fake",outcome="held",workspace="default"} 1`,
			`calls_total{connector="fake",outcome="ok",workspace="default"} 3`,
			`calls_total{connector="",outcome="not_sent",workspace="default"} 3`,
			`call_duration_seconds_bucket{connector="fake",workspace="default",le="600"} 3`,
			"call_duration_seconds_count"+fake+" 3", "connector_up"+fake+" 1", `approvals_waiting{workspace="default"} 1`,
			`jobs{kind="probe",state="scheduled"} 1`, "audit_spool_bytes 0", "calls_in_flight 0", "database_up 1", "ready 1")
		testenv.Contains(t, scraped, "\ngo_goroutines ", "\nprocess_resident_memory_bytes ")
		testenv.Lacks(t, scraped, "canary", "echo", `"bot"`, token)
		if status, _ := fetch(http.DefaultTransport, s.URL+"/metrics"); status != http.StatusNotFound {
			t.Errorf("the main port answers /metrics with %d", status)
		}

		server.down.Store(true)
		for range 2 {
			s.Fails("credentials_rejected", "connector", "test", "fake")
		}
		s.awaitMetrics("connector_up" + fake + " 0")
		server.down.Store(false)
		server.SetTools(mcptest.Tool("echo", true), mcptest.Tool("write", false), mcptest.Tool("more", true))
		s.Must("connector", "reprobe", "fake")
		s.awaitMetrics("connector_up"+fake+" 1", "connector_unreviewed"+fake+" 1")
		s.Await("A connector works again")
		if failing := s.events("A connector is failing"); len(failing) != 1 || failing[0]["connector"] != "fake" || failing[0]["code"] != "credentials_rejected" {
			t.Errorf("the log has %v", failing)
		}
		testenv.Lacks(t, s.Output(), "canary", token, "\x1b")

		s.Must("connector", "remove", "fake", "--yes")
		testenv.Lacks(t, s.awaitMetrics("ready 1"), `"fake"`)
	})
}

func TestPrometheusReadsTheMetrics(t *testing.T) {
	t.Parallel()
	pair := newKeyPair(t, 24*time.Hour, "127.0.0.1")
	s := serve(t, pair.flags(watched...)...)
	manual := string(testenv.Must(os.ReadFile(testenv.Path(t, "docs", "running.md")))(t))
	rules := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(manual)[1]
	prometheus := testenv.Prometheus(t, fmt.Sprintf(`
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs: [{job_name: toolwicket, static_configs: [{targets: [%q]}]}]
`, s.File(rules), testenv.Must(url.Parse(s.metricsURL()))(t).Host))

	token := s.connect(mcptest.NewServer(t, mcptest.Options{}))
	mcptest.NewClientOver(t, pair.transport(t), s.URL+"/mcp", token, mcptest.Modern).Call("fake_echo", "{}")

	for _, query := range []string{
		`toolwicket_calls_total{connector="fake",outcome="ok"} == 1`,
		`histogram_quantile(0.5, toolwicket_call_duration_seconds_bucket) > 0`,
		`ALERTS{alertname="ToolwicketCertificateExpires",alertstate="firing"} and on() count(ALERTS) == 1`,
	} {
		testenv.Eventually(t, query, func() bool {
			_, answer := fetch(http.DefaultTransport, prometheus+"/api/v1/query?query="+url.QueryEscape(query))
			return strings.Contains(answer, `"value"`)
		})
	}

	scraped := s.awaitMetrics("ready 1")
	lint := exec.Command("promtool", "check", "metrics")
	lint.Stdin = strings.NewReader(scraped)
	if output, err := lint.CombinedOutput(); err != nil {
		t.Errorf("promtool: %v\n%s", err, output)
	}
	for _, match := range regexp.MustCompile(`(?m)^# TYPE toolwicket_(\S+)`).FindAllStringSubmatch(scraped, -1) {
		testenv.Contains(t, manual, "`"+match[1]+"`")
	}
	for _, name := range regexp.MustCompile(`toolwicket_\w+`).FindAllString(rules, -1) {
		testenv.Contains(t, scraped, "# TYPE "+name+" ")
	}
}
