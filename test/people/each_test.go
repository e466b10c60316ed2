package people_test

import (
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/face/console"
	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/mcptest/oauthtest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

// browse follows a sign-in link in a new browser, and returns where it ends or leaves loopback.
func browse(t *testing.T, link string, cookies ...*http.Cookie) *url.URL {
	t.Helper()
	jar, _ := cookiejar.New(nil)
	start, _ := url.Parse(link)
	jar.SetCookies(start, cookies)
	browser := &http.Client{Jar: jar, CheckRedirect: func(next *http.Request, _ []*http.Request) error {
		if next.URL.Hostname() != "127.0.0.1" {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	resp, err := browser.Get(link)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if next, err := resp.Location(); err == nil {
		return next
	}
	if resp.StatusCode != http.StatusOK {
		t.Fatalf("the sign-in ended with %s", resp.Status)
	}
	return resp.Request.URL
}

// A user is a person with a client of their own, and the token that the server knows them by.
type user struct {
	*person

	client        *mcptest.Client
	authorization string
}

// A shared connector has each person sign in. Its tools report progress and
// echo their arguments, and write asks first.
type shared struct {
	*world

	authority *oauthtest.Server
	server    *mcptest.Server
}

func newShared(w *world) *shared {
	s := &shared{world: w, authority: oauthtest.NewServer(w.t, oauthtest.Options{})}
	protect := s.authority.Protect(oauthtest.Protection{})
	var questions asker
	s.server = mcptest.NewServer(w.t, mcptest.Options{
		SSE: true, Tools: []string{mcptest.Tool("read", true), mcptest.Tool("write", false), mcptest.Tool("ask", true)},
		Intercept: func(rw http.ResponseWriter, r *mcptest.Request) bool {
			refused := protect(rw, r)
			if token := r.Params.Meta["progressToken"]; !refused && token != nil {
				mcptest.Event(rw, fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":%s,"progress":1,"message":%q}}`, token, r.Params.Arguments))
			}
			return refused || questions.intercept(rw, r)
		},
	})
	admin := w.operator.token
	w.must(admin, "POST "+home+"/agents", object{"name": "bot", "no_token": true})
	w.must(admin, "POST "+home+"/connectors", object{"url": s.server.URL, "name": "crm", "provider": "crm", "agents": []string{"bot"}, "sign_in": object{"each_person": true}})
	browse(w.t, w.must(admin, "POST "+home+"/connectors/crm/signin", nil).text("url"))
	w.must(admin, "POST "+home+"/connectors/crm/accept", object{})
	w.must(admin, "PUT "+home+"/settings/approval-hold", object{"value": "0s"})
	return s
}

func (s *shared) newUser() *user {
	p := s.add("default", "admin")
	return &user{person: p, client: s.Client(s.must(p.token, "POST "+home+"/agents/bot/tokens", object{"mine": true}).text("token"), mcptest.Legacy)}
}

func (s *shared) link(u *user) string {
	return s.must(u.token, "POST "+home+"/connectors/crm/signin", object{"mine": true}).text("url")
}

func (s *shared) consoleSession(u *user) *http.Cookie {
	return &http.Cookie{Name: console.SessionCookie, Value: s.world.signIn(u.person), Path: "/"}
}

func (s *shared) signIn(u *user) {
	s.t.Helper()
	browse(s.t, s.link(u), s.consoleSession(u))
	if r := u.client.Call("crm_read", "{}"); r.Text() != "{}" {
		s.t.Fatalf("after signing in: %s", r.Body)
	}
	calls := s.server.Calls()
	u.authorization = calls[len(calls)-1].HTTP.Header.Get("Authorization")
}

func (s *shared) wantLink(u *user) {
	s.t.Helper()
	if r := u.client.Call("crm_read", "{}"); r.Code() != "needs_sign_in" || !strings.HasSuffix(r.Text(), s.URL+"/w/default/accounts") {
		s.t.Errorf("got %s, want needs_sign_in with the link to the accounts page", r.Body)
	}
}

func TestTwoPeopleNeverGetEachOthersAnything(t *testing.T) {
	afterSetup(t, func(t *testing.T, w *world) {
		s := newShared(w)
		users := []*user{s.newUser(), s.newUser()}
		for _, u := range users {
			s.signIn(u)
		}
		before := len(s.server.Calls())
		var wg sync.WaitGroup
		for worker := range 10 {
			u := users[worker%2]
			wg.Go(func() {
				for i := range 100 {
					arguments := fmt.Sprintf(`{"for":%q,"n":%d}`, u.email, worker*100+i)
					r := u.client.Request("tools/call", `{"_meta":{"progressToken":1},"name":"crm_read","arguments":`+arguments+`}`)
					if r.Text() != arguments || len(r.Notifications) != 1 || !strings.Contains(r.Notifications[0], fmt.Sprintf("%q", arguments)) {
						t.Errorf("%s got %s after %v", arguments, r.Body, r.Notifications)
					}
				}
			})
		}
		wg.Wait()
		calls, owners := s.server.Calls()[before:], map[string]*user{}
		for _, call := range calls {
			u := users[0]
			if !strings.Contains(string(call.Params.Arguments), `"`+u.email+`"`) {
				u = users[1]
			}
			if owner, seen := owners[call.Session()]; seen && owner != u || call.HTTP.Header.Get("Authorization") != u.authorization {
				t.Fatalf("%s came with another person's token or session", call.Params.Arguments)
			}
			owners[call.Session()] = u
		}
		if len(calls) != 1000 || len(owners) != 2 || users[0].authorization == users[1].authorization {
			t.Errorf("%d calls in %d sessions, want 1000 in 2 with a token each", len(calls), len(owners))
		}

		// The same call, waiting for each of them.
		var ids [2]string
		for i, u := range users {
			ids[i], _ = u.client.Call("crm_write", `{"same":true}`).Result.Meta["toolwicket/approval"].(string)
			if got := w.must(w.operator.token, "GET "+home+"/approvals/"+ids[i], nil).text("person"); got != u.email {
				t.Errorf("the approval names %q, want %s", got, u.email)
			}
		}
		w.must(w.operator.token, "POST "+home+"/approvals/"+ids[1]+"/approve", nil)
		if r := users[0].client.Call("toolwicket_get_result", `{"id":"`+ids[1]+`"}`); r.Code() != "not_found" {
			t.Errorf("one read the other's call: %s", r.Body)
		}
		mine, theirs := users[1].client.Call("crm_write", `{"same":true}`), users[0].client.Call("crm_write", `{"same":true}`)
		ran := s.server.Calls()[before+1000:]
		if mine.Result.IsError || theirs.Code() != "pending" || len(ran) != 1 || ran[0].HTTP.Header.Get("Authorization") != users[1].authorization {
			t.Errorf("after one yes: %s and %s, with %d calls made", mine.Body, theirs.Body, len(ran))
		}
		var entries []struct{ Person, Decision string }
		w.must(w.operator.token, "GET "+home+"/audit?tool=crm_write&outcome=ok", nil).into(&entries)
		if len(entries) != 1 || entries[0].Person != users[1].email {
			t.Errorf("the audit log has %+v, want one call for %s", entries, users[1].email)
		}
	})
}

// Otherwise a member could pass their link to a colleague, and then call with the colleague's account.
func TestALinkForOnesOwnAccountOpensOnlyInOnesOwnSession(t *testing.T) {
	afterSetup(t, func(t *testing.T, w *world) {
		s := newShared(w)
		sender, colleague := s.newUser(), s.newUser()
		link := s.link(sender)
		login := browse(t, link)
		if login.Path != "/login" || s.URL+login.Query().Get("next") != link {
			t.Fatalf("without a session the link led to %s, want the login and then the link", login)
		}
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, link, nil)
		w.ok(err)
		req.AddCookie(s.consoleSession(colleague))
		resp, err := http.DefaultTransport.RoundTrip(req)
		w.ok(err)
		if resp.Body.Close(); resp.StatusCode != http.StatusForbidden {
			t.Errorf("in a colleague's session the link gave %s", resp.Status)
		}
		s.wantLink(sender)

		browse(t, link, s.consoleSession(sender))
		if r := sender.client.Call("crm_read", "{}"); r.Text() != "{}" {
			t.Errorf("after opening the link in their own session: %s", r.Body)
		}
	})
}

// A server may keep in its session what a person has answered, or the account that they have connected.
func TestPeopleBehindOneAgentShareNoSession(t *testing.T) {
	afterSetup(t, func(t *testing.T, w *world) {
		server := mcptest.NewServer(t, mcptest.Options{Tools: []string{mcptest.Tool("read", true)}})
		nobodys := w.must(w.operator.token, "POST "+home+"/agents", object{"name": "bot"}).text("token")
		w.must(w.operator.token, "POST "+home+"/connectors", object{"url": server.URL, "name": "crm", "provider": "crm", "agents": []string{"bot"}})
		w.must(w.operator.token, "POST "+home+"/connectors/crm/accept", object{})
		tokenOf := func(p *person) string {
			return w.must(p.token, "POST "+home+"/agents/bot/tokens", object{"mine": true}).text("token")
		}
		sessionOf := func(token string) string {
			if r := w.Client(token, mcptest.Legacy).Call("crm_read", "{}"); r.Text() != "{}" {
				t.Fatalf("the call gave %s", r.Body)
			}
			calls := server.Calls()
			return calls[len(calls)-1].Session()
		}
		ada, grace := w.add("default", "admin"), w.add("default", "admin")
		adas, graces, agents := sessionOf(tokenOf(ada)), sessionOf(tokenOf(grace)), sessionOf(nobodys)
		if adas == graces || adas == agents || graces == agents {
			t.Errorf("two people and the agent itself called in the sessions %q, %q and %q", adas, graces, agents)
		}
		if again := sessionOf(tokenOf(ada)); again != adas {
			t.Errorf("a person's second token called in the session %q, want %q", again, adas)
		}
	})
}

func TestWithoutAGrantOfOnesOwn(t *testing.T) {
	afterSetup(t, func(t *testing.T, w *world) {
		s := newShared(w)
		u := s.newUser()
		s.wantLink(u)
		nobody := w.Client(w.must(u.token, "POST "+home+"/agents/bot/tokens", object{}).text("token"), mcptest.Modern)
		if r := nobody.Call("crm_write", "{}"); r.Code() != "needs_sign_in" || len(s.server.Calls()) != 0 {
			t.Errorf("a token without a person got %s; the admin's grant must never serve it", r.Body)
		}

		s.signIn(u)
		w.must(u.token, "DELETE "+home+"/accounts/crm", nil)
		if s.wantLink(u); s.authority.Grants() != 1 {
			t.Errorf("%d grants live after signing out, want the connector's alone", s.authority.Grants())
		}

		s.signIn(u)
		s.authority.EndGrants()
		s.wantLink(u)
		if body := w.must(u.token, "GET "+home+"/accounts", nil).body; !strings.Contains(body, `"signed_in":false`) {
			t.Errorf("after the server ended the grant: %s", body)
		}
	})
}

func TestPeoplesGrantsLastUntilANewCredentialTakesOver(t *testing.T) {
	afterSetup(t, func(t *testing.T, w *world) {
		s, admin := newShared(w), w.operator.token
		u := s.newUser()
		w.must(admin, "PATCH "+home+"/connectors/crm", object{"credential": object{"sign_in": object{"each_person": true, "scopes": []string{"more"}}}})
		s.signIn(u)
		before := s.authority.Count(oauthtest.Revoke)
		browse(t, w.must(admin, "POST "+home+"/connectors/crm/signin", nil).text("url"))
		if s.wantLink(u); s.authority.Count(oauthtest.Revoke) == before {
			t.Error("the person's grant was not revoked")
		}
		s.signIn(u)
	})
}

func TestLeavingEndsAPersonsTokensAndGrants(t *testing.T) {
	afterSetup(t, func(t *testing.T, w *world) {
		s := newShared(w)
		leaver, other := s.newUser(), s.newUser()
		s.signIn(leaver)
		s.signIn(other)
		w.must(w.operator.token, "DELETE "+home+"/members/"+leaver.email, nil)
		if r := leaver.client.Call("crm_read", "{}"); r.Status != http.StatusUnauthorized {
			t.Errorf("a former member's token got %d %s", r.Status, r.Body)
		}
		w.must(w.operator.token, "PUT "+home+"/settings/probe-interval", object{"value": "1s"})
		testenv.Eventually(t, "their grant to be revoked", func() bool { return s.authority.Grants() == 2 })
		w.must(w.operator.token, "DELETE "+home+"/connectors/crm", nil)
		if live := s.authority.Grants(); live != 0 {
			t.Errorf("%d grants outlive the connector", live)
		}
	})
}

// TestAProductAddsAServerOverTheAPI follows docs/embedding.md.
func TestAProductAddsAServerOverTheAPI(t *testing.T) {
	afterSetup(t, func(t *testing.T, w *world) {
		const back = "https://app.example/integrations"
		authority := oauthtest.NewServer(t, oauthtest.Options{})
		server := mcptest.NewServer(t, mcptest.Options{Intercept: authority.Protect(oauthtest.Protection{})})
		w.must(w.operator.token, "POST "+home+"/return-addresses", object{"url": back})
		id := w.must(w.operator.token, "POST /workspaces", object{"name": "Customer 42"}).text("id")
		in := "/workspaces/" + id
		service := w.must(w.operator.token, "POST "+in+"/service-tokens", object{"name": "backend"}).text("token")

		agentToken := w.must(service, "POST "+in+"/agents", object{"name": "assistant"}).text("token")
		w.expect(fault.NeedsSignIn, service, "POST "+in+"/connectors/check", object{"url": server.URL})
		w.must(service, "POST "+in+"/connectors", object{"url": server.URL, "name": "crm", "agents": []string{"assistant"}})
		signIn := "POST " + in + "/connectors/crm/signin"
		for _, other := range []string{"https://app.example/other", "https://app.example.evil.example/integrations", "http://app.example/integrations"} {
			w.expect(fault.NotFound, service, signIn, object{"return_to": other})
		}
		for _, want := range []string{"?error=sign_in_failed&from=7", "?connector=crm&from=7"} {
			authority.Deny(strings.Contains(want, "error"))
			if got := browse(t, w.must(service, signIn, object{"return_to": back + "?from=7"}).text("url")).String(); got != back+want {
				t.Errorf("the browser went to %s, want %s", got, back+want)
			}
		}
		w.must(service, "POST "+in+"/connectors/crm/accept", object{"version": w.must(service, "GET "+in+"/connectors/crm", nil).text("version")})
		if r := w.Client(agentToken, mcptest.Legacy).Call("fake_echo", `{"a":1}`); r.Text() != `{"a":1}` {
			t.Errorf("the agent's call gave %s", r.Body)
		}

		w.expect(fault.NotFound, service, "GET "+home+"/connectors", nil)
		for _, request := range []string{"POST " + in + "/invitations", "POST " + in + "/service-tokens", "POST /workspaces"} {
			body := object{"name": "more"}
			if strings.HasSuffix(request, "invitations") {
				body = object{}
			}
			w.expect(fault.Forbidden, service, request, body)
		}
		w.expect(fault.Forbidden, service, "POST "+in+"/hosts", object{"host": "internal.example"})
		reader := w.must(w.operator.token, "POST "+in+"/service-tokens", object{"name": "reader", "role": "member"}).text("token")
		w.must(reader, "GET "+in+"/connectors", nil)
		w.expect(fault.Forbidden, reader, "DELETE "+in+"/connectors/crm", nil)
		w.must(w.operator.token, "DELETE "+in+"/service-tokens/reader", nil)
		w.expect(fault.Unauthenticated, reader, "GET "+in+"/connectors", nil)
		w.must(w.operator.token, "DELETE "+in, nil)
		w.expect(fault.Unauthenticated, service, "GET "+in+"/connectors", nil)
	})
}
