package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolwicket/toolwicket/internal/face/api"
	"github.com/toolwicket/toolwicket/internal/work/identity"
)

func (a *App) personCommands() *cobra.Command {
	var (
		change api.PersonChange
		set    *cobra.Command
	)
	set = a.Command("set EMAIL --operator[=false]", "Make someone an operator, or no longer one", 1, 1, func(ctx context.Context, args []string) error {
		if !set.Flags().Changed("operator") {
			return misuse(set, "Give --operator or --operator=false.")
		}
		return a.confirmed(ctx, patch(change, "people", args[0]).outside(), "%s is %s operator.", args[0], either(change.Operator, "an", "no"))
	})
	set.Flags().BoolVar(&change.Operator, "operator", false, "they run the installation")
	needsNoYes(set)
	showLink := func(ctx context.Context, does string, path ...string) error {
		return show(ctx, a, post(nil, path...).outside(), func(p *page, link api.OneTimeLink) {
			p.line("This link %s. It works once, for a day, in a browser or with toolwicket join:", does)
			p.line("  %s", link.URL)
		})
	}
	return group("person", "Look after the installation's accounts, as an operator", set,
		a.askedRemoval("remove EMAIL", "Remove an account with its sessions and tokens", "Remove the account of %s?",
			func(person string) route { return del("people", person).outside() }),
		a.Command("setup", "Make a link that creates the first account", 0, 0, func(ctx context.Context, _ []string) error {
			return showLink(ctx, "creates the operator", "links", "setup")
		}),
		a.Command("reset EMAIL", "Make a link that sets a password; beside the server, an operator's needs no login", 1, 1, func(ctx context.Context, args []string) error {
			return showLink(ctx, "sets the password of "+args[0]+", and ends their sessions and tokens", "people", args[0], "reset")
		}),
		a.Command("list", "List every account", 0, 0, func(ctx context.Context, _ []string) error {
			return show(ctx, a, get("people").outside(), func(p *page, people []identity.Person) {
				list(p, people, "Nobody has an account yet. Make the first with: toolwicket person setup", "EMAIL\tNAME\tOPERATOR\tWORKSPACES", func(person identity.Person) []any {
					roles := make([]string, len(person.Workspaces))
					for i, m := range person.Workspaces {
						roles[i] = m.ID + " (" + m.Role + ")"
					}
					return []any{person.Email, person.Name, either(person.Operator, "yes", ""), strings.Join(roles, ", ")}
				})
			})
		}))
}

func (a *App) personalTokenCommands() *cobra.Command {
	var n identity.NewToken
	add := a.Command("add [LABEL]", "Make a token that can do all that you can", 0, 1, func(ctx context.Context, args []string) error {
		n.Label = cmp.Or(arg(args, 0), n.Label)
		return show(ctx, a, post(n, "me", "tokens").outside(), func(p *page, m identity.Minted) {
			p.facts("Token", m.Token, "ID", m.ID, "Expires", when(m.ExpiresAt))
			p.line("It is shown only now. Put it in TOOLWICKET_TOKEN, and never give it to an agent.")
		})
	})
	add.Flags().StringVar(&n.Label, "label", "", "the same as LABEL")
	add.Flags().StringVar(&n.ExpiresIn, "expires", "", "the token lasts for this `duration`, such as 12h or 30d; by default for ever")
	revoke := a.Command("revoke ID", "End a token", 1, 1, func(ctx context.Context, args []string) error {
		return a.confirmed(ctx, del("me", "tokens", args[0]).outside(), "Revoked %s.", args[0])
	})
	needsNoYes(revoke)
	return group("token", "Keep your own tokens for the API; an agent's are under agent", add, revoke,
		a.Command("list", "List your tokens", 0, 0, func(ctx context.Context, _ []string) error {
			return show(ctx, a, get("me", "tokens").outside(), func(p *page, tokens []identity.Token) {
				list(p, tokens, "You have no tokens. Make one with: toolwicket token add", "ID\tLABEL\tMADE\tEXPIRES", func(t identity.Token) []any {
					return []any{t.ID, either(t.Login, "(login)", t.Label), when(t.CreatedAt), cmp.Or(when(t.ExpiresAt), "never")}
				})
			})
		}))
}

func (a *App) workspaceCommands() *cobra.Command {
	return group("workspace", "Keep teams and projects apart",
		a.askedRemoval("remove NAME", "Erase a workspace with all that is in it",
			"Erase the workspace %s, with its connectors, agents and audit log, and the accounts of those who have no other?",
			func(id string) route { return del("workspaces", id).outside() }),
		a.Command("add NAME", "Add a workspace, which you own", 1, 1, func(ctx context.Context, args []string) error {
			return show(ctx, a, post(api.NewWorkspace{Name: args[0]}, "workspaces").outside(), func(p *page, m identity.Membership) {
				p.line("Added %[1]s. Work there with --workspace %[1]s.", m.ID)
			})
		}),
		a.Command("list", "List your workspaces", 0, 0, func(ctx context.Context, _ []string) error {
			return show(ctx, a, get("workspaces").outside(), renderWorkspaces)
		}))
}

func renderWorkspaces(p *page, workspaces []identity.Membership) {
	list(p, workspaces, "You are in no workspace. Ask an admin for an invitation.", "WORKSPACE\tROLE", func(m identity.Membership) []any {
		return []any{m.ID, m.Role}
	})
}
