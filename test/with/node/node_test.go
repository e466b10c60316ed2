// Package node_test has its line of go test ./... say "[no tests to run]"
// when the tests that need Node.js are skipped.
package node_test

import (
	"testing"

	"github.com/toolwicket/toolwicket/internal/testenv"
)

func TestNodeLoadsThePeers(t *testing.T) {
	testenv.ShowSkip(t)
	if output, err := testenv.Node(t, "-e", `import("@modelcontextprotocol/client")`).CombinedOutput(); err != nil {
		t.Fatalf("%v; run npm ci in test/node\n%s", err, output)
	}
}
