// Package testenv finds the outside programs that some tests need.
//
// With Go alone those tests are skipped. With TOOLWICKET_TEST_ALL set, as in
// .ci/run, a missing program fails the test instead.
package testenv

import (
	"os"
	"testing"
)

// Missing skips or fails a test for want of something.
func Missing(t testing.TB, what, howToGet string) {
	t.Helper()
	if os.Getenv("TOOLWICKET_TEST_ALL") != "" {
		t.Fatalf("needs %s: %s", what, howToGet)
	}
	t.Skipf("needs %s: %s", what, howToGet)
}
