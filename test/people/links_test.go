package people_test

import (
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/secret"
	"github.com/toolwicket/toolwicket/internal/node/nodetest"
	"github.com/toolwicket/toolwicket/internal/state/change"
	"github.com/toolwicket/toolwicket/internal/state/store"
	"github.com/toolwicket/toolwicket/internal/work/identity"
)

func (w *world) expectLink(code fault.Code, link string) {
	w.t.Helper()
	w.expect(code, "", "POST /links/show", object{"token": link})
}

func (w *world) expectRoles(p *person, want ...string) {
	w.t.Helper()
	var me identity.Me
	w.must(p.token, "GET /me", nil).into(&me)
	var got []string
	for _, m := range me.Workspaces {
		got = append(got, m.ID+" "+m.Role)
	}
	if !slices.Equal(got, want) {
		w.t.Errorf("%s has the roles %q, want %q", p.email, got, want)
	}
}

func TestSetup(t *testing.T) {
	beforeSetup(t, func(t *testing.T, w *world) {
		folder := w.folderCredential()
		w.must(folder, "POST /workspaces", object{"name": "early"})
		w.expect(fault.Conflict, folder, "POST "+home+"/invitations", object{})
		w.expect(fault.Conflict, folder, "POST /me/tokens", object{})
		for _, guess := range []string{"", "twl_", folder} {
			w.expect(fault.NotFound, "", "POST /links/redeem", object{"token": guess, "email": "a@example.com", "password": password})
		}

		spare, link := w.setupLink(), path.Base(w.must(folder, "POST /links/setup", nil).text("url"))
		if kind := w.must("", "POST /links/show", object{"token": link}).text("kind"); kind != identity.SetupKind {
			t.Errorf("the link's kind is %s", kind)
		}
		w.operator = w.redeem(link, " Ada@Example.com ")
		if a := w.operator.actor; !a.Operator || a.Name != "ada@example.com" {
			t.Errorf("the first person is %+v", a)
		}
		for _, id := range []string{"default", "early"} {
			members, err := w.people.Members(t.Context(), w.operator.in(id))
			if want := (identity.Member{ID: w.operator.actor.Person, Name: "ada", Email: "ada@example.com", Role: "owner", Operator: true}); len(members) != 1 || members[0] != want {
				t.Errorf("the members of %s are %+v, %v", id, members, err)
			}
		}
		w.expectLink(fault.NotFound, link)
		w.expectLink(fault.NotFound, spare)
		if again, err := w.people.SetupLink(t.Context()); again != "" || err != nil {
			t.Errorf("SetupLink after setup: %q, %v", again, err)
		}
	})
}

// race redeems links at once, each on the node of its turn, and counts the winners.
func race(nodes []*world, links ...string) int32 {
	var (
		won     atomic.Int32
		running sync.WaitGroup
	)
	for i, link := range links {
		w := nodes[i%len(nodes)]
		running.Go(func() {
			if _, err := w.people.Redeem(w.t.Context(), link, nil, identity.Account{Email: fresh("racer") + "@example.com", Password: password}); err == nil {
				won.Add(1)
			} else {
				w.refused(err, fault.NotFound, "a lost race")
			}
		})
	}
	running.Wait()
	return won.Load()
}

func TestRacingRedemptionsMakeOneAccount(t *testing.T) {
	beforeSetup(t, func(t *testing.T, w *world) {
		one, other := w.setupLink(), w.setupLink()
		if won := race([]*world{w}, one, one, other, other); won != 1 {
			t.Errorf("%d operators were made", won)
		}
	})
}

func TestNodesAgreeOnPeople(t *testing.T) {
	t.Parallel()
	database := nodetest.OnPostgres(t)
	a, b := newWorld(t, database), newWorld(t, database)
	a.setUp()
	b.expect(fault.Unauthenticated, b.folderCredential(), "GET "+home+"/agents", nil)
	link := a.invite(a.operator, "default", "admin", "")
	if won := race([]*world{a, b}, link, link, link, link); won != 1 {
		t.Errorf("one invitation made %d accounts", won)
	}
	p := a.add("default", "admin")
	b.must(p.token, "GET /me", nil)
	a.must(a.operator.token, "DELETE /people/"+p.email, nil)
	b.expect(fault.Unauthenticated, p.token, "GET "+home+"/agents", nil)
}

