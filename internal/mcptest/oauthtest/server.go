// Package oauthtest has a fake authorization server, which can protect a fake
// MCP server. It shares no code with Toolwicket's own.
//
// It is strict: it checks PKCE, redirect addresses, resources and how each client
// proves itself, and it ends a grant whose code or refresh token is used twice.
package oauthtest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// A Kind is a kind of request. Those to the token endpoint go by their grant.
type Kind string

// The kinds of request.
const (
	Metadata          Kind = "metadata"
	Register          Kind = "register"
	Authorize         Kind = "authorize"
	Exchange          Kind = "authorization_code"
	Refresh           Kind = "refresh_token"
	ClientCredentials Kind = "client_credentials"
	Revoke            Kind = "revoke"
	Unknown           Kind = "unknown"
)

// Options say how a [Server] behaves. The zero value registers public clients,
// approves every sign-in at once, and rotates refresh tokens.
type Options struct {
	// Path ends the issuer, as in "/tenant".
	Path string
	// MetadataPath is the one place of its metadata; by default, RFC 8414's.
	MetadataPath string
	// EditMetadata changes that document. The issuer that it leaves there is
	// the one that callbacks name.
	EditMetadata func(doc map[string]any)

	// AuthMethod is how all clients must prove themselves. By default that is
	// none, or client_secret_basic if there are Clients.
	AuthMethod string
	// Clients maps IDs that are registered already to their secrets.
	Clients map[string]string
	// MetadataDocuments accepts any https address as a client ID, unfetched.
	MetadataDocuments bool

	// Lifetime is that of an access token: an hour by default, unstated if negative.
	Lifetime time.Duration

	NoRegistration bool
	NoRevocation   bool
	NoRefresh      bool // issue no refresh tokens
	NoRotation     bool // answer a refresh without a new refresh token

	// Intercept sees each request first, and says if it has answered it.
	Intercept func(http.ResponseWriter, *Request) bool
}

// A Request is one that a [Server] got.
type Request struct {
	Kind Kind
	HTTP *http.Request
	Body []byte
	// Form holds a GET's query or a POST's form.
	Form url.Values
}

// A Server is a fake authorization server on loopback, which lasts for the test.
type Server struct {
	// URL is its issuer.
	URL string

	options  Options
	metadata map[string]any
	stopped  chan struct{}

	mu       sync.Mutex
	requests []*Request
	failures map[Kind]reply
	holds    map[Kind]chan struct{}
	denying  bool
	clients  map[string]client
	grants   []*grant
	tokens   map[string]*token
	reuses   int
	secrets  []string
}

// NewServer starts a server.
func NewServer(t testing.TB, o Options) *Server {
	t.Helper()
	if len(o.Clients) > 0 {
		o.AuthMethod = cmp.Or(o.AuthMethod, authBasic)
	}
	o.AuthMethod = cmp.Or(o.AuthMethod, authNone)
	o.MetadataPath = cmp.Or(o.MetadataPath, "/.well-known/oauth-authorization-server"+o.Path)
	o.Lifetime = cmp.Or(o.Lifetime, time.Hour)
	s := &Server{
		options: o, stopped: make(chan struct{}),
		failures: map[Kind]reply{}, holds: map[Kind]chan struct{}{}, clients: map[string]client{}, tokens: map[string]*token{},
	}
	for id, secret := range o.Clients {
		s.clients[id] = client{secret: secret}
	}
	listener := httptest.NewUnstartedServer(s)
	s.URL = "http://" + listener.Listener.Addr().String() + o.Path
	s.metadata = s.describe()
	listener.Start()
	t.Cleanup(func() {
		close(s.stopped)
		listener.Close()
	})
	return s
}

func (s *Server) describe() map[string]any {
	doc := map[string]any{
		"issuer":                                         s.URL,
		"authorization_endpoint":                         s.URL + "/authorize",
		"token_endpoint":                                 s.URL + "/token",
		"response_types_supported":                       []string{"code"},
		"grant_types_supported":                          []Kind{Exchange, Refresh, ClientCredentials},
		"code_challenge_methods_supported":               []string{"S256"},
		"token_endpoint_auth_methods_supported":          []string{s.options.AuthMethod},
		"client_id_metadata_document_supported":          s.options.MetadataDocuments,
		"authorization_response_iss_parameter_supported": true,
	}
	if !s.options.NoRegistration {
		doc["registration_endpoint"] = s.URL + "/register"
	}
	if !s.options.NoRevocation {
		doc["revocation_endpoint"] = s.URL + "/revoke"
	}
	if s.options.EditMetadata != nil {
		s.options.EditMetadata(doc)
	}
	return doc
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	req := &Request{HTTP: r, Form: r.URL.Query()}
	req.Body, _ = io.ReadAll(r.Body)
	if r.Header.Get("Content-Type") == "application/x-www-form-urlencoded" {
		req.Form, _ = url.ParseQuery(string(req.Body))
	}
	req.Kind = s.kindOf(req)

	s.mu.Lock()
	s.requests = append(s.requests, req)
	hold := s.holds[req.Kind]
	s.mu.Unlock()
	if s.options.Intercept != nil && s.options.Intercept(w, req) {
		return
	}
	answer := s.answer(req)
	if hold != nil {
		select {
		case <-hold:
		case <-s.stopped:
		}
	}
	answer.write(w)
}

func (s *Server) kindOf(req *Request) Kind {
	grant := Kind(req.Form.Get("grant_type"))
	path := req.HTTP.URL.Path
	switch route := req.HTTP.Method + " " + strings.TrimPrefix(path, s.options.Path); {
	case path == s.options.MetadataPath:
		return Metadata
	case route == "GET /authorize":
		return Authorize
	case route == "POST /register" && !s.options.NoRegistration:
		return Register
	case route == "POST /revoke" && !s.options.NoRevocation:
		return Revoke
	case route == "POST /token" && slices.Contains([]Kind{Exchange, Refresh, ClientCredentials}, grant):
		return grant
	}
	return Unknown
}

func (s *Server) answer(req *Request) reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	if failure, ok := s.failures[req.Kind]; ok {
		return failure
	}
	switch req.Kind {
	case Unknown:
		return reply{status: http.StatusNotFound, body: []byte("not found")}
	case Metadata:
		return jsonReply(http.StatusOK, s.metadata)
	case Register:
		return s.register(req)
	case Authorize:
		return s.authorize(req.Form)
	}
	id, ok := s.authenticate(req)
	switch {
	case !ok:
		return refuse(http.StatusUnauthorized, "invalid_client")
	case req.Kind == Revoke:
		return s.revoke(id, req.Form)
	case req.Kind == ClientCredentials:
		return s.grantToClient(id, req.Form)
	}
	return s.redeem(id, req.Kind, req.Form)
}

type reply struct {
	status   int
	body     []byte
	location string
}

func jsonReply(status int, v any) reply {
	body, _ := json.Marshal(v)
	return reply{status: status, body: body}
}

func refuse(status int, code string) reply {
	return jsonReply(status, map[string]string{"error": code})
}

func (r reply) write(w http.ResponseWriter) {
	if bytes.HasPrefix(r.body, []byte("{")) {
		w.Header().Set("Content-Type", "application/json")
	}
	if r.location != "" {
		w.Header().Set("Location", r.location)
	}
	w.WriteHeader(r.status)
	_, _ = w.Write(r.body)
}
