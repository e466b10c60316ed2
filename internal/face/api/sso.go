package api

import (
	"context"

	"github.com/toolwicket/toolwicket/internal/state/change"
	"github.com/toolwicket/toolwicket/internal/work/identity"
)

func (s *server) ssoRoutes() {
	route(s, "GET /sso", "show-sso", "Show the settings of single sign-on; the issuer is empty while it is off",
		func(ctx context.Context, scope change.Scope, _ *Outside) (*identity.Provider, error) {
			return s.People.Provider(ctx, scope.Actor)
		})
	route(s, "PUT /sso", "set-sso", "Turn single sign-on on, or replace its settings",
		func(ctx context.Context, scope change.Scope, in *OutsideWith[identity.Provider]) (*identity.Provider, error) {
			return s.People.SetProvider(ctx, scope.Actor, in.Body)
		})
	route(s, "DELETE /sso", "remove-sso", "Turn single sign-on off",
		func(ctx context.Context, scope change.Scope, _ *Outside) (Done, error) {
			return done(s.People.RemoveProvider(ctx, scope.Actor))
		})
}
