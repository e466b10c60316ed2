package oauthtest

import (
	"net/http"
	"net/url"
	"slices"
	"sync"
	"testing"
)

// Visit opens an authorization address as a browser would, and returns the
// callback that it is sent on to, unvisited.
func Visit(t testing.TB, address string) *url.URL {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
	if err != nil {
		t.Fatalf("authorization address: %v", err)
	}
	resp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		t.Fatalf("visiting the authorization address: %v", err)
	}
	defer resp.Body.Close()
	callback, err := resp.Location()
	if err != nil {
		t.Fatalf("the authorization address answered %s, with no callback", resp.Status)
	}
	return callback
}

// Requests returns those of a kind so far, refused ones too, or all for "".
func (s *Server) Requests(kind Kind) []*Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.requests), func(r *Request) bool { return kind != "" && r.Kind != kind })
}

// Count counts [Server.Requests].
func (s *Server) Count(kind Kind) int { return len(s.Requests(kind)) }

// Reuses counts how often a spent code or refresh token came back.
func (s *Server) Reuses() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.reuses
}

// Grants counts the grants that got tokens and have not ended.
func (s *Server) Grants() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(s.grants), func(g *grant) bool { return !g.issued || g.ended }))
}

// Secrets returns every code, token and client secret that it has issued.
func (s *Server) Secrets() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.secrets)
}

// Fail answers requests of a kind so, without acting on them, until restore is called.
func (s *Server) Fail(kind Kind, status int, body string) (restore func()) {
	s.change(func() { s.failures[kind] = reply{status: status, body: []byte(body)} })
	return func() { s.change(func() { delete(s.failures, kind) }) }
}

// Hold acts on requests of a kind, but keeps their answers until release is
// called. A caller that gives up meanwhile has lost its rotated token.
func (s *Server) Hold(kind Kind) (release func()) {
	hold := make(chan struct{})
	s.change(func() { s.holds[kind] = hold })
	return sync.OnceFunc(func() { close(hold) })
}

// Deny says whether the person refuses sign-ins.
func (s *Server) Deny(deny bool) { s.change(func() { s.denying = deny }) }

// ExpireTokens ends every access token early. Refresh tokens stay good.
func (s *Server) ExpireTokens() {
	s.change(func() {
		for _, t := range s.tokens {
			t.spent = t.spent || t.redeemedBy == ""
		}
	})
}

// EndGrants ends every grant, as when a person withdraws their consent.
func (s *Server) EndGrants() {
	s.change(func() {
		for _, g := range s.grants {
			g.ended = true
		}
	})
}

// ForgetClients forgets every client, and ends their grants.
func (s *Server) ForgetClients() {
	s.change(func() { clear(s.clients) })
	s.EndGrants()
}

func (s *Server) change(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}
