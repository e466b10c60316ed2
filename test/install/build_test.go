//go:build linux && install

// Package install_test installs Toolwicket in each way that the manual offers,
// and uses it as an ordinary user. It builds a release, so it is run on request:
//
//	go test -tags install -v ./test/install
//
// The package and the services need root and systemd-nspawn. They are tried on
// a throwaway copy of this machine, which has no network.
package install_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/toolwicket/toolwicket/internal/testenv"
)

const (
	module  = "github.com/toolwicket/toolwicket"
	version = "0.9.0-rc.1"
	// shelfVariable names a shelf that is kept, so that nothing on it is built again.
	shelfVariable = "TOOLWICKET_TEST_SHELF"
)

// shelf holds what is built once for all tests, where any user can read it.
var shelf = os.Getenv(shelfVariable)

func TestMain(m *testing.M) {
	if shelf == "" {
		var err error
		if shelf, err = os.MkdirTemp("", "toolwicket-install-"); err != nil || os.Chmod(shelf, 0o755) != nil {
			panic(err)
		}
		defer os.RemoveAll(shelf) //nolint:errcheck // It is temporary.
	}
	m.Run()
}

// output runs a command that must succeed.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, stdout, &stderr)
	}
	return strings.TrimSpace(string(stdout))
}

func script(text string, args ...string) *exec.Cmd {
	return exec.Command("bash", append([]string{"-euo", "pipefail", "-c", text, "bash"}, args...)...)
}

// sh runs a script that must succeed, with its arguments as $1 and on.
func sh(t *testing.T, text string, args ...string) string {
	t.Helper()
	return output(t, script(text, args...))
}

var shelving sync.Mutex

// onShelf returns the path of something that a script makes, as $1, if it is not there yet.
func onShelf(t *testing.T, name, text string, args ...string) string {
	t.Helper()
	shelving.Lock()
	defer shelving.Unlock()
	path := filepath.Join(shelf, name)
	if _, err := os.Stat(path); err != nil {
		sh(t, "umask 022\n"+text, append([]string{path}, args...)...)
	}
	return path
}

// repository holds the checkout's files as they are now, in a tagged commit.
func repository(t *testing.T) string {
	t.Helper()
	testenv.Program(t, "git")
	return onShelf(t, "toolwicket.git", `
		export GIT_CONFIG_GLOBAL=/dev/null GIT_DIR=$1
		git init -q --bare -b main
		cd "$2"
		git --work-tree=. add -A
		git --work-tree=. -c user.name=test -c user.email=test@example.com commit -qm Release
		git tag "v$3"`, testenv.Path(t), version)
}

// release returns a file of this platform's release, by the end of its name.
func release(t *testing.T, ending string) string {
	t.Helper()
	name := "dist/toolwicket_" + version + "_" + ending
	if !inMachine {
		testenv.Program(t, "dpkg-deb")
		onShelf(t, "dist", `git clone -q "file://$2" "$1.src" && "$1.src/packaging/release" -o "$1" "$3"`, repository(t), "linux/"+runtime.GOARCH)
	}
	return filepath.Join(shelf, name)
}

func archive(t *testing.T) string { return release(t, "linux_"+runtime.GOARCH+".tar.gz") }

// probe is an npm package of a local server, alone in its folder.
func probe(t *testing.T) string {
	t.Helper()
	return onShelf(t, "probe", `mkdir "$1" && tar -C testdata -czf "$1/probe.tgz" probe`) + "/probe.tgz"
}
