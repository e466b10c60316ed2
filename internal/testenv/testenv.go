// Package testenv finds the outside programs that some tests need, and waits for them.
//
// With Go alone those tests are skipped. With TOOLWICKET_TEST_ALL set, as in
// .ci/run, a missing program fails the test instead.
package testenv

import (
	"os"
	"testing"
	"time"
)

// Missing skips or fails a test for want of something.
func Missing(t testing.TB, what, howToGet string) {
	t.Helper()
	if os.Getenv("TOOLWICKET_TEST_ALL") != "" {
		t.Fatalf("needs %s: %s", what, howToGet)
	}
	t.Skipf("needs %s: %s", what, howToGet)
}

// Eventually waits for something that another goroutine or process does. Its
// limit only keeps a broken test from hanging.
func Eventually(t testing.TB, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !happened(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}
