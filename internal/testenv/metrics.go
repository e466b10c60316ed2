package testenv

import (
	"io"
	"net/http"
)

// WithMetrics are the flags by which a [Child] has [Child.Metrics].
var WithMetrics = []string{"--metrics-listen", "127.0.0.1:0"}

// Metrics scrapes the child.
func (c *Child) Metrics() string {
	c.t.Helper()
	resp := Must(http.Get(c.Await(`"Serving metrics" url=(\S+)\n`)))(c.t) //nolint:bodyclose // It is, below.
	defer resp.Body.Close()
	return string(Must(io.ReadAll(resp.Body))(c.t))
}
