package console

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/state/change"
	"github.com/toolwicket/toolwicket/internal/work/identity"
)

// SessionCookie holds a person's session. Over https its name has the prefix __Host-.
const SessionCookie = "toolwicket_session"

// signedIn returns who the browser's session belongs to, or nil.
func (q *request) signedIn() (*change.Actor, error) {
	token := q.cookie(SessionCookie)
	if token == "" {
		return nil, nil
	}
	actor, err := q.People.Session(q.ctx, token)
	if fault.Is(err, fault.Unauthenticated) {
		return nil, nil
	}
	return &actor, err
}

func (q *request) startSession(s *identity.Session) {
	q.setCookie(SessionCookie, s.Token, int(time.Until(s.ExpiresAt).Seconds()))
}

// toLogin sends a person to sign in, and from there back to the page they were after.
func (q *request) toLogin() error {
	next := q.r.URL
	if q.fromHTMX() || q.r.Method != http.MethodGet {
		if next, _ = url.Parse(q.r.Referer()); next == nil {
			next = &url.URL{Path: "/"}
		}
	}
	return q.goTo(loginPath(next.RequestURI()), "")
}

func loginPath(next string) string {
	if next == "/" {
		return "/login"
	}
	return "/login?" + url.Values{"next": {next}}.Encode()
}

func (q *request) next() string { return ownPage(q.form("next")) }

// ownPage returns the page to go on to, which is never another site's.
func ownPage(next string) string {
	if _, err := url.Parse(next); err != nil || !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") || strings.Contains(next, `\`) {
		return "/"
	}
	return next
}

func (q *request) loginPage() error {
	people, err := q.People.Changes.Store.HasPeople(q.ctx)
	if err != nil {
		return err
	}
	if !people {
		return q.render(http.StatusOK, plainPage("Welcome", noAccountsYet()))
	}
	ways, err := q.People.SignOnOf(q.ctx, "")
	if err != nil {
		return err
	}
	return q.render(http.StatusOK, plainPage("Sign in", loginForm(q.next(), ways.Provider, q.signOnLink(q.next()))))
}

func (q *request) login() error {
	session, err := q.People.SignIn(q.ctx, q.form("email"), q.verbatim("password"), q.People.Proxies.RemoteAddr(q.r))
	if err != nil {
		return err
	}
	q.startSession(session)
	return q.goTo(q.next(), "")
}

func (q *request) logout() error {
	err := q.People.SignOut(q.ctx, q.cookie(SessionCookie))
	q.setCookie(SessionCookie, "", -1)
	return q.then(err, "/login", "")
}

func (q *request) joinPage() error {
	link, err := q.People.Link(q.ctx, q.r.PathValue("token"))
	if err != nil {
		return err
	}
	actor, err := q.signedIn()
	if err != nil {
		return err
	}
	title := "Join the workspace " + link.Workspace
	if link.Kind != identity.InvitationKind {
		title, actor = either(link.Kind == identity.SetupKind, "Set up Toolwicket", "Choose a new password"), nil
	}
	return q.render(http.StatusOK, plainPage(title, joinForm(q.r.URL.EscapedPath(), link, actor)))
}

func (q *request) join() error {
	token := q.r.PathValue("token")
	link, err := q.People.Link(q.ctx, token)
	if err != nil {
		return err
	}
	var actor *change.Actor
	if link.Kind == identity.InvitationKind {
		if actor, err = q.signedIn(); err != nil {
			return err
		}
	}
	session, err := q.People.Redeem(q.ctx, token, actor, identity.Account{Name: q.form("name"), Email: cmp.Or(q.form("email"), link.Email), Password: q.verbatim("password")})
	if err != nil {
		return err
	}
	if session != nil {
		q.startSession(session)
	}
	return q.goTo(either(link.Kind == identity.InvitationKind, pathIn(link.Workspace, "connectors"), "/"), "")
}

// home opens on what needs the person, if anything does.
func (q *request) home() error {
	f, err := q.frame("", "")
	switch {
	case err != nil:
		return err
	case f.Workspace == "":
		return q.goTo("/account", "")
	}
	return q.goTo(f.at(either(f.Waiting > 0, "approvals", "connectors")), "")
}
