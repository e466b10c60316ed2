// Package prometheus_test has its line of go test ./... say "[no tests to run]"
// when the test that needs Prometheus is skipped.
package prometheus_test

import (
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/testenv"
)

func TestPrometheusStaysOnLoopback(t *testing.T) {
	testenv.ShowSkip(t)
	if url := testenv.Prometheus(t, ""); !strings.HasPrefix(url, "http://127.0.0.1:") {
		t.Fatalf("it listens at %s", url)
	}
}
