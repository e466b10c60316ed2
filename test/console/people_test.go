package console_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/mcptest"
)

func TestInvitingAndRemovingAMember(t *testing.T) {
	t.Parallel()
	const email = "member@example.com"
	s := serve(t)
	s.Connect("notes", notes(t, mcptest.Options{}).URL+"/private-path?team=private-query")
	operator := s.signedIn(home + "/settings")
	operator.click("Members")
	operator.fill("Their email (optional)", email)
	operator.click("Make a link")
	link := operator.in(".copyable pre").text()
	operator.in("#invitations").see(email)
	operator.inspect("members")

	member := s.visitor()
	member.open(link)
	member.see("invites you as a member")
	member.inspect("join")
	member.fill("Name", "Member")
	member.fill("Password", password)
	member.click("Create the account")
	member.click("notes")
	member.click("search")
	member.see("Agents see it as notes_search")
	member.inspect("connector-member")
	member.in("nav").seeNo("Needs you")
	if html := ask[string](member, "document.documentElement.outerHTML"); strings.Contains(html, "private-") {
		t.Error("a member's page holds the address's path or query")
	}

	member.open(home + "/agents")
	member.see("Not allowed")
	member.inspect("dead-end-not-allowed")
	member.open(home + "/settings")
	member.inspect("settings-member")

	operator.open("/installation")
	operator.in("tr:has([hx-confirm^='Remove " + email + "'])").click("Reset link")
	member.open(operator.in(".copyable pre").text())
	operator.inspect("reset-link")
	member.inspect("reset")
	member.fill("Password", "another "+password)
	member.click("Set the password")
	member.see("notes")

	operator.open(home + "/settings/members")
	operator.choose("Role of Operator", "Member")
	operator.in("#toast").see("owner")
	if role := operator.value("Role of Operator"); role != "owner" {
		t.Errorf("after a refusal the last owner shows as %s", role)
	}
	operator.choose("Role of Member", "Admin")
	operator.see("Saved")
	member.open(home + "/approvals")
	member.see("No call waits")

	operator.click("Remove")
	operator.seeNo(email)
	member.open(home + "/connectors")
	member.see("Forgot your password?")
}

func TestSigningInNeverLeadsToAnotherSite(t *testing.T) {
	t.Parallel()
	s, other := serve(t), notes(t, mcptest.Options{})
	s.createOperator()
	b, host := s.visitor(), strings.TrimPrefix(other.URL, "http://")
	for _, next := range []string{"http://" + host, "//" + host, `/\` + host, "/\t/" + host, "/.//" + host, " //" + host, "javascript:console.error(1)"} {
		b.open("/login?next=" + url.QueryEscape(next))
		b.signIn(operatorEmail, password)
		b.until(`location.pathname !== "/login"`)
		if origin := ask[string](b, "location.origin"); origin != s.URL || len(other.Requests("")) > 0 {
			t.Fatalf("next=%q led to %s", next, origin)
		}
	}
}