func TestABadAccountLeavesTheLinkUnused(t *testing.T) {
	beforeSetup(t, func(_ *testing.T, w *world) {
		link := w.setupLink()
		for _, a := range [][3]string{
			{"", "a@example.com", "123456789"},
			{"", "a@example.com", strings.Repeat("e\u0301", 9)},
			{"", "a@example.com", strings.Repeat("x", 1025)},
			{"", "", password},
			{"", "operator", password},
			{"", "agent:bot@example.com", password},
			{"", "Ada <a@example.com>", password},
			{"", "a\x00@example.com", password},
			{"", "a\u202e@example.com", password},
			{"", strings.Repeat("a", 250) + "@example.com", password},
			{"Ada\nLovelace", "a@example.com", password},
			{"Ada\u200b", "a@example.com", password},
			{strings.Repeat("n", 101), "a@example.com", password},
		} {
			w.expect(fault.Invalid, "", "POST /links/redeem", object{"token": link, "name": a[0], "email": a[1], "password": a[2]})
		}
		w.expect(fault.TooLarge, "", "POST /links/redeem", object{"token": link, "password": strings.Repeat("x", 100<<10)})
		w.must("", "POST /links/redeem", object{"token": link, "name": "Zoë 李", "email": "a@example.com", "password": strings.Repeat("é", 1024)})
	})
}

func TestAnInvitationNeverSetsAnExistingPassword(t *testing.T) {
	afterSetup(t, func(t *testing.T, w *world) {
		p, team := w.add("default", "member"), w.addWorkspace()
		for _, email := range []string{p.email, ""} {
			r := w.expect(fault.Conflict, "", "POST /links/redeem", object{"token": w.invite(w.operator, team, "admin", email), "email": strings.ToUpper(p.email), "password": "another password"})
			if !strings.Contains(r.body, "Sign in first") {
				t.Errorf("the refusal does not say what to do: %s", r.body)
			}
		}
		link := w.invite(w.operator, team, "admin", p.email)
		if session, err := w.people.Redeem(t.Context(), link, &p.actor, identity.Account{Password: "another password"}); session != nil || err != nil {
			t.Fatalf("Redeem when signed in: %v, %v", session, err)
		}
		w.expectRoles(p, "default member", team+" admin")
		w.expectLink(fault.NotFound, link)
		w.signIn(p)
	})
}

func TestAnInvitationIsForWhomItNames(t *testing.T) {
	afterSetup(t, func(t *testing.T, w *world) {
		link, other := w.invite(w.operator, "default", "admin", "Bo@Example.com"), w.add("default", "member")
		got, err := w.people.Link(t.Context(), link)
		w.ok(err)
		if want := (identity.Link{Kind: identity.InvitationKind, Workspace: "default", Role: "admin", Email: "bo@example.com", From: w.operator.email, ExpiresAt: got.ExpiresAt}); *got != want {
			t.Errorf("the link is %+v, want %+v", got, want)
		}
		w.expect(fault.Forbidden, "", "POST /links/redeem", object{"token": link, "email": "cy@example.com", "password": password})
		w.expect(fault.Forbidden, other.token, "POST /links/redeem", object{"token": link, "email": "bo@example.com"})
		if list := w.must(w.operator.token, "GET "+home+"/invitations", nil).body; strings.Contains(list, link) || !strings.Contains(list, "bo@example.com") {
			t.Errorf("want the invitation without its link, got %s", list)
		}
		if p := w.redeem(link, ""); p.email != "bo@example.com" {
			t.Errorf("the account is for %s", p.email)
		}
	})
}

func TestAnInvitationRaisesARoleAndNeverLowersOne(t *testing.T) {
	afterSetup(t, func(_ *testing.T, w *world) {
		link := w.invite(w.operator, "default", "admin", "")
		w.expect(fault.Conflict, w.operator.token, "POST /links/redeem", object{"token": link})
		p := w.add("default", "member")
		w.must(p.token, "POST /links/redeem", object{"token": link})
		w.expectRoles(p, "default admin")
	})
}

func TestAnInvitationEndsWithItsMakersRight(t *testing.T) {
	afterSetup(t, func(_ *testing.T, w *world) {
		maker, team := w.add("default", "owner"), w.addWorkspace()
		w.setRole(team, maker, "member")
		asOwner, asAdmin := w.invite(maker, "default", "owner", ""), w.invite(maker, "default", "admin", "")
		w.setRole("default", maker, "admin")
		w.expect(fault.Forbidden, maker.token, "POST "+home+"/invitations", object{"role": "owner"})
		w.setRole("default", maker, "owner")
		w.expectLink(fault.NotFound, asOwner)
		w.expectLink("", asAdmin)
		w.must(maker.token, "DELETE "+home+"/members/"+maker.email, nil)
		w.expectLink(fault.NotFound, asAdmin)

		asOperator := w.invite(w.setOperator(maker, true), team, "member", "")
		w.setOperator(maker, false)
		w.expectLink(fault.NotFound, asOperator)
	})
}

