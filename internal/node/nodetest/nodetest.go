// Package nodetest runs a whole Toolwicket inside a test, and drives it as a
// person would: through the command line, over a real listener.
package nodetest

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/toolwicket/toolwicket/internal/core/secret"
	"github.com/toolwicket/toolwicket/internal/face/cli"
	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/node"
	"github.com/toolwicket/toolwicket/internal/state/audit"
	"github.com/toolwicket/toolwicket/internal/state/datadir"
	"github.com/toolwicket/toolwicket/internal/state/store/storetest"
	"github.com/toolwicket/toolwicket/internal/state/vault"
)

// An Operator runs commands beside the server of a data folder.
type Operator struct {
	T   testing.TB
	Dir datadir.Dir
}

// Run runs a command, and returns all that it printed and whether it succeeded.
func (o Operator) Run(args ...string) (output string, ok bool) {
	var out bytes.Buffer
	code := cli.New(strings.NewReader(""), &out, &out).Run(o.T.Context(), append([]string{"--data", string(o.Dir)}, args...))
	return out.String(), code == 0
}

// Must runs a command that must succeed.
func (o Operator) Must(args ...string) string {
	o.T.Helper()
	output, ok := o.Run(args...)
	if !ok {
		o.T.Fatalf("toolwicket %s: %s", strings.Join(args, " "), output)
	}
	return output
}

// JSON runs a command that must succeed, and decodes what it prints with --json into v.
func (o Operator) JSON(v any, args ...string) {
	o.T.Helper()
	if output := o.Must(append(args, "--json")...); json.Unmarshal([]byte(output), v) != nil {
		o.T.Fatalf("toolwicket %s --json printed: %s", strings.Join(args, " "), output)
	}
}

// Fails runs a command that must fail with a code, and returns what it printed.
func (o Operator) Fails(code string, args ...string) string {
	o.T.Helper()
	output, ok := o.Run(append(args, "--json")...)
	var failure struct{ Code string }
	if ok || json.Unmarshal([]byte(output), &failure) != nil || failure.Code != code {
		o.T.Fatalf("toolwicket %s: got %s, want the failure %s", strings.Join(args, " "), output, code)
	}
	return output
}

// AddAgent adds an agent and returns its token.
func (o Operator) AddAgent(name string, flags ...string) string {
	o.T.Helper()
	var added struct{ Token string }
	o.JSON(&added, append([]string{"agent", "add", name}, flags...)...)
	return added.Token
}

// Connect adds a connector whose provider is its name, unless the flags give another.
func (o Operator) Connect(name, url string, flags ...string) {
	o.T.Helper()
	o.Must(append([]string{"connector", "add", url, "--name", name, "--provider", name, "--yes"}, flags...)...)
}

// File writes a file that lasts for the test, and returns its path.
func (o Operator) File(content string) string {
	o.T.Helper()
	path := filepath.Join(o.T.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		o.T.Fatal(err)
	}
	return path
}

// Audit returns the entries that audit export prints, given the flags.
func (o Operator) Audit(flags ...string) []audit.Entry {
	o.T.Helper()
	var entries []audit.Entry
	for line := range strings.Lines(o.Must(append([]string{"audit", "export"}, flags...)...)) {
		var entry audit.Entry
		if err := json.Unmarshal([]byte(line), &entry); err != nil {
			o.T.Fatalf("audit export printed %q: %v", line, err)
		}
		entries = append(entries, entry)
	}
	return entries
}

// A Gateway is a node that lasts for the test.
type Gateway struct {
	*node.Node
	Operator

	config node.Config
	log    logBuffer
}

// An Option changes how a gateway starts.
type Option func(*node.Config)

// OnPostgres returns an option by which gateways share one new database.
func OnPostgres(t testing.TB) Option {
	t.Helper()
	database, key := secret.New(storetest.PostgresURL(t)), vault.NewKey()
	return func(c *node.Config) { c.Database, c.Key = database, key }
}

// Start starts a gateway that may reach 127.0.0.1.
func Start(t testing.TB, options ...Option) *Gateway {
	t.Helper()
	g := StartBare(t, options...)
	g.Must("host", "allow", "127.0.0.1")
	return g
}

// StartBare starts a gateway as a newcomer gets it.
func StartBare(t testing.TB, options ...Option) *Gateway {
	t.Helper()
	g := new(Gateway)
	g.config = node.Config{Dir: datadir.Dir(t.TempDir()), Listen: "127.0.0.1:0", Drain: 200 * time.Millisecond, Log: slog.New(slog.NewTextHandler(&g.log, nil))}
	for _, option := range options {
		option(&g.config)
	}
	g.Operator = Operator{t, g.config.Dir}
	g.start()
	t.Cleanup(func() {
		if g.Stop(); t.Failed() {
			t.Logf("The gateway's log:\n%s", g.Log())
		}
	})
	return g
}

func (g *Gateway) start() {
	g.T.Helper()
	var err error
	if g.Node, err = node.Start(context.Background(), g.config); err != nil {
		g.T.Fatal(err)
	}
	g.config.Listen = strings.TrimPrefix(g.LocalURL, "http://")
}

// Stop stops the gateway, if it runs.
func (g *Gateway) Stop() {
	g.T.Helper()
	if g.Node != nil {
		if err := g.Close(context.Background()); err != nil {
			g.T.Errorf("stopping the gateway: %v", err)
		}
		g.Node = nil
	}
}

// Restart stops the gateway, and starts it at the same address on the same folder.
func (g *Gateway) Restart() {
	g.T.Helper()
	g.Stop()
	mcptest.CloseIdleConnections()
	g.start()
}

// Client connects an agent's client.
func (g *Gateway) Client(token, revision string) *mcptest.Client {
	g.T.Helper()
	return mcptest.NewClient(g.T, g.LocalURL+"/mcp", token, revision)
}

// Log returns what the gateway has logged.
func (g *Gateway) Log() string {
	g.log.mu.Lock()
	defer g.log.mu.Unlock()
	return g.log.text.String()
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}
