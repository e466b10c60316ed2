// Package binary_test runs the built binary as its users do: it types commands, and sends signals.
package binary_test

import (
	"testing"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/node/nodetest"
	"github.com/toolwicket/toolwicket/internal/state/datadir"
	"github.com/toolwicket/toolwicket/internal/state/store/storetest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

var revisions = []string{mcptest.Legacy, mcptest.Modern}

type gateway struct {
	*testenv.Child

	operator nodetest.Operator
}

// serve starts the binary as a newcomer gets it.
func serve(t *testing.T, flags ...string) gateway {
	t.Helper()
	child := testenv.Serve(t, flags...)
	return gateway{child, nodetest.Operator{T: t, Dir: datadir.Dir(child.Dir)}}
}

// connect gives a new agent, bot, a server's tools under the prefix fake, and returns its token.
func (g gateway) connect(url string, flags ...string) string {
	g.operator.T.Helper()
	g.operator.Must("host", "allow", "127.0.0.1")
	token := g.operator.AddAgent("bot", "--allow", "*")
	g.operator.Connect("fake", url, flags...)
	return token
}

func (g gateway) client(token, revision string) *mcptest.Client {
	g.operator.T.Helper()
	return mcptest.NewClient(g.operator.T, g.URL+"/mcp", token, revision)
}

func (g gateway) path(name string) string { return g.operator.Dir.Path(name) }

// onEachStore runs a test on a gateway with SQLite, and on one with PostgreSQL.
func onEachStore(t *testing.T, test func(*testing.T, gateway)) {
	t.Helper()
	storetest.EachAsFlags(t, func(t *testing.T, flags ...string) { test(t, serve(t, flags...)) })
}
