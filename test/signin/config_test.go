package signin

import (
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/mcptest/oauthtest"
	"github.com/toolwicket/toolwicket/internal/testenv"
	"github.com/toolwicket/toolwicket/internal/work/connector"
)

func TestAFileKeepsAGrantUntilTheSignInChanges(t *testing.T) {
	t.Parallel()
	s := connected(t, setup{})
	apply := func(old, with string) string {
		return s.g.Must("apply", s.g.File(strings.Replace(s.g.Must("export"), old, with, 1)), "--yes")
	}
	s.wantHidden(s.issuer.Secrets(), s.g.Must("export"))
	s.g.Must("connector", "set", "acme", "--scope", "later")
	testenv.Equal(t, "a replacement waits", s.show().Replacing, true)
	testenv.Equal(t, "its export changes nothing", strings.HasPrefix(apply("", ""), "No changes"), true)
	apply("    sign_in: {}", "    headers: {X-Team: eu}\n    sign_in: {}")
	s.wantCall("")
	testenv.Equal(t, "the plan tells", strings.Contains(apply("sign_in: {}", "sign_in: {scopes: [more]}"), "Ends every sign-in to it."), true)
	s.wantStatus(connector.WaitsForSignIn)
	testenv.Equal(t, "grants at the issuer", s.issuer.Grants(), 0)
	s.signIn()
	s.wantCall("")
}

func TestAFileKeepsAMachinesSecret(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{issuer: oauthtest.Options{Clients: givenClient}})
	s.add(append(s.clientFlags(clientSecret), "--client-credentials")...)
	file := s.g.Must("export")
	testenv.Equal(t, "the issuer is pinned", strings.Contains(file, "client_issuer: "+s.issuer.URL), true)
	s.g.Fails("conflict", "apply", s.g.File(strings.Replace(file, "client_issuer: "+s.issuer.URL, "client_issuer: "+s.server.URL, 1)), "--yes")
	s.g.Must("apply", s.g.File(strings.Replace(file, "    sign_in:", "    headers: {X-Team: eu}\n    sign_in:", 1)), "--yes")
	s.wantCall("")
}
