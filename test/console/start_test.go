package console_test

import (
	"regexp"
	"testing"

	"github.com/toolwicket/toolwicket/internal/mcptest"
)

const pasteBox = "The server's address, or the config that its provider publishes"

var bearer = regexp.MustCompile(`Bearer ([\w-]+)`)

func TestFromTheFirstStartToAnAgentsFirstCall(t *testing.T) {
	t.Parallel()
	s, server := serveBare(t), notes(t, mcptest.Options{})
	b := s.visitor()
	b.open("/")
	b.see("Nobody has an account here yet")
	b.inspect("welcome")

	b.open(s.setupLink())
	b.inspect("setup")
	b.fill("Name", "Operator")
	b.fill("Email", operatorEmail)
	b.fill("Password", password)
	b.click("Create the account")
	b.see("No connectors yet")

	b.click("Add a connector")
	b.fill(pasteBox, server.URL)
	b.click("Continue")
	b.fill("Name", "Notes")
	b.click("Check")
	b.click("Allow " + server.URL[len("http://"):len(server.URL)-len("/mcp")])
	b.see("Try again")
	b.click("Check")
	b.see("Notes has 2 tools", "notes_search", "claims read-only")
	b.click("Add Notes")
	b.see("Notes is added")

	b.click("Agents")
	b.fill("Name", "claude")
	b.click("Add an agent")
	b.in("#results").see("notes_save notes Asks first", "notes_search notes Runs")
	b.click("Get the config")
	config := b.in(".copyable pre").text()
	b.in("#tokens").see("Valid")

	token := bearer.FindStringSubmatch(config)
	if token == nil {
		t.Fatalf("the config has no token: %s", config)
	}
	if r := s.client(token[1]).Call("notes_search", `{"q":"milk"}`); r.Text() != `{"q":"milk"}` {
		t.Errorf("the first call gave %s", r.Body)
	}
	b.click("Activity")
	b.see("notes_search")

	b.open(s.setupLink())
	b.seeNo("Create the account")
}
