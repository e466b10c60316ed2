package console

import (
	"net/url"
	"strings"

	"github.com/toolwicket/toolwicket/internal/work/identity"
)

// While a browser is at the provider, it keeps the sign-on's secret and the page that it was after.
const (
	signOnCookie  = "toolwicket_sso"
	nextCookie    = "toolwicket_next"
	signOnSeconds = 15 * 60
)

// signOnLink is whole, since the cookies must be set where the provider returns to.
func (q *request) signOnLink(next string) string {
	return q.PublicURL + identity.SSOPath + "?" + url.Values{"next": {next}}.Encode()
}

func (q *request) beginSignOn() error {
	page, browser, err := q.People.BeginSignOn(q.ctx)
	if err != nil {
		return err
	}
	q.setCookie(signOnCookie, browser, signOnSeconds)
	q.setCookie(nextCookie, q.next(), signOnSeconds)
	return q.goTo(page, "")
}

func (q *request) finishSignOn() error {
	actor, err := q.signedIn()
	if err != nil {
		return err
	}
	session, err := q.People.FinishSignOn(q.ctx, q.r.URL.Query(), q.cookie(signOnCookie), actor)
	if err != nil {
		return err
	}
	q.setCookie(signOnCookie, "", -1)
	q.setCookie(nextCookie, "", -1)
	q.startSession(session)
	return q.goTo(ownPage(q.cookie(nextCookie)), "")
}

func (q *request) setProvider() error {
	roles, err := identity.ParseGroupRoles(strings.Split(q.form("roles"), "\n"))
	if err == nil {
		_, err = q.People.SetProvider(q.ctx, q.scope.Actor, identity.Provider{
			Issuer: q.form("issuer"), ClientID: q.form("client-id"), ClientSecret: q.form("client-secret"),
			GroupsClaim: q.form("groups-claim"), AllowUnverified: q.checked("allow-unverified"), Roles: roles,
		})
	}
	return q.then(err, "/installation", "Single sign-on is on.")
}

func (q *request) removeProvider() error {
	return q.then(q.People.RemoveProvider(q.ctx, q.scope.Actor), "/installation", "Single sign-on is off.")
}

func roleLines(roles []identity.GroupRole) string {
	lines := make([]string, len(roles))
	for i, role := range roles {
		lines[i] = role.String()
	}
	return strings.Join(lines, "\n")
}
