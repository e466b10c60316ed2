package console_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/face/console"
	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/outbound/signin"
	"github.com/toolwicket/toolwicket/internal/work/identity"
)

// notPlain matches the paths that name one thing, need a query, or give no whole page.
var notPlain = regexp.MustCompile(`\{|/(live|export|starts|authorize)$`)

// inspectPlainPages inspects every page for the signed-in whose path names no one thing.
func (b *browser) inspectPlainPages(prefix string) {
	b.t.Helper()
	for _, route := range console.Routes() {
		path, isGet := strings.CutPrefix(strings.Replace(route.Pattern, "/w/{workspace}", home, 1), "GET ")
		if isGet && !route.Public && !notPlain.MatchString(path) {
			b.open(path)
			b.in("nav").see("Connectors")
			b.inspect(prefix + strings.ReplaceAll(strings.TrimPrefix(path, home), "/", "-"))
		}
	}
}

func TestEmptyPages(t *testing.T) {
	t.Parallel()
	b := serveBare(t).signedIn("/no-such-page")
	b.inspect("empty-not-found")
	b.inspectPlainPages("empty")
}

func TestFullPages(t *testing.T) {
	t.Parallel()
	const longAgent = "the-nightly-release-notes-writer"
	s, small := serve(t), notes(t, mcptest.Options{})
	tools := make([]string, 2000)
	for i := range tools {
		tools[i] = mcptest.Tool(fmt.Sprintf("t%04d_%s", i, strings.Repeat("list_every_record_", i%5)), i%2 == 0)
	}
	agent := s.client(s.AddAgent(longAgent, "--allow", "*"))
	for i := range 5 {
		s.AddAgent(fmt.Sprint("agent", i))
	}
	s.Connect("big", mcptest.NewServer(t, mcptest.Options{Tools: tools}).URL, "--agent", longAgent)
	s.Connect("A customer relations system for Europe and the Middle East", small.URL, "--provider", "notes")
	for i := range 198 {
		s.Connect(fmt.Sprint("service", i), small.URL)
	}
	s.Must("setting", "set", "approval-hold", "0s")
	s.Must("notice", "add", "team", small.URL)
	s.Must("connector", "set", "service0", "--category", "error-monitoring")
	for i := range 12 {
		agent.Call(fmt.Sprintf("service%d_search", i), "{}")
	}
	link, _ := leaveWaiting(t, agent, "notes_save", fmt.Sprintf(`{"a_long_name_for_an_argument_of_a_tool":%q,"rows":[{"id":1},{"id":2}]}`, strings.Repeat("unbroken", 40)))
	_, id := leaveWaiting(t, agent, "notes_save", "{}")
	s.Must("approval", "deny", id)

	b := s.signedIn(link)
	s.cli("workspace", "add", "a-second-team-with-a-long-name")
	s.cli("service-token", "add", "backend")
	s.cli("return", "allow", "https://app.example.com/settings/integrations/connected")
	s.cli("member", "invite", "--email", "someone.with.a.long.name@example.com")
	b.inspect("full-call")
	b.inspectPlainPages("full")
	b.open(home + "/agents/" + longAgent)
	b.inspect("full-agent")
	b.open(home + "/agents/agent0")
	b.see("It has no tools yet")
	b.click("Get the config")
	b.in("#tokens").see("Valid")
	b.unfold()
	b.inspect("agent-config")
	b.open(home + "/connectors/service0")
	b.unfold()
	b.click("Sign-in (OAuth)")
	b.inspect("connector-settings")
	b.open(home + "/connectors/big")
	b.inspect("full-connector")

	b.click("Select all")
	b.choose("Which tools", "All 2000 that match")
	b.choose("Change", "Set to Off")
	b.click("Apply")
	b.see("2000 tools changed")
}

func TestDeadEndsSayWhatToDo(t *testing.T) {
	t.Parallel()
	s := serveBare(t)
	b := s.signedIn("/")
	for _, end := range []struct{ name, address, says string }{
		{"used-link", s.setupLink(), "Ask whoever gave it to you"},
		{"old-sign-in", signin.LinkPath + "unknown", "Start again"},
		{"no-sso", identity.SSOPath, "Sign in with a password"},
		{"no-sso-answer", identity.SSOCallbackPath, "Sign in with a password"},
		{"no-workspace", "/w/other/connectors", "for an invitation"},
	} {
		b.open(end.address)
		b.see(end.says, "Go to the console")
		b.inspect("dead-end-" + end.name)
	}
}
