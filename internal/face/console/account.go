package console

import (
	"errors"

	"github.com/toolwicket/toolwicket/internal/work/identity"
)

func (q *request) accountPage() error {
	f, err := q.frame("", "Your account")
	if err != nil {
		return err
	}
	tokens, err := q.People.Tokens(q.ctx, q.scope.Actor)
	if err != nil {
		return err
	}
	grants, err := q.Consents.Grants(q.scope.Actor)
	if err != nil {
		return err
	}
	ways, err := q.People.SignOnOf(q.ctx, q.scope.Actor.Person)
	if err != nil {
		return err
	}
	return q.page(f, accountPage(f, tokens, grants, ways, q.signOnLink("/account"), q.PublicURL))
}

func (q *request) changePassword() error {
	session, err := q.People.ChangePassword(q.ctx, q.scope.Actor, q.verbatim("old"), q.verbatim("password"))
	if err != nil {
		return err
	}
	q.startSession(session)
	return q.goTo("/account", "Your password is changed.")
}

func (q *request) addPersonalToken() error {
	minted, err := q.People.AddToken(q.ctx, q.scope.Actor, identity.NewToken{Label: q.form("label"), ExpiresIn: q.form("expires")})
	if err != nil {
		return err
	}
	return q.partAndRefresh(once("This token can do all that you can, and is shown only now. Give it to no agent.", minted.Token))
}

func (q *request) revokePersonalToken() error {
	return q.then(q.People.RevokeToken(q.ctx, q.scope.Actor, q.id()), "/account", "The token is revoked.")
}

func (q *request) installationPage() error {
	people, peopleErr := q.People.People(q.ctx, q.scope.Actor)
	f, err := q.frame("", "Workspaces and people")
	if err := errors.Join(peopleErr, err); err != nil {
		return err
	}
	provider, err := q.People.Provider(q.ctx, q.scope.Actor)
	if err != nil {
		return err
	}
	return q.page(f, installationPage(f, people, provider))
}

func (q *request) downloadBackup() error { return q.ServeBackup(q.ctx, q.w, q.scope.Actor, q.Log) }

func (q *request) addWorkspace() error {
	added, err := q.People.AddWorkspace(q.ctx, q.scope.Actor, q.form("name"))
	if err != nil {
		return err
	}
	return q.goTo(pathIn(added.ID, "connectors"), "This is the new workspace, %s.", added.ID)
}

func (q *request) removeWorkspace() error {
	return q.then(q.People.RemoveWorkspace(q.ctx, q.scope.Actor, q.id()), "/installation", "The workspace is removed.")
}

func (q *request) editPerson() error {
	actor := q.scope.Actor
	switch do := q.form("do"); do {
	case "remove":
		return q.then(q.People.RemovePerson(q.ctx, actor, q.id()), "/installation", "The person is removed.")
	case "promote", "demote":
		return q.then(q.People.SetOperator(q.ctx, actor, q.id(), do == "promote"), either(q.id() == actor.Person, "/", "/installation"), "Saved.")
	}
	link, err := q.People.ResetLink(q.ctx, actor, q.id())
	if err != nil {
		return err
	}
	return q.part(once("Whoever opens this link chooses the person's new password. It works once.", link))
}
