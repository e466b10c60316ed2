package endpoint

import (
	"net/http"
	"testing"
)

func TestReadingAcceptAllocatesNothing(t *testing.T) {
	r := &http.Request{Header: http.Header{"Accept": {"application/json, text/event-stream"}}}
	var out responder
	if n := testing.AllocsPerRun(100, func() { out = newResponder(nil, r) }); n != 0 || !out.acceptsJSON || !out.acceptsEvents {
		t.Errorf("%v allocations, and %+v", n, out)
	}
}
