package console_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/mcptest/oauthtest"
	"github.com/toolwicket/toolwicket/internal/work/connector"
)

// paste starts to add what a text describes.
func (b *browser) paste(text string) {
	b.t.Helper()
	b.open(home + "/add")
	b.fill(pasteBox, text)
	b.click("Continue")
}

func TestAddingAServerThatNeedsAToken(t *testing.T) {
	t.Parallel()
	const token, next = "the-servers-own-token", "a-wrong-second-token"
	s, server := serve(t), notes(t, mcptest.Options{Token: token})
	agent := s.client(s.AddAgent("claude"))
	b := s.signedIn("/")
	b.paste(server.URL)
	b.fill("Name", "Team notes")
	b.fill("Provider", "team")
	b.seeNo("It is stored encrypted")
	b.click("Check")
	b.see("Paste the server's token above")
	b.focusIsOn("Token")
	b.inspect("add-token")

	b.fill("Token", next)
	b.click("Check")
	b.until(`document.querySelector("[data-code=credentials_rejected]")`)
	b.fill("Token", token)
	b.click("Check")
	b.see("Team notes has 2 tools", "team_search")
	b.click("Try it")
	b.click("Show the request")
	b.see("The arguments are valid", "tools/call")
	b.inspect("add-review")
	b.seeNo(token)
	b.click("save")
	b.click("Add Team notes")
	b.at(home + "/connectors/team_notes")
	if names := agent.ToolNames(); !slices.Contains(names, "team_search") || slices.Contains(names, "team_save") || len(server.Calls()) != 0 {
		t.Errorf("the agent has %v, and the server had %d calls", names, len(server.Calls()))
	}

	b.click("Update credentials")
	b.fill("Token", next)
	b.click("Check and save")
	b.until(`document.querySelector("[data-code=credentials_rejected]")`)
	b.click("Test")
	b.see("Connection OK: 2 tools")
	if html := ask[string](b, "document.documentElement.outerHTML"); strings.Contains(html, token) || strings.Contains(html, next) {
		t.Error("the connector's page holds a token")
	}
	b.click("Remove")
	b.see("No connectors yet")
}

func TestAddingAServerWithABrowserSignIn(t *testing.T) {
	t.Parallel()
	s, issuer := serve(t), oauthtest.NewServer(t, oauthtest.Options{})
	server := notes(t, mcptest.Options{Intercept: issuer.Protect(oauthtest.Protection{})})
	agent := s.client(s.AddAgent("claude"))
	b := s.signedIn("/")
	b.paste(server.URL)
	b.fill("Name", "Notes")
	b.click("Check")
	b.see("This server has you sign in")
	b.inspect("add-sign-in")
	b.click("Add and sign in")

	b.see("Review its tools", "signed in by "+operatorEmail)
	if names := agent.ToolNames(); slices.Contains(names, "notes_search") {
		t.Errorf("before the review the agent has %v", names)
	}
	b.click("Accept")
	b.see("Accepted")
	if r := agent.Call("notes_search", "{}"); r.Text() != "{}" {
		t.Errorf("after the review: %s", r.Body)
	}

	issuer.EndGrants()
	if r := agent.Call("notes_search", "{}"); r.Code() != "needs_sign_in" {
		t.Errorf("after the grant ended: %s", r.Body)
	}
	b.open(home + "/approvals")
	b.see("Waits for a sign-in")
	b.click("Notes")
	b.click("Sign in")
	b.see("Signed in to Notes")
	if r := agent.Call("notes_search", "{}"); r.Text() != "{}" {
		t.Errorf("after signing in again: %s", r.Body)
	}
}

func TestAddingSeveralPastedServersLosesNothingTyped(t *testing.T) {
	t.Parallel()
	const token = "the-servers-own-token"
	s, open, locked := serve(t), notes(t, mcptest.Options{}), notes(t, mcptest.Options{Token: token})
	config := fmt.Sprintf(`{"mcpServers": {"open": {"url": %q}, "locked": {"url": %q, "headers": {"Authorization": "Bearer ${API_KEY}"}}}}`, open.URL, locked.URL)
	b := s.signedIn("/")
	b.paste(config[:30])
	b.until(`document.querySelector("[role=alert]")`)
	if got := b.value(pasteBox); got != config[:30] {
		t.Errorf("after a broken paste the box holds %q", got)
	}
	b.paste(config)
	b.see("The paste has 2 servers")
	first, second := b.in(`.server:has([name=name][value=open])`), b.in(`.server:has([name=name][value=locked])`)
	first.fill("Provider", "wiki")
	second.fill("Name", "Vault")
	second.fill("Provider", "vault")
	b.click("Check all")
	first.see("wiki_search")
	b.in(second.scope + " [role=alert]").see("API_KEY")
	if n := len(locked.Requests("")); n != 0 {
		t.Errorf("with a placeholder unfilled, the server got %d requests", n)
	}
	b.inspect("add-several")

	first.click("Add open")
	b.see("open is added")
	if got := second.value("Name") + " " + second.value("Provider"); got != "Vault vault" || b.value(pasteBox) != config {
		t.Errorf("the other form holds %q, and the box %q", got, b.value(pasteBox))
	}
	second.fill("API_KEY", token)
	second.click("Check")
	second.click("Add Vault")
	b.see("Vault is added")
	b.click("Connectors")
	b.see("open OK 2 wiki", "Vault OK 2 vault")
}

func TestANewCredentialWaitsForItsSignIn(t *testing.T) {
	t.Parallel()
	s, issuer := serve(t), oauthtest.NewServer(t, oauthtest.Options{})
	server := notes(t, mcptest.Options{Intercept: issuer.Protect(oauthtest.Protection{})})
	agent := s.client(s.AddAgent("claude"))
	s.Connect("notes", server.URL, "--agent", "claude", "--header-file", s.File("X-Tenant: north"))
	var link connector.SignInLink
	s.JSON(&link, "connector", "signin", "notes")
	b := s.visitor()
	b.open(link.URL)
	b.see("Toolwicket can use notes now", "toolwicket connector accept notes")
	b.inspect("signed-in")
	s.Must("connector", "accept", "notes", "--yes")

	b = s.signedIn(home + "/connectors/notes")
	replace := func() {
		b.click("Update credentials")
		b.fill("Value", "south")
		b.click("Each person signs in, and their agents use their own account")
		b.click("Check and save")
		b.see("A new credential waits for a sign-in")
	}
	replace()
	b.click("Keep the old one")
	b.see("Reconnect")
	replace()
	b.inspect("connector-replacing")
	if r := agent.Call("notes_search", "{}"); r.Text() != "{}" {
		t.Errorf("before the new sign-in: %s", r.Body)
	}
	b.click("Sign in")
	b.click("connect yours")
	b.click("Sign in")
	b.see("Sign out")
	b.inspect("accounts")
	if lists := server.Requests("tools/list"); lists[len(lists)-1].HTTP.Header.Get("X-Tenant") != "south" {
		t.Errorf("afterwards the server got %v", lists[len(lists)-1].HTTP.Header)
	}

	b.open(home + "/connectors/notes")
	b.unfold()
	if !b.ticked("Each person signs in, and their agents use their own account") {
		t.Error("saving the form as it opens would give everyone one account")
	}
	b.fill("Client secret", "without its id")
	b.click("Check and save")
	b.see("Give “Client ID” and “Client secret”.")
}
