package api

import (
	"context"
	"encoding/json"

	"github.com/toolwicket/toolwicket/internal/state/change"
	"github.com/toolwicket/toolwicket/internal/work/agent"
)

func (s *server) agentRoutes() {
	route(s, "GET /agents", "list-agents", "List the agents",
		func(_ context.Context, scope change.Scope, _ *InWorkspace) ([]agent.Summary, error) {
			return s.Agents.List(scope)
		})
	route(s, "POST /agents", "add-agent", "Add an agent with its first token",
		func(ctx context.Context, scope change.Scope, in *With[agent.NewAgent]) (*agent.Added, error) {
			return s.Agents.Add(ctx, scope, in.Body)
		})
	route(s, "GET /agents/{name}", "show-agent", "Show an agent and what its allowlists match",
		func(_ context.Context, scope change.Scope, in *Named) (*agent.Detail, error) {
			return s.Agents.Show(scope, in.Name)
		})
	route(s, "PATCH /agents/{name}", "set-agent", "Change an agent",
		func(ctx context.Context, scope change.Scope, in *NamedWith[agent.Edit]) (*agent.Summary, error) {
			return s.Agents.Set(ctx, scope, in.Name, in.Body)
		})
	route(s, "DELETE /agents/{name}", "remove-agent", "Remove an agent and its tokens",
		func(ctx context.Context, scope change.Scope, in *Named) (Done, error) {
			return done(s.Agents.Remove(ctx, scope, in.Name))
		})
	route(s, "GET /agents/{name}/tokens", "list-tokens", "List an agent's tokens",
		func(_ context.Context, scope change.Scope, in *Named) ([]agent.Token, error) {
			return s.Agents.Tokens(scope, in.Name)
		})
	route(s, "POST /agents/{name}/tokens", "add-token", "Make a token",
		func(ctx context.Context, scope change.Scope, in *NamedWith[agent.NewToken]) (*agent.Minted, error) {
			return s.Agents.Mint(ctx, scope, in.Name, in.Body)
		})
	type oneToken struct {
		Named
		ID string `path:"id" doc:"A token's id, or all."`
	}
	route(s, "DELETE /agents/{name}/tokens/{id}", "revoke-token", "Revoke a token",
		func(ctx context.Context, scope change.Scope, in *oneToken) (Done, error) {
			return done(s.Agents.Revoke(ctx, scope, in.Name, in.ID))
		})
	route(s, "POST /agents/{name}/config", "make-config", "Make a token and a client's config for it",
		func(ctx context.Context, scope change.Scope, in *NamedWith[agent.ConfigRequest]) (*agent.Config, error) {
			return s.Agents.Config(ctx, scope, in.Name, in.Body)
		})
	route(s, "POST /agents/{name}/explain", "explain", "Say what would happen to a call, and why",
		func(_ context.Context, scope change.Scope, in *NamedWith[agent.Question]) ([]agent.Explanation, error) {
			return s.Agents.Explain(scope, in.Name, in.Body)
		})
	route(s, "POST /agents/{name}/call", "call", "Call a tool as the agent would, and return the tool's result",
		func(ctx context.Context, scope change.Scope, in *NamedWith[agent.CallRequest]) (json.RawMessage, error) {
			return s.Agents.Call(ctx, scope, in.Name, in.Body)
		})
}
