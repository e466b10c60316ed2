//go:build linux

package running_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

func TestServesTLS(t *testing.T) {
	t.Parallel()
	pair, server := newKeyPair(t, year, "127.0.0.1"), newSlowServer(t)
	s := serve(t, pair.flags()...)
	token, transport := s.connect(server.Server), pair.transport(t)

	testenv.Contains(t, s.Must("agent", "config", "bot", "--client", "json"), `"url": "https://127.0.0.1:`)
	large := fmt.Sprintf(`{"text":"%s"}`, strings.Repeat("x", 2<<20)) // More than HTTP/2's window.
	for _, revision := range []string{mcptest.Legacy, mcptest.Modern} {
		if r := mcptest.NewClientOver(t, transport, s.URL+"/mcp", token, revision).Call("fake_echo", large); r.Text() != large {
			t.Errorf("%s: %.200s", revision, r.Body)
		}
	}
	server.begin(t, mcptest.NewClientOver(t, transport, s.URL+"/mcp", token, mcptest.Modern))()

	plain := strings.Replace(s.URL, "https:", "http:", 1)
	if status, _ := fetch(new(http.Transport), plain+"/healthz"); status == http.StatusOK {
		t.Error("it answers plain http too")
	}
	if status, _ := newBrowser(t, transport, plain).post(s.URL+"/login", nil); status != http.StatusForbidden {
		t.Errorf("a page of the http origin got %d", status)
	}
	b := newBrowser(t, transport, s.URL)
	b.setUp(s)
	testenv.Contains(t, b.page("/w/default/connectors"), "fake")
	testenv.Lacks(t, s.Output(), "level=WARN")
}

func TestCommandsBesideItNeedNoGoodCertificate(t *testing.T) {
	t.Parallel()
	s := serve(t, newKeyPair(t, -time.Hour, "*.example.com", "tools.example.com").flags()...)
	if !strings.HasPrefix(s.URL, "https://tools.example.com:") {
		t.Errorf("it gives out %s", s.URL)
	}
	token := s.connect(mcptest.NewServer(t, mcptest.Options{}))

	bridge := testenv.Toolwicket(t, "stdio", "--data", s.Child.Dir)
	bridge.Env = append(bridge.Env, "TOOLWICKET_AGENT_TOKEN="+token)
	bridge.Stdin = strings.NewReader((&mcptest.Client{Revision: mcptest.Modern}).CallMessage("fake_echo", `{"through":"stdio"}`))
	testenv.Contains(t, string(testenv.Must(bridge.Output())(t)), `{\"through\":\"stdio\"}`)
}

func TestRenewedFilesArePickedUp(t *testing.T) {
	t.Parallel()
	pair := newKeyPair(t, year, "127.0.0.1")
	s := serve(t, pair.flags()...)
	served := func() string {
		conn := testenv.Must(tls.Dial("tcp", strings.TrimPrefix(s.URL, "https://"), &tls.Config{RootCAs: pair.roots}))(t)
		defer conn.Close() //nolint:errcheck // Nothing was written.
		return conn.ConnectionState().PeerCertificates[0].SerialNumber.String()
	}
	first := served()

	// Half a renewal.
	testenv.Check(t, os.Rename(newKeyPair(t, year, "127.0.0.1").cert, pair.cert))
	testenv.Eventually(t, "a warning", func() bool {
		if served() != first {
			t.Fatal("the certificate changed without its key")
		}
		return strings.Contains(s.Output(), "The TLS files cannot be used")
	})

	renewed := pair.renew(t, year, "127.0.0.1")
	testenv.Eventually(t, "the new certificate", func() bool { return served() == renewed.SerialNumber.String() })
	s.Await("Serving a renewed TLS certificate")
}

func TestOneFileAsWindowsSavesIt(t *testing.T) {
	t.Parallel()
	pair := newKeyPair(t, year, "127.0.0.1")
	both := string(testenv.Must(os.ReadFile(pair.cert))(t)) + string(testenv.Must(os.ReadFile(pair.key))(t))
	both = testenv.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(both, "\n", "\r\n")))(t)
	testenv.Check(t, os.WriteFile(pair.cert, []byte(both), 0o600))
	s := serve(t, "--tls-cert", pair.cert, "--tls-key", pair.cert)
	if status, body := fetch(pair.transport(t), s.URL+"/healthz"); status != http.StatusOK {
		t.Error(status, body)
	}
}

func TestBadFlagsAreExplained(t *testing.T) {
	t.Parallel()
	pair, other := newKeyPair(t, year, "127.0.0.1"), newKeyPair(t, year, "*.example.com")
	key := string(testenv.Must(os.ReadFile(pair.key))(t))
	for want, flags := range map[string][]string{
		"Give both --tls-cert and --tls-key": {"--tls-cert", pair.cert},
		"does not match":                     {"--tls-cert", pair.cert, "--tls-key", other.key},
		"may have been switched":             {"--tls-cert", pair.key, "--tls-key", pair.cert},
		"no such file":                       {"--tls-cert", pair.cert, "--tls-key", pair.key + ".gone"},
		"was given PEM text":                 {"--tls-cert", pair.cert, "--tls-key=" + key},
		"has no https address":               pair.flags("--public-url", "http://tools.example.com"),
		"as in --public-url https://":        other.flags(),
		"Give addresses or networks":         {"--trusted-proxies", "proxy.example.com"},
		"Give text or json":                  {"--log-format", "xml"},
		"Give debug, info, warn or error":    {"--log-level", "loud"},
	} {
		child := testenv.NewChild(t, flags...)
		if child.Launch(); child.Wait() != 1 {
			t.Errorf("%s: exit code %d", want, child.Wait())
		}
		testenv.Contains(t, child.Output(), "(invalid)", want)
		testenv.Lacks(t, child.Output(), strings.Split(key, "\n")[1])
	}
}

func TestStoppingSaysSoFirst(t *testing.T) {
	t.Parallel()
	s := serve(t, "--stop-delay", "1h")
	token := s.connect(mcptest.NewServer(t, mcptest.Options{}))

	s.Signal(syscall.SIGTERM)

	testenv.Eventually(t, "/healthz to say so", func() bool {
		status, body := fetch(http.DefaultTransport, s.URL+"/healthz")
		return status == http.StatusServiceUnavailable && strings.Contains(body, "stopping")
	})
	if r := mcptest.NewClient(t, s.URL+"/mcp", token, mcptest.Modern).Call("fake_echo", "{}"); r.Text() != "{}" {
		t.Errorf("a call meanwhile got %s", r.Body)
	}
}

func TestStoppingDrainsHTTP2(t *testing.T) {
	t.Parallel()
	pair, server := newKeyPair(t, year, "127.0.0.1"), newSlowServer(t)
	s := serve(t, pair.flags("--drain", "1h", "--stop-delay", "10ms")...)
	transport := pair.transport(t)
	client := mcptest.NewClientOver(t, transport, s.URL+"/mcp", s.connect(server.Server), mcptest.Legacy)
	stream, err := client.Open(t.Context(), http.MethodGet, "") // It shares the call's connection, and must not hold up the end.
	testenv.Check(t, err)
	defer stream.Body.Close()
	finish := server.begin(t, client)

	s.Signal(syscall.SIGTERM)
	testenv.Eventually(t, "it to take no more requests", func() bool { status, _ := fetch(transport, s.URL+"/healthz"); return status == 0 })
	finish()

	if exit := s.Wait(); exit != 0 {
		t.Errorf("exit code %d", exit)
	}
	s.Await(`(?s)msg=Started .*msg=Stopping .*msg=Stopped\n`)
}
