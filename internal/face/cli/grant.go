package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/toolwicket/toolwicket/internal/work/consent"
)

func (a *App) grantCommands() *cobra.Command {
	revoke := a.Command("revoke ID", "Sign a client out, at once", 1, 1, func(ctx context.Context, args []string) error {
		return a.confirmed(ctx, del("me", "grants", args[0]).outside(), "Revoked %s.", args[0])
	})
	needsNoYes(revoke)
	return group("grant", "Keep the clients that you have signed in", revoke,
		a.Command("list", "List your grants", 0, 0, func(ctx context.Context, _ []string) error {
			return show(ctx, a, get("me", "grants").outside(), func(p *page, grants []consent.Grant) {
				list(p, grants, "You have signed no client in.", "ID\tWORKSPACE\tAGENT\tAT\tMADE\tEXPIRES\tCLIENT", func(g consent.Grant) []any {
					return []any{g.ID, g.Workspace, g.Agent, g.Destination, when(g.CreatedAt), when(g.ExpiresAt), g.Client}
				})
			})
		}))
}
