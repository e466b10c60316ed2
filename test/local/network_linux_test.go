package local

import (
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/core/hostlist"
	"github.com/toolwicket/toolwicket/internal/core/program"
	"github.com/toolwicket/toolwicket/internal/core/secret"
	"github.com/toolwicket/toolwicket/internal/core/settings"
	"github.com/toolwicket/toolwicket/internal/outbound/egress"
	"github.com/toolwicket/toolwicket/internal/outbound/sandbox"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

// This runs in the test's own process, where a resolver can give the listener a name.
func TestFetchAndCurlReachAListedName(t *testing.T) {
	testenv.Program(t, "bwrap")
	name, value, _ := strings.Cut(withImage(t), "=")
	t.Setenv(name, value)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "reached") }))
	defer server.Close()
	listener := netip.MustParseAddrPort(server.Listener.Addr().String())
	caFile := filepath.Join(t.TempDir(), "ca.pem")
	testenv.Check(t, os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	guard, err := egress.New(egress.Options{
		Proxy:   func(*url.URL) (*url.URL, error) { return nil, nil },
		Resolve: func(context.Context, string) ([]netip.Addr, error) { return []netip.Addr{listener.Addr()}, nil },
	})
	testenv.Check(t, err)
	allowed, err := hostlist.Parse(listener.String())
	testenv.Check(t, err)

	for _, kind := range []string{sandbox.Bubblewrap, sandbox.Podman} {
		runner, err := sandbox.New(sandbox.Config{Options: sandbox.Options{Kind: kind, NodeImage: testImage}, Data: t.TempDir(), Guard: guard, CAFile: caFile})
		testenv.Check(t, err)
		defer runner.Close()
		for command, args := range map[string][]string{"curl": {"-sS"}, "node": {"-e", "fetch(process.argv[1]).then(r => r.text()).then(console.log)"}} {
			for host, want := range map[string]string{"example.com": "reached", "other.example.com": ""} {
				p := &program.Program{
					Command: command, Args: append(args, fmt.Sprintf("https://%s:%d", host, listener.Port())),
					Hosts: []string{fmt.Sprint("example.com:", listener.Port())},
				}
				record := new(sandbox.Record)
				process, err := runner.Start(t.Context(), sandbox.Spec{
					Program: p, Home: runner.Home("a"), Limits: settings.Defaults(), Record: record,
					Allowlist: func() *hostlist.List { return hostlist.New(allowed) },
				})
				testenv.Check(t, err)
				output, _ := io.ReadAll(process.Stdout)
				process.Stop()
				refused := record.Refusals(p.Hosts)
				if strings.TrimSpace(string(output)) != want || (want == "") != (len(refused) == 1 && refused[0].Host == host) {
					t.Errorf("%s in %s to %s: got %q, refused %v\n%s", command, kind, host, output, refused, record.Output(secret.NewMasker()))
				}
			}
		}
	}
}
