package egress

import (
	"net/http"
	"strings"
)

// net/http resends by itself in two cases where the server may have acted:
// when a request with an idempotency key meets a broken connection, and when an
// HTTP/2 stream is reset with PROTOCOL_ERROR. This file rules out both.

const maxResends = 3

// sendAtMostOnce resends req only where the server provably did not take it.
// It copies req only if that has an idempotency key, or a GetBody over https.
func sendAtMostOnce(sender *http.Transport, req *http.Request) (*http.Response, error) {
	req = hideIdempotencyKey(req)
	if req.GetBody == nil {
		return sender.RoundTrip(req)
	}
	once := req
	if req.URL.Scheme == "https" {
		once = new(*req)
		once.GetBody = nil
	}
	for resends := 0; ; resends++ {
		resp, err := sender.RoundTrip(once)
		if err == nil || resends == maxResends || !unprocessed(err) {
			return resp, err
		}
		once = new(*once)
		if once.Body, err = req.GetBody(); err != nil {
			return nil, err
		}
	}
}

// unprocessed reports whether an HTTP/2 server said that it did not take the
// request (RFC 9113, section 8.7), or an HTTP/1 connection was closed before
// any of it was written. net/http has no type for either; should its words
// change, nothing is resent.
func unprocessed(err error) bool {
	why, ok := strings.CutPrefix(err.Error(), "http2: Transport: cannot retry err ")
	return ok && (strings.Contains(why, "graceful shutdown GOAWAY") || strings.Contains(why, "REFUSED_STREAM")) ||
		why == "http: server closed idle connection"
}

// hideIdempotencyKey respells the header: net/http looks for it only under its
// canonical name, and servers ignore the case.
func hideIdempotencyKey(req *http.Request) *http.Request {
	for _, name := range [...]string{"Idempotency-Key", "X-Idempotency-Key"} {
		if values, ok := req.Header[name]; ok {
			req = req.Clone(req.Context())
			delete(req.Header, name)
			req.Header[strings.ToLower(name)] = values
		}
	}
	return req
}
