package signin

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/mcptest/oauthtest"
	"github.com/toolwicket/toolwicket/internal/node/nodetest"
	"github.com/toolwicket/toolwicket/internal/testenv"
	"github.com/toolwicket/toolwicket/internal/work/connector"
)

func writeFile(t *testing.T, content string) string { return nodetest.Operator{T: t}.File(content) }

// repeat is a tool that says how it was asked.
func repeat(r *mcptest.Request) string {
	return mcptest.Text(fmt.Sprint("you sent ", r.HTTP.RequestURI, " ", r.HTTP.Header))
}

func TestNoTokenIsReadable(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{issuer: oauthtest.Options{AuthMethod: "client_secret_post"}, server: mcptest.Options{Call: repeat}})
	s.add()
	link := s.link()
	answers := []string{newBrowser(t).open(link).want(http.StatusOK).text, s.g.Must("connector", "accept", "acme", "--yes")}
	for range 2 {
		r := s.wantCall("")
		testenv.Contains(t, r.Text(), "Authorization")
		answers = append(answers, r.Body)
		s.issuer.ExpireTokens()
	}
	secrets := s.issuer.Secrets()
	s.issuer.Fail(oauthtest.Refresh, http.StatusBadGateway, fmt.Sprint("cannot use ", secrets[0], secrets[len(secrets)-2:]))
	failedTest, _ := s.g.Run("connector", "test", "acme")
	testenv.Contains(t, failedTest, "cannot use")
	answers = append(answers, s.wantCall("unreachable").Body, failedTest)
	s.wantHidden(append(secrets, link[len(link)-20:], s.last(oauthtest.Exchange).Get("code_verifier")), answers...)
}

func TestReplacingHeadersAndAKeyInTheAddress(t *testing.T) {
	t.Parallel()
	const inAddress, team, first, second, wrong = "k3Vq8ZpX1mT6bN4wR9sL", "team-3e8f1a6b92", "key-1b7d40c9e2a5", "key-92c6f3a8d1e7", "key-5a0e7b3c6f14"
	var wanted atomic.Value
	wanted.Store(first)
	s := &site{T: t, g: nodetest.Start(t), server: mcptest.NewServer(t, mcptest.Options{Call: repeat, Intercept: func(w http.ResponseWriter, r *mcptest.Request) bool {
		h := r.HTTP.Header
		if h.Get("X-Key") == wanted.Load() && h.Get("X-Team") == team && r.HTTP.URL.Query().Get("api_key") == inAddress {
			return false
		}
		return writeJSON(w, http.StatusUnauthorized, doc{"jsonrpc": "2.0", "error": doc{"code": -32001, "message": "bad " + h.Get("X-Key") + r.HTTP.RequestURI}})
	}})}
	s.agent = s.g.Client(s.g.AddAgent("bot"), mcptest.Modern)
	headers := func(key string) string { return s.g.File("X-Key: " + key + "\nX-Team: " + team + "\n") }
	s.g.Connect("acme", s.server.URL+"?api_key="+inAddress, "--agent", "bot", "--header-file", headers(first))
	answers := []string{
		s.g.Fails("credentials_rejected", "connector", "set", "acme", "--header-file", headers(wrong)),
		s.g.Fails("credentials_rejected", "connector", "set", "acme", "--url", s.server.URL),
		s.wantCall("").Body,
	}
	s.wantStatus(connector.OK)

	wanted.Store(second)
	answers = append(answers, s.wantCall("credentials_rejected").Body, s.g.Fails("credentials_rejected", "connector", "test", "acme"))
	s.wantStatus(connector.Failing)
	answers = append(answers, s.g.Must("connector", "set", "acme", "--header-file", headers(second)), s.wantCall("").Body)
	s.wantStatus(connector.OK)
	s.wantHidden([]string{inAddress, team, first, second, wrong}, answers...)
}

func TestAFailedReplacementKeepsTheGrant(t *testing.T) {
	t.Parallel()
	s := connected(t, setup{})
	s.g.Fails("credentials_rejected", "connector", "set", "acme", "--token-file", s.g.File("wrong"))
	s.g.Fails("needs_sign_in", "connector", "set", "acme", "--no-credential")
	s.issuer.ExpireTokens()
	s.wantCall("")
}

func TestASignInReplacesAnAuthorizationHeader(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{protection: oauthtest.Protection{OnlyCalls: true}})
	s.add("--header-file", s.g.File("Authorization: Token old\nX-Team: blue"))
	s.signIn()
	s.wantCall("")
	testenv.Equal(t, "headers", s.show().Headers, []string{"X-Team"})
}

func TestASignInsOptionsTakeOverOnlyWhenItSucceeds(t *testing.T) {
	t.Parallel()
	const token = "static-6d1c0b7a94"
	for name, first := range map[string]func(*site){
		"a grant": func(s *site) { s.add(); s.signInAndAccept() },
		"a token": func(s *site) { s.add("--token-file", s.g.File(token)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, setup{issuer: oauthtest.Options{Clients: givenClient}, alsoTakes: token})
			first(s)
			set := func(secret string) string {
				return s.g.Must(append([]string{"connector", "set", "acme"}, s.clientFlags(secret)...)...)
			}
			testenv.Contains(t, set("mistyped-4c9e"), "Next: toolwicket connector signin acme")
			newBrowser(t).open(s.link()).wantRefusal("rejected the client")
			s.issuer.ExpireTokens()
			s.wantCall("")
			s.wantStatus(connector.OK)
			s.wantHidden([]string{"mistyped-4c9e"})

			stale := s.link()
			s.g.Must("connector", "set", "acme", "--keep-credential")
			testenv.Equal(t, "waiting after it was called off", s.show().Replacing, false)
			s.wantCall("")
			set(clientSecret)
			newBrowser(t).open(stale).wantRefusal("changed during the sign-in")
			s.signIn()
			d := s.show()
			testenv.Equal(t, "afterwards", []any{d.Credential, d.Replacing}, []any{"sign_in", false})
			testenv.Equal(t, "the client", s.last(oauthtest.Authorize).Get("client_id"), "app")
			s.issuer.ExpireTokens()
			s.wantCall("")
		})
	}
}

func TestHeadersGoWithASignIn(t *testing.T) {
	t.Parallel()
	s := connected(t, setup{}, "--header-file", writeFile(t, "X-Tenant: north\nX-Toolsets: all"))
	calls := s.server.Requests("tools/call")
	testenv.Equal(t, "the tenant", calls[len(calls)-1].HTTP.Header.Get("X-Tenant"), "north")
	testenv.Contains(t, s.g.Fails("credentials_rejected", "connector", "check", s.server.URL, "--header-file", s.g.File("X-Api-Key: mistyped")), "--sign-in")
}
