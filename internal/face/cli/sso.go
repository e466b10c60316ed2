package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/toolwicket/toolwicket/internal/work/identity"
)

func (a *App) ssoCommands() *cobra.Command {
	var (
		provider   identity.Provider
		secretFile string
		roles      []string
	)
	set := a.Command("set ISSUER --client-id ID", "Turn it on, or replace all its settings but the secret", 1, 1, func(ctx context.Context, args []string) (err error) {
		provider.Issuer = args[0]
		if provider.Roles, err = identity.ParseGroupRoles(roles); err == nil && secretFile != "" {
			provider.ClientSecret, err = a.readSecret("The client secret's file", secretFile)
		}
		if err != nil {
			return err
		}
		return show(ctx, a, put(provider, "sso").outside(), renderProvider)
	})
	flags := set.Flags()
	flags.StringVar(&provider.ClientID, "client-id", "", "the `id` under which the provider knows Toolwicket")
	flags.StringVar(&secretFile, "client-secret-file", "", "a `file` that holds the client's secret")
	flags.StringArrayVar(&roles, "role", nil, "`GROUP=WORKSPACE:ROLE`; the group * is everyone")
	flags.StringVar(&provider.GroupsClaim, "groups-claim", "groups", "the `claim` that lists a person's groups")
	flags.BoolVar(&provider.AllowUnverified, "allow-unverified-email", false, "for a provider that does not say whether an email is verified")
	return group("sso", "Let people sign in through an OpenID provider, as an operator", set,
		a.Command("show", "Show its settings, and the redirect address to register", 0, 0, func(ctx context.Context, _ []string) error {
			return show(ctx, a, get("sso").outside(), renderProvider)
		}),
		a.Command("off", "Turn it off; accounts and their roles stay", 0, 0, func(ctx context.Context, _ []string) error {
			return a.confirmed(ctx, del("sso").outside(), "Single sign-on is off.")
		}))
}

func renderProvider(p *page, s identity.Provider) {
	p.facts("Issuer", cmp.Or(s.Issuer, "none: single sign-on is off"), "Client id", s.ClientID, "Redirect address", s.RedirectURL,
		"Groups claim", s.GroupsClaim, "Unverified emails", either(s.AllowUnverified, "allowed", ""))
	if s.Issuer != "" {
		p.line("")
		list(p, s.Roles, "No group has a role, so only people with an account can use it.", "GROUP\tWORKSPACE\tROLE", func(r identity.GroupRole) []any {
			return []any{r.Group, r.Workspace, r.Role}
		})
	}
}