func TestCancellingAnInvitation(t *testing.T) {
	afterSetup(t, func(_ *testing.T, w *world) {
		made := w.must(w.operator.token, "POST "+home+"/invitations", object{"role": "owner"})
		team, cancel := w.addWorkspace(), "/invitations/"+made.text("id")
		w.expect(fault.NotFound, w.add(team, "owner").token, "DELETE /workspaces/"+team+cancel, nil)
		w.expect(fault.Forbidden, w.add("default", "admin").token, "DELETE "+home+cancel, nil)
		w.must(w.operator.token, "DELETE "+home+cancel, nil)
		w.expectLink(fault.NotFound, path.Base(made.text("url")))
	})
}

func TestAnExpiredLinkIsVoid(t *testing.T) {
	beforeSetup(t, func(t *testing.T, w *world) {
		link := w.setupLink()
		hash := secret.Hash(link)
		w.ok(w.people.Changes.Store.Write(t.Context(), func(tx *store.Tx) error {
			l, err := tx.Link(t.Context(), hash[:])
			w.ok(err)
			l.ExpiresAt = store.Now() - 1
			return tx.SaveLink(t.Context(), *l)
		}))
		w.expect(fault.NotFound, "", "POST /links/redeem", object{"token": link, "email": "a@example.com", "password": password})
	})
}

func TestAResetEndsSessionsAndTokens(t *testing.T) {
	afterSetup(t, func(t *testing.T, w *world) {
		p := w.add("default", "admin")
		session, token := w.signIn(p), w.must(p.token, "POST /me/tokens", object{}).text("token")
		earlier, link := w.resetLink(w.operator.token, p), w.resetLink(w.operator.token, p)
		w.expectLink(fault.NotFound, earlier)
		w.must(token, "GET /me", nil) // Making the link ends nothing.

		next, err := w.people.Redeem(t.Context(), link, &w.operator.actor, identity.Account{Password: "another password"})
		w.ok(err)
		if actor, err := w.people.Session(t.Context(), next.Token); actor.Name != p.email {
			t.Errorf("the new session is that of %+v, %v", actor, err)
		}
		_, err = w.people.Session(t.Context(), session)
		w.refused(err, fault.Unauthenticated, "the old session")
		_, err = w.people.AddToken(t.Context(), p.actor, identity.NewToken{})
		w.refused(err, fault.Unauthenticated, "a request from before the reset")
		w.expect(fault.Unauthenticated, token, "GET /me", nil)
		w.expect(fault.Unauthenticated, p.token, "GET /me", nil)
		w.expect(fault.Unauthenticated, "", "POST /login", object{"email": p.email, "password": password})
		w.must("", "POST /login", object{"email": p.email, "password": "another password"})
		w.expectLink(fault.NotFound, link)
	})
}

func TestAResetLinkEndsWithItsMakersRight(t *testing.T) {
	afterSetup(t, func(_ *testing.T, w *world) {
		second := w.setOperator(w.add("default", "member"), true)
		byThem, byFolder := w.resetLink(second.token, w.operator), w.resetLink(w.folderCredential(), second)
		w.setOperator(second, false)
		w.expectLink(fault.NotFound, byThem)
		w.expectLink(fault.NotFound, byFolder)
	})
}

func TestTheFoldersCredentialOnlyResetsAnOperator(t *testing.T) {
	afterSetup(t, func(t *testing.T, w *world) {
		for _, args := range [][]string{{"approval", "list"}, {"whoami"}, {"person", "reset", w.add("default", "owner").email}, {"person", "reset", "nobody@example.com"}} {
			if output := w.Fails("unauthenticated", args...); !strings.Contains(output, "toolwicket login") {
				t.Errorf("%v does not say to log in: %s", args, output)
			}
		}
		_, err := w.people.AddWorkspace(t.Context(), change.LocalOperator, "late")
		w.refused(err, fault.Unauthenticated, "a request from before the setup")
		var link struct{ URL string }
		w.JSON(&link, "person", "reset", w.operator.email)
		if w.operator = w.redeem(path.Base(link.URL), ""); !w.operator.actor.Operator {
			t.Errorf("the link signed in %+v", w.operator.actor)
		}
		if log := w.log(""); !slices.Contains(log, "data-folder person.reset_link operator@example.com") {
			t.Errorf("the link is not in the log: %q", log)
		}
	})
}
