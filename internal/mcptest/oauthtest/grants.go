package oauthtest

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Everything here runs under the server's lock.

const (
	authNone  = "none"
	authBasic = "client_secret_basic"
	authPost  = "client_secret_post"
)

type client struct {
	secret string
	// Only a client that registered itself is held to these.
	redirects []string
	noRefresh bool
}

type grant struct {
	client, resource, scope string
	redirect, challenge     string
	issued, ended           bool
}

// A token is a code, a refresh token or an access token.
type token struct {
	grant *grant
	// redeemedBy is empty for an access token.
	redeemedBy Kind
	spent      bool
	expiry     time.Time // zero for never
}

func (s *Server) newSecret(prefix string) string {
	secret := prefix + rand.Text()
	s.secrets = append(s.secrets, secret)
	return secret
}

func (s *Server) newToken(prefix string, t token) string {
	text := s.newSecret(prefix)
	s.tokens[text] = &t
	return text
}

func (s *Server) register(req *Request) reply {
	var asked struct {
		Redirects  []string `json:"redirect_uris"`
		GrantTypes []Kind   `json:"grant_types"`
	}
	if json.Unmarshal(req.Body, &asked) != nil || len(asked.Redirects) == 0 {
		return refuse(http.StatusBadRequest, "invalid_client_metadata")
	}
	id, c := "client-"+rand.Text(), client{redirects: asked.Redirects, noRefresh: !slices.Contains(asked.GrantTypes, Refresh)}
	doc := map[string]any{"client_id": id, "redirect_uris": c.redirects, "token_endpoint_auth_method": s.options.AuthMethod}
	if s.options.AuthMethod != authNone {
		c.secret = s.newSecret("secret-")
		doc["client_secret"] = c.secret
	}
	s.clients[id] = c
	return jsonReply(http.StatusCreated, doc)
}

func (s *Server) client(id string) (client, bool) {
	c, ok := s.clients[id]
	return c, ok || s.options.MetadataDocuments && strings.HasPrefix(id, "https://")
}

func (s *Server) authenticate(req *Request) (id string, ok bool) {
	id, secret, method := req.Form.Get("client_id"), req.Form.Get("client_secret"), authNone
	if secret != "" {
		method = authPost
	}
	if user, password, ok := req.HTTP.BasicAuth(); ok {
		if secret != "" {
			return "", false // Two methods at once.
		}
		id, _ = url.QueryUnescape(user)
		secret, _ = url.QueryUnescape(password)
		method = authBasic
	}
	c, known := s.client(id)
	return id, known && secret == c.secret && (method == s.options.AuthMethod || method == authNone)
}

func (s *Server) authorize(form url.Values) reply {
	g := &grant{
		client: form.Get("client_id"), resource: form.Get("resource"), scope: form.Get("scope"),
		redirect: form.Get("redirect_uri"), challenge: form.Get("code_challenge"),
	}
	c, known := s.client(g.client)
	back, err := url.Parse(g.redirect)
	if !known || err != nil || c.redirects != nil && !slices.Contains(c.redirects, g.redirect) {
		return refuse(http.StatusBadRequest, "invalid_client")
	}
	query := back.Query()
	query.Set("state", form.Get("state"))
	if issuer, ok := s.metadata["issuer"].(string); ok {
		query.Set("iss", issuer)
	}
	switch {
	case form.Get("response_type") != "code" || form.Get("code_challenge_method") != "S256" || g.challenge == "":
		query.Set("error", "invalid_request")
	case s.denying:
		query.Set("error", "access_denied")
	default:
		s.grants = append(s.grants, g)
		query.Set("code", s.newToken("code-", token{grant: g, redeemedBy: Exchange}))
	}
	back.RawQuery = query.Encode()
	return reply{status: http.StatusFound, location: back.String()}
}

// redeem takes a code or a refresh token.
func (s *Server) redeem(clientID string, kind Kind, form url.Values) reply {
	invalid := refuse(http.StatusBadRequest, "invalid_grant")
	t := s.tokens[form.Get("code")+form.Get("refresh_token")]
	if t == nil || t.redeemedBy != kind || t.grant.client != clientID {
		return invalid
	}
	g := t.grant
	if t.spent {
		s.reuses++
		g.ended = true
	}
	digest := sha256.Sum256([]byte(form.Get("code_verifier")))
	proven := form.Get("redirect_uri") == g.redirect && base64.RawURLEncoding.EncodeToString(digest[:]) == g.challenge
	switch {
	case g.ended, kind == Exchange && !proven:
		return invalid
	case form.Get("resource") != g.resource:
		return refuse(http.StatusBadRequest, "invalid_target")
	}
	t.spent = kind == Exchange || !s.options.NoRotation
	return s.issue(g, t.spent && !s.options.NoRefresh && !s.clients[clientID].noRefresh)
}

func (s *Server) grantToClient(clientID string, form url.Values) reply {
	if s.clients[clientID].secret == "" {
		return refuse(http.StatusBadRequest, "unauthorized_client")
	}
	g := &grant{client: clientID, resource: form.Get("resource"), scope: form.Get("scope")}
	s.grants = append(s.grants, g)
	return s.issue(g, false)
}

func (s *Server) issue(g *grant, withRefresh bool) reply {
	g.issued = true
	access, doc := token{grant: g}, map[string]any{"token_type": "Bearer"}
	if lifetime := s.options.Lifetime; lifetime > 0 {
		access.expiry = time.Now().Add(lifetime)
		doc["expires_in"] = max(1, int(lifetime/time.Second))
	}
	doc["access_token"] = s.newToken("access-", access)
	if withRefresh {
		doc["refresh_token"] = s.newToken("refresh-", token{grant: g, redeemedBy: Refresh})
	}
	if g.scope != "" {
		doc["scope"] = g.scope
	}
	return jsonReply(http.StatusOK, doc)
}

func (s *Server) revoke(clientID string, form url.Values) reply {
	if t := s.tokens[form.Get("token")]; t != nil && t.grant.client == clientID {
		t.grant.ended = true
	}
	return reply{status: http.StatusOK}
}
