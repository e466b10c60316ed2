package oauthtest

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/toolwicket/toolwicket/internal/mcptest"
)

const resourceMetadataPath = "/.well-known/oauth-protected-resource"

// Protection says how an MCP server demands tokens. The zero value demands one
// for every request, and names its metadata in the challenge.
type Protection struct {
	// Scopes are published, and every request needs them.
	Scopes []string
	// ToolScopes lists what a call of a tool needs besides, which calls for a step-up.
	ToolScopes map[string][]string
	// OnlyCalls lets every request but a tool call through without a token.
	OnlyCalls bool
	// NoChallenge leaves WWW-Authenticate out of a 401.
	NoChallenge bool
	// MetadataPath is the one place of its metadata; by default, RFC 9728's for /mcp.
	MetadataPath string
	// EditMetadata changes that document. A token that is bound to a resource
	// must be bound to the one that it leaves there.
	EditMetadata func(doc map[string]any)
}

// Protect returns an Intercept for [mcptest.Options], which publishes resource
// metadata and lets through only this server's live access tokens.
func (s *Server) Protect(p Protection) func(http.ResponseWriter, *mcptest.Request) bool {
	p.MetadataPath = cmp.Or(p.MetadataPath, resourceMetadataPath+"/mcp")
	return func(w http.ResponseWriter, req *mcptest.Request) bool {
		origin, path := "http://"+req.HTTP.Host, req.HTTP.URL.Path
		doc := p.describe(origin, s.URL)
		challenge := func(status int, code string, scopes []string) {
			value := fmt.Sprintf(`Bearer error=%q, resource_metadata=%q`, code, origin+p.MetadataPath)
			if len(scopes) > 0 {
				value += fmt.Sprintf(`, scope=%q`, strings.Join(scopes, " "))
			}
			if !p.NoChallenge || status != http.StatusUnauthorized {
				w.Header().Set("WWW-Authenticate", value)
			}
			refuse(status, code).write(w)
		}
		granted, live := s.scopesOf(req.HTTP.Header.Get("Authorization"), doc["resource"])
		missing := slices.DeleteFunc(slices.Concat(p.Scopes, p.ToolScopes[req.Params.Name]),
			func(scope string) bool { return slices.Contains(granted, scope) })
		switch {
		case path == p.MetadataPath:
			jsonReply(http.StatusOK, doc).write(w)
		case strings.Contains(path, "/.well-known/"):
			http.NotFound(w, req.HTTP)
		case p.OnlyCalls && req.Method != "tools/call":
			return false
		case !live:
			challenge(http.StatusUnauthorized, "invalid_token", p.Scopes)
		case len(missing) > 0:
			challenge(http.StatusForbidden, "insufficient_scope", missing)
		default:
			return false
		}
		return true
	}
}

func (p Protection) describe(origin, issuer string) map[string]any {
	doc := map[string]any{"resource": origin + "/mcp", "authorization_servers": []string{issuer}}
	if len(p.Scopes) > 0 {
		doc["scopes_supported"] = p.Scopes
	}
	if p.EditMetadata != nil {
		p.EditMetadata(doc)
	}
	return doc
}

func (s *Server) scopesOf(authorization string, resource any) (scopes []string, live bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	text, isBearer := strings.CutPrefix(authorization, "Bearer ")
	t := s.tokens[text]
	if !isBearer || t == nil || t.redeemedBy != "" || t.spent || t.grant.ended {
		return nil, false
	}
	expired := !t.expiry.IsZero() && time.Now().After(t.expiry)
	return strings.Fields(t.grant.scope), !expired && (t.grant.resource == "" || t.grant.resource == resource)
}
