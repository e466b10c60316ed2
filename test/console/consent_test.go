package console_test

import (
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

func TestAnOfficialClientSignsInWithOnlyTheAddress(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"sdk", "client"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			s := serve(t)
			s.Connect("notes", notes(t, mcptest.Options{}).URL)
			s.AddAgent("closed", "--allow", "*")
			s.AddAgent("idle", "--open-to", "*")
			s.AddAgent("writer", "--allow", "*")
			admin := s.signedIn(home + "/agents/writer")
			admin.fill("Open to", operatorEmail)
			admin.click("Set who may")
			admin.see("Taking someone off")

			client := testenv.Start(t, testenv.Node(t, "signin.ts", kind, s.URL+"/mcp", "notes_search"))
			b := s.visitor()
			inspect := func(b *browser, name string) {
				if kind == "client" {
					b.inspect(name)
				}
			}
			b.open(client.Await(`Open (\S+)\n`))
			b.fill("Email", operatorEmail)
			b.fill("Password", password)
			b.click("Sign in")
			b.see("An <b>editor</b>", "http://127.0.0.1:", "a program on your computer", "idle")
			b.seeNo("closed")
			inspect(b, "consent")
			if asked := ask[string](b, "location.href"); kind == "client" {
				b.open(strings.Replace(asked, "S256", "plain", 1))
				b.see("This client cannot sign in", "Go back to the client")
				b.inspect("consent-flawed")
				b.open(asked)
			}
			b.click("writer in default")
			b.click("Allow")
			b.see("Back at the client")
			for _, when := range []string{"first", "refreshed"} {
				if result := client.Await(`Result ` + when + `: (.*)\n`); !strings.Contains(result, when) {
					t.Errorf("the %s call gave %s", when, result)
				}
			}

			admin.open(home + "/agents/writer")
			admin.in("#tokens").see(operatorEmail, "Signed in at http://127.0.0.1:")
			inspect(admin, "agent-open")
			if list := s.cli("grant", "list"); !strings.Contains(list, "writer") {
				t.Errorf("grant list printed %s", list)
			}
			b.open("/account")
			b.see("An <b>editor</b>", "writer")
			inspect(b, "account-grants")
			b.click("Revoke")
			b.seeNo("An <b>editor</b>")
			s.cli("agent", "set", "writer", "--open-to", "")
			admin.open(home + "/agents/writer")
			admin.see("Revoked", "open to nobody")
		})
	}
}
