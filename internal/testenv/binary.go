package testenv

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

// Binary returns the path of toolwicket, built from the sources as they are,
// with the race detector if the test has it.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := binary()
	if err != nil {
		t.Fatalf("building toolwicket: %v", err)
	}
	return path
}

// Toolwicket returns a command that runs the [Binary].
func Toolwicket(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(Binary(t), args...) //nolint:gosec // A test names them.
	cmd.Env = environment()
	return cmd
}

// Race reports whether the test, and so the [Binary], has the race detector.
func Race() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// binary always builds to the same place, where go build leaves a current program alone.
var binary = sync.OnceValues(func() (string, error) {
	dir, err := root()
	if err != nil {
		return "", err
	}
	// go test runs a cached test again only if something that it read has changed.
	for _, sources := range []string{"cmd", "internal"} {
		if err := filepath.WalkDir(filepath.Join(dir, sources), func(string, fs.DirEntry, error) error { return nil }); err != nil {
			return "", err
		}
	}
	folder, flags := filepath.Join(dir, tools, "plain"), []string{"build", "-buildvcs=false"}
	if Race() {
		folder, flags = filepath.Join(dir, tools, "race"), append(flags, "-race")
	}
	if err := os.MkdirAll(folder, 0o750); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(folder, "lock")) // Each package's tests are a process of their own.
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close() //nolint:errcheck // Nothing was written.

	path := filepath.Join(folder, "toolwicket")
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	build := exec.Command("go", append(flags, "-o", path, "./cmd/toolwicket")...) //nolint:gosec // Made above.
	build.Dir = dir
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return path, nil
})
