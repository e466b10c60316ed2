package console_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

// serveNotes starts a site where the agent claude has the tools of [notes].
func serveNotes(t *testing.T) (*site, *mcptest.Server, *mcptest.Client) {
	t.Helper()
	s, server := serve(t), notes(t, mcptest.Options{})
	agent := s.client(s.AddAgent("claude"))
	s.Connect("notes", server.URL, "--agent", "claude")
	s.Must("setting", "set", "approval-hold", "0s")
	return s, server, agent
}

var callLink = regexp.MustCompile(`http://\S+/approvals/(\w+)`)

// leaveWaiting makes a call that asks, and returns the link and the id in its result.
func leaveWaiting(t *testing.T, agent *mcptest.Client, tool, arguments string) (link, id string) {
	t.Helper()
	r := agent.Call(tool, arguments)
	found := callLink.FindStringSubmatch(r.Text())
	if found == nil {
		t.Fatalf("the result has no link: %s", r.Body)
	}
	return found[0], found[1]
}

func (b *browser) signIn(email, password string) {
	b.t.Helper()
	b.fill("Email", email)
	b.fill("Password", password)
	b.click("Sign in")
}

func TestApprovingALiveCallFromItsLinkOnAPhone(t *testing.T) {
	t.Parallel()
	const arguments = `{"title":"Plan","amount":12345678901234567890,"tags":["a","b"]}`
	s, server, agent := serveNotes(t)
	link, _ := leaveWaiting(t, agent, "notes_save", arguments)
	s.Must("setting", "set", "approval-hold", "50s")
	s.createOperator()
	b := s.visitor()
	b.open(link)
	b.signIn(operatorEmail, "not the password")
	b.until(`document.querySelector("[role=alert]")`)
	b.inspect("sign-in")
	b.resize(phone)
	b.fill("Password", password)
	b.click("Sign in")
	b.see("claude wants to call notes_save", "12345678901234567890")
	b.until(`find("body", "Approve").getBoundingClientRect().bottom < innerHeight`)

	result := make(chan string, 1)
	go func() {
		r, err := agent.Try(t.Context(), agent.CallMessage("notes_save", arguments))
		if err != nil {
			result <- err.Error()
			return
		}
		result <- r.Text()
	}()
	testenv.Eventually(t, "the call to be held again", func() bool { return strings.Contains(s.cli("audit", "export"), `"joined"`) })
	b.click("Approve")
	if got := <-result; !strings.HasPrefix(got, arguments) || len(server.Calls()) != 1 {
		t.Errorf("the held call gave %q, after %d calls of the server", got, len(server.Calls()))
	}
	b.see("Ran Approved by " + operatorEmail)
	b.inspect("call-answered")
}

func TestLiveUpdatesMoveNoButton(t *testing.T) {
	t.Parallel()
	s, _, agent := serveNotes(t)
	b := s.signedIn(home + "/approvals")
	b.see("No call waits")
	_, first := leaveWaiting(t, agent, "notes_save", `{"n":"first"}`)
	_, second := leaveWaiting(t, agent, "notes_save", `{"n":"second"}`)
	b.see("first", "second")
	b.until(`document.title.startsWith("(2) ") && textOf("#waiting") === "2"`)
	b.inspect("needs-you")
	place := func() point {
		return ask[point](b, `(({x, y}) => ({x, y: y + scrollY}))(find(%s, "Approve").getBoundingClientRect())`, "#answer-"+second)
	}
	before := place()

	_, third := leaveWaiting(t, agent, "notes_save", `{"n":"third"}`)
	b.see("third")
	s.cli("approval", "deny", first, "--reason", strings.Repeat("It is not the time for that. ", 20))
	b.see("Denied by")
	if after := place(); after != before {
		t.Errorf("Approve moved from %v to %v", before, after)
	}

	b.in("#answer-"+third).fill("A reason, which the agent reads", "Ask me tomorrow")
	b.press(kb.Enter)
	b.in("#answer-" + third).see("Denied")
	if r := agent.Call("notes_save", `{"n":"third"}`); !strings.Contains(r.Text(), "Ask me tomorrow") {
		t.Errorf("the agent reads %s", r.Body)
	}
	b.in("#answer-" + second).click("Approve and set to Runs")
	b.in("#answer-" + second).see("Ran")
	b.until(`document.title === "Needs you · Toolwicket"`)
	if r := agent.Call("notes_save", `{"n":4}`); r.Text() != `{"n":4}` {
		t.Errorf("once it is set to Runs: %s", r.Body)
	}
}

func TestTheDemoOpensOnACallAndAChange(t *testing.T) {
	t.Parallel()
	b := serveBare(t, "--demo").signedIn("/")
	b.see("demo wants to call demo_add_note", "Changes to review")
	b.inspect("demo-needs-you")
	b.click("Approve")
	b.see("Ran Approved by")
	b.click("Demo")
	b.see("The server has changed its tools", "clear_notes", "or only those that hold some text")
	b.inspect("demo-review")
	b.click("Accept")
	b.see("Accepted", "Status OK")
}
