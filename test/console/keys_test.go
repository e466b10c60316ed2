package console_test

import (
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp/kb"
)

func TestWorkingByKeyboard(t *testing.T) {
	t.Parallel()
	s, _, _ := serveNotes(t)
	b := s.signedIn(home + "/connectors")
	b.see("notes")
	b.press(kb.Tab)
	b.focusIsOn("Skip to the content")
	b.press("?")
	b.see("Next and previous row")
	b.inspect("keys")
	b.press(kb.Escape)
	b.seeNo("Next and previous row")
	b.press("j" + kb.Enter)
	b.see("Tool prefix")

	b.press("jj")
	b.focusIsOn("search")
	b.press("k")
	b.focusIsOn("save")
	// As one event, which is how a keyboard lets a page keep the character out of the field.
	call(b, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "/", Text: "/"})
	b.press("sea")
	b.at(home + "/connectors/notes?q=sea")
	b.in("#results").seeNo("save")
	b.focusIsOn("Filter tools")

	b.press(kb.Tab + kb.Tab + "j" + kb.Enter)
	b.fill("When, as a CEL expression", "args.n > 1")
	b.press(kb.Enter)
	b.see("Deny when args.n > 1")
	b.focusIsOn("When, as a CEL expression")
	b.until(`(find(".rule", "Remove").focus(), true)`)
	b.press(kb.Enter)
	b.seeNo("Deny when")
	b.until(`document.activeElement.matches(".panel :focus-visible")`)

	b.open(home + "/agents/claude")
	b.fill("An entry for the approval allowlist", "notes_*")
	b.press(kb.Enter)
	b.see("Saved", "notes_save, notes_search")
	b.focusIsOn("An entry for the approval allowlist")
}

func TestNoStrayKeyAnswersACall(t *testing.T) {
	t.Parallel()
	s, server, agent := serveNotes(t)
	link, id := leaveWaiting(t, agent, "notes_save", "{}")
	b := s.signedIn(home + "/approvals")
	for _, page := range []string{home + "/approvals", link} {
		b.open(page)
		b.see("Approve")
		b.press(kb.Enter + " aydAY1jjk j" + kb.Enter)
		b.at(home + "/approvals/" + id)
	}
	if pending := s.cli("approval", "list", "--json"); !strings.Contains(pending, id) || len(server.Calls()) != 0 {
		t.Fatalf("after stray keys the server has had %d calls, and these wait: %s", len(server.Calls()), pending)
	}

	b.open(home + "/approvals")
	b.see("Approve")
	b.press("j" + kb.Tab + kb.Tab)
	b.focusIsOn("Approve")
	b.press(kb.Enter)
	b.see("Ran")
	b.until(`document.activeElement.matches(".answer:focus-visible")`)
}
