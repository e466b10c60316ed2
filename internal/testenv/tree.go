package testenv

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
)

// tools is the folder, ignored by git, for what tests and .ci/run build or install.
const tools = ".tools"

var root = sync.OnceValues(func() (string, error) {
	dir, err := os.Getwd()
	for ; err == nil; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
		if dir == filepath.Dir(dir) {
			err = errors.New("the test runs outside the repository")
		}
	}
	return "", err
})

// Path returns the absolute form of a path in the repository.
func Path(t testing.TB, elements ...string) string {
	t.Helper()
	dir, err := root()
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(dir, filepath.Join(elements...))
}

// ShowSkip puts "[no tests to run]" on the package's line of go test ./... if
// its only test is skipped. Without -v, go test drops all else that a passing
// package prints.
func ShowSkip(t testing.TB) {
	t.Cleanup(func() {
		if t.Skipped() {
			fmt.Println("testing: warning: no tests to run")
		}
	})
}
