package main

import (
	"net/http/httptest"
	"testing"

	"github.com/toolwicket/toolwicket/bench/internal/load"
	"github.com/toolwicket/toolwicket/bench/internal/upstream"
)

func TestRelaysCallsAndLists(t *testing.T) {
	for _, sse := range []bool{false, true} {
		srv, err := upstream.Start(upstream.Options{Tools: 20, SSE: sse})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(srv.Close)
		handler, err := relayTo(t.Context(), srv.URL())
		if err != nil {
			t.Fatal(err)
		}
		gateway := httptest.NewServer(handler)
		t.Cleanup(gateway.Close)

		for _, w := range []load.Workload{load.Echo(64), load.Blob(100_000), load.List(20, "echo")} {
			if err := load.Once(t.Context(), w, load.Endpoint{URL: gateway.URL}); err != nil {
				t.Errorf("sse=%t: %v", sse, err)
			}
		}
	}
}
