package api

import (
	"context"

	"github.com/toolwicket/toolwicket/internal/state/change"
	"github.com/toolwicket/toolwicket/internal/work/connector"
	"github.com/toolwicket/toolwicket/internal/work/identity"
)

func (s *server) embeddingRoutes() {
	route(s, "GET /service-tokens", "list-service-tokens", "List the tokens of programs that manage the workspace",
		func(ctx context.Context, scope change.Scope, _ *InWorkspace) ([]identity.ServiceToken, error) {
			return s.People.ServiceTokens(ctx, scope)
		})
	route(s, "POST /service-tokens", "add-service-token", "Make a token with a role in this workspace alone",
		func(ctx context.Context, scope change.Scope, in *With[identity.NewServiceToken]) (identity.ServiceToken, error) {
			return s.People.AddServiceToken(ctx, scope, in.Body)
		})
	route(s, "DELETE /service-tokens/{name}", "remove-service-token", "End a service's token",
		func(ctx context.Context, scope change.Scope, in *Named) (Done, error) {
			return done(s.People.RemoveServiceToken(ctx, scope, in.Name))
		})

	route(s, "GET /return-addresses", "list-return-addresses", "List where a sign-in may return the browser",
		func(ctx context.Context, scope change.Scope, _ *InWorkspace) ([]connector.ReturnAddress, error) {
			return s.Connectors.ReturnAddresses(ctx, scope)
		})
	route(s, "POST /return-addresses", "allow-return-address", "Register an address to return to, for every workspace",
		func(ctx context.Context, scope change.Scope, in *With[connector.ReturnAddress]) (connector.ReturnAddress, error) {
			return s.Connectors.SetReturnAddress(ctx, scope, in.Body, true)
		})
	route(s, "POST /return-addresses/remove", "remove-return-address", "Remove an address to return to",
		func(ctx context.Context, scope change.Scope, in *With[connector.ReturnAddress]) (connector.ReturnAddress, error) {
			return s.Connectors.SetReturnAddress(ctx, scope, in.Body, false)
		})
}
