//go:build unix

package cluster

import (
	"os"
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/state/datadir"
	"github.com/toolwicket/toolwicket/internal/state/store/storetest"
	"github.com/toolwicket/toolwicket/internal/state/vault"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

// Every site starts its nodes at once on an empty database. Here they also lack a key.
func TestNodesServeOnlyWithTheOneKey(t *testing.T) {
	t.Parallel()
	database := storetest.PostgresURL(t)
	nodes := []*node{newNode(t, database, ""), newNode(t, database, ""), newNode(t, database, "")}
	refuses := func(n *node) {
		t.Helper()
		testenv.Equal(t, "the exit code", n.Wait(), 1)
		testenv.Contains(t, n.Output(), "encrypted with a key that this node does not have", "Every node needs the same one in TOOLWICKET_KEY")
		if _, err := os.Stat(n.Operator.Dir.Path(datadir.Key)); err == nil {
			t.Error("a node that was refused has left a key file")
		}
	}
	for _, n := range nodes {
		n.Launch()
	}
	var first, refused *node
	for _, n := range nodes {
		switch {
		case n.Await(serving+"|Error") != serving:
			refuses(n)
			refused = n
		case first != nil:
			t.Fatal("two nodes serve, each with a key of its own")
		default:
			first = n
		}
	}
	if first == nil {
		t.Fatal("no node serves")
	}
	keyFile := first.Operator.Dir.Path(datadir.Key)
	key := strings.TrimSpace(string(testenv.Must(os.ReadFile(keyFile))(t)))
	testenv.Contains(t, first.Output(), "give it to every other node as TOOLWICKET_KEY", keyFile)
	testenv.Lacks(t, first.Output(), key)
	first.AddAgent("early")

	refused.Env = append(refused.Env, "TOOLWICKET_KEY="+vault.NewKey().Reveal())
	refused.Launch()
	refuses(refused)

	refused.Env = append(refused.Env, "TOOLWICKET_KEY="+key)
	start(refused)
	refused.Must("agent", "show", "early")
}
