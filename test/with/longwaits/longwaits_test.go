// Package longwaits_test has its line of go test ./... say "[no tests to run]"
// when the tests that sit out a client's real timeout are skipped.
package longwaits_test

import (
	"os"
	"testing"

	"github.com/toolwicket/toolwicket/internal/testenv"
)

func TestLongWaitsAreAskedFor(t *testing.T) {
	if testenv.ShowSkip(t); os.Getenv("TOOLWICKET_TEST_ALL") == "" {
		testenv.Missing(t, "a minute of waiting", "set TOOLWICKET_TEST_ALL=1")
	}
}
