package api

import (
	"context"

	"github.com/toolwicket/toolwicket/internal/state/audit"
	"github.com/toolwicket/toolwicket/internal/state/change"
	"github.com/toolwicket/toolwicket/internal/work/identity"
)

// Outside is the input of a route that is below no workspace.
type Outside struct{}

func (Outside) workspace() string { return change.Installation }
func (Outside) base() string      { return "" }

// OutsideWith is a body sent to the installation.
type OutsideWith[T any] struct {
	Outside
	Body T
}

// OnePerson is the path of an account.
type OnePerson struct {
	Outside
	Person string `path:"person" doc:"An id or an email."`
}

// A PersonChange says whether someone runs the installation.
type PersonChange struct {
	Operator bool `json:"operator"`
}

// A NewWorkspace is a workspace to add.
type NewWorkspace struct {
	Name string `json:"name" doc:"Data Team gives the id data-team."`
}

// A OneTimeLink is shown only when it is made.
type OneTimeLink struct {
	URL string `json:"url"`
}

func oneTimeLink(url string, err error) (OneTimeLink, error) { return OneTimeLink{url}, err }

func (s *server) ownRoutes() {
	route(s, "GET /me", "whoami", "Say whose token this is",
		func(ctx context.Context, scope change.Scope, _ *Outside) (*identity.Me, error) {
			return s.People.Me(ctx, scope.Actor)
		})
	route(s, "GET /me/tokens", "list-personal-tokens", "List your tokens",
		func(ctx context.Context, scope change.Scope, _ *Outside) ([]identity.Token, error) {
			return s.People.Tokens(ctx, scope.Actor)
		})
	route(s, "POST /me/tokens", "add-personal-token", "Make a token that can do all that you can",
		func(ctx context.Context, scope change.Scope, in *OutsideWith[identity.NewToken]) (*identity.Minted, error) {
			return s.People.AddToken(ctx, scope.Actor, in.Body)
		})
	type oneToken struct {
		Outside
		ID string `path:"id"`
	}
	route(s, "DELETE /me/tokens/{id}", "revoke-personal-token", "Revoke one of your tokens",
		func(ctx context.Context, scope change.Scope, in *oneToken) (Done, error) {
			return done(s.People.RevokeToken(ctx, scope.Actor, in.ID))
		})
	route(s, "GET /workspaces", "list-workspaces", "List your workspaces",
		func(ctx context.Context, scope change.Scope, _ *Outside) ([]identity.Membership, error) {
			me, err := s.People.Me(ctx, scope.Actor)
			if err != nil {
				return nil, err
			}
			return me.Workspaces, nil
		})
}

func (s *server) operatorRoutes() {
	route(s, "GET /people", "list-people", "List every account",
		func(ctx context.Context, scope change.Scope, _ *Outside) ([]identity.Person, error) {
			return s.People.People(ctx, scope.Actor)
		})
	type personChange struct {
		OnePerson
		Body PersonChange
	}
	route(s, "PATCH /people/{person}", "set-person", "Make someone an operator, or no longer one",
		func(ctx context.Context, scope change.Scope, in *personChange) (Done, error) {
			return done(s.People.SetOperator(ctx, scope.Actor, in.Person, in.Body.Operator))
		})
	route(s, "DELETE /people/{person}", "remove-person", "Remove an account with its sessions and tokens",
		func(ctx context.Context, scope change.Scope, in *OnePerson) (Done, error) {
			return done(s.People.RemovePerson(ctx, scope.Actor, in.Person))
		})
	route(s, "POST /people/{person}/reset", "reset-person", "Make a link that sets someone's password",
		func(ctx context.Context, scope change.Scope, in *OnePerson) (OneTimeLink, error) {
			return oneTimeLink(s.People.ResetLink(ctx, scope.Actor, in.Person))
		})

	route(s, "POST /workspaces", "add-workspace", "Add a workspace, which you own",
		func(ctx context.Context, scope change.Scope, in *OutsideWith[NewWorkspace]) (*identity.Membership, error) {
			return s.People.AddWorkspace(ctx, scope.Actor, in.Body.Name)
		})
	type oneWorkspace struct {
		Outside
		ID string `path:"workspace"`
	}
	route(s, "DELETE /workspaces/{workspace}", "remove-workspace", "Erase a workspace with all that is in it, its audit log too",
		func(ctx context.Context, scope change.Scope, in *oneWorkspace) (Done, error) {
			return done(s.People.RemoveWorkspace(ctx, scope.Actor, in.ID))
		})

	type auditPage struct {
		Outside
		AuditPage
	}
	route(s, "GET /audit", "list-installation-audit", "List the audit entries of actions outside any workspace, newest first",
		func(ctx context.Context, scope change.Scope, in *auditPage) (page []*audit.Entry, err error) {
			err = s.People.Audit(ctx, scope.Actor, in.filter(), func(e *audit.Entry) error { page = append(page, e); return nil })
			return page, err
		})
	type auditExport struct {
		Outside
		AuditFilter
	}
	stream[auditExport, audit.Entry](s, "GET /audit/export", "export-installation-audit", "Export the audit entries of actions outside any workspace, oldest first",
		func(ctx context.Context, scope change.Scope, in *auditExport, write lineWriter) error {
			return s.People.Audit(ctx, scope.Actor, in.filter(), func(e *audit.Entry) error { return write(e) })
		})
}
