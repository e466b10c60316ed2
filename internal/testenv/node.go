package testenv

import (
	"os"
	"os/exec"
	"testing"
)

// Node returns a command that runs Node.js in test/node, where it finds that
// folder's scripts and packages. Without them, the test is [Missing].
func Node(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	program := findNode(t)
	dir := Path(t, "test", "node")
	if _, err := os.Stat(Path(t, "test", "node", "node_modules", ".package-lock.json")); err != nil {
		Missing(t, "the packages of test/node", "run npm ci there")
	}
	// go test runs a cached test again only if something that it read has changed.
	if _, err := os.ReadDir(dir); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(program, args...) //nolint:gosec // A test names them.
	cmd.Dir, cmd.Env = dir, environment()
	return cmd
}

// findNode returns a Node.js that runs TypeScript: the person's, or the one that .ci/run installed.
func findNode(t testing.TB) string {
	t.Helper()
	for _, name := range []string{"node", Path(t, tools, "node", "bin", "node")} {
		program, err := exec.LookPath(name)
		if err == nil && exec.Command(program, "-e", "process.exit(process.features.typescript ? 0 : 1)").Run() == nil { //nolint:gosec // One of the two above.
			return program
		}
	}
	Missing(t, "Node.js 22.18 or later", "put it on the PATH, or run .ci/run once")
	return ""
}
