package mcptest

import "net/http"

// A Bearer is a transport that adds its token to requests, for an SDK's client.
type Bearer string

// RoundTrip sends a request with the token.
func (token Bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(r)
}
