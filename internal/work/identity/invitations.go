package identity

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/state/change"
	"github.com/toolwicket/toolwicket/internal/state/store"
)

const maxInvitations = 200

// A NewInvitation says whom to invite.
type NewInvitation struct {
	Role  string `json:"role,omitempty" doc:"owner, admin or member. By default member."`
	Email string `json:"email,omitempty" doc:"The only person who may use it. By default anyone with the link may."`
}

// An Invitation is a link that gives a role to one person.
type Invitation struct {
	ID        string    `json:"id"`
	URL       string    `json:"url,omitempty" doc:"Shown only when it is made."`
	Role      string    `json:"role"`
	Email     string    `json:"email,omitempty"`
	From      string    `json:"from"`
	ExpiresAt time.Time `json:"expires_at"`
}

func invitationsTo(ctx context.Context, q store.Queries, workspace string) ([]store.Link, error) {
	links, err := q.Links(ctx)
	return slices.DeleteFunc(links, func(l store.Link) bool { return l.Kind != InvitationKind || string(l.Workspace) != workspace }), err
}

// Invite makes an invitation to a workspace.
func (s *Service) Invite(ctx context.Context, scope change.Scope, n NewInvitation) (made *Invitation, err error) {
	err = s.inWorkspace(ctx, scope, change.Admin, func(ctx context.Context, c *change.Change) error {
		if c.Actor.Person == "" { // The first account must be an operator's.
			return errNoAccountYet
		}
		role, err := roleToGive(c, cmp.Or(n.Role, change.Member.String()))
		if err != nil {
			return err
		}
		l := store.Link{Kind: InvitationKind, Workspace: store.Optional(c.Workspace), Role: role.String(), Maker: store.Optional(c.Actor.Person)}
		if strings.TrimSpace(n.Email) != "" {
			if l.Email, err = parseEmail(n.Email); err != nil {
				return err
			}
		}
		if open, err := invitationsTo(ctx, c.Tx.Queries, c.Workspace); err != nil {
			return err
		} else if len(open) >= maxInvitations {
			return fault.New(fault.TooLarge, "A workspace has at most %d open invitations.", maxInvitations).Then("Cancel one first.")
		}
		url, err := s.saveLink(ctx, c.Tx, &l)
		if err != nil {
			return err
		}
		made = &Invitation{l.ID, url, l.Role, l.Email, c.Actor.Name, l.ExpiresAt.Std()}
		return c.Record(ctx, change.Action{Name: "invitation.add", Target: l.Email}, "id %s, as %s", l.ID, l.Role)
	})
	if err != nil {
		return nil, err
	}
	return made, nil
}

// Invitations lists a workspace's open invitations, oldest first.
func (s *Service) Invitations(ctx context.Context, scope change.Scope) (list []Invitation, err error) {
	if _, err := s.Changes.Read(scope, change.Admin); err != nil {
		return nil, err
	}
	err = s.Changes.Store.View(ctx, func(q store.Queries) error {
		people, err := peopleByID(ctx, q)
		if err != nil {
			return err
		}
		links, err := invitationsTo(ctx, q, scope.Workspace)
		for _, l := range links {
			list = append(list, Invitation{l.ID, "", l.Role, l.Email, people[string(l.Maker)].Email, l.ExpiresAt.Std()})
		}
		return err
	})
	return list, err
}

// CancelInvitation withdraws an invitation to a role that the actor could give.
func (s *Service) CancelInvitation(ctx context.Context, scope change.Scope, id string) error {
	return s.inWorkspace(ctx, scope, change.Admin, func(ctx context.Context, c *change.Change) error {
		open, err := invitationsTo(ctx, c.Tx.Queries, c.Workspace)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(open, func(l store.Link) bool { return l.ID == id })
		if i < 0 {
			// The id is not repeated: it may be the link itself.
			return fault.New(fault.NotFound, "There is no open invitation with that id.").Then("See the ids with: toolwicket member invitations")
		}
		if _, err := roleToGive(c, open[i].Role); err != nil {
			return err
		}
		if err := c.Tx.DeleteLink(ctx, id); err != nil {
			return err
		}
		return c.Record(ctx, change.Action{Name: "invitation.cancel", Target: open[i].Email}, "id %s", id)
	})
}
