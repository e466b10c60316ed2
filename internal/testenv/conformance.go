package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Conformance returns a command that runs the official conformance suite.
// Without it, or where nothing can be [Isolated], the test is [Missing].
func Conformance(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	const script = "node_modules/@modelcontextprotocol/conformance/dist/index.js"
	suite := Node(t, append([]string{script}, args...)...)
	if _, err := os.Stat(filepath.Join(suite.Dir, script)); err != nil {
		Missing(t, "the conformance suite", "run npm ci in test/node")
	}
	if output, err := Isolated("flock", "--version").CombinedOutput(); err != nil {
		Missing(t, "a network namespace", "install util-linux and iproute2, and allow user namespaces: "+string(output))
	}
	return suite
}

// Isolated returns a command line that runs in a network with only loopback,
// because the suite's servers listen on every interface.
func Isolated(args ...string) *exec.Cmd {
	return exec.Command("unshare", append([]string{"--map-root-user", "--net", "sh", "-c", `ip link set lo up && exec "$@"`, "sh"}, args...)...) //nolint:gosec // A test names them.
}
