package console_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/mcptest"
)

func TestAChangedServerThroughToConfirmMarks(t *testing.T) {
	t.Parallel()
	s, server, _ := serveNotes(t)
	var minted struct{ Token string }
	s.JSON(&minted, "agent", "token", "claude", "--unattended")
	nightly := s.client(minted.Token)
	b := s.signedIn(home + "/connectors/notes")
	b.click("Unattended may call search")
	b.in(".panel:not([hidden]) fieldset:nth-of-type(2)").click("claude")
	b.see("Saved")
	b.inspect("tool-panel")
	if r := nightly.Call("notes_search", "{}"); r.Text() != "{}" {
		t.Fatalf("marked and approved: %s", r.Body)
	}

	search := strings.Replace(mcptest.Tool("search", true), "A test tool.", "Searches the archive too.", 1)
	server.SetTools(search, mcptest.Tool("erase", false))
	b.click("Re-probe")
	b.see("1 new, 1 changed, 1 removed", "1 mark lapsed")
	b.in("del").see("A test tool.")
	b.in("ins").see("Searches the archive too.")
	b.inspect("connector-changed")
	b.in(".attention").click("claude")
	b.click("Accept")
	b.see("Accepted", "Marks lapsed")
	if r := nightly.Call("notes_search", "{}"); r.Code() != "mark_lapsed" {
		t.Errorf("before the marks are confirmed: %s", r.Body)
	}
	b.click("Confirm marks")
	b.see("The marks are confirmed", "Status OK")
	if r := nightly.Call("notes_search", "{}"); r.Text() != "{}" || !b.ticked("claude may use erase") {
		t.Errorf("afterwards the call gave %s, or the agent lacks the new tool", r.Body)
	}
}

func TestBulkEditsAndRules(t *testing.T) {
	t.Parallel()
	s, _, agent := serveNotes(t)
	b := s.signedIn(home + "/connectors/notes")
	b.click("Select all")
	b.choose("Change", "Set to Off")
	b.inspect("bulk")
	b.click("Apply")
	b.see("2 tools changed")
	if names := agent.ToolNames(); slices.Contains(names, "notes_save") || slices.Contains(names, "notes_search") {
		t.Errorf("with both off, the agent has %v", names)
	}
	b.choose("Mode of save", "Runs")
	b.see("Saved")

	b.click("save")
	b.fill("When, as a CEL expression", "args.amount >")
	b.fill("Message for the agent", "That is too much.")
	b.click("Add a rule")
	b.until(`document.querySelector(".panel [role=alert]")`)
	b.fill("When, as a CEL expression", "args.amount > 100")
	b.click("Add a rule")
	b.see("Deny when args.amount > 100")
	if small, large := agent.Call("notes_save", `{"amount":1}`), agent.Call("notes_save", `{"amount":101}`); small.Result.IsError || !strings.Contains(large.Text(), "That is too much.") {
		t.Errorf("under the rule the calls gave %s and %s", small.Body, large.Body)
	}

	b.click("claude may use save")
	b.until(`!find(".panel", "claude").checked`)
	if names := agent.ToolNames(); slices.Contains(names, "notes_save") {
		t.Errorf("once unticked, the agent has %v", names)
	}
}
