package identity

import (
	"cmp"
	"context"
	"slices"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/state/change"
	"github.com/toolwicket/toolwicket/internal/state/snapshot"
	"github.com/toolwicket/toolwicket/internal/state/store"
)

// A Member is a person with a role in a workspace.
type Member struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	Email    string `json:"email"`
	Role     string `json:"role" enum:"owner,admin,member"`
	Operator bool   `json:"operator"`
}

// Members lists a workspace's people, highest role first.
func (s *Service) Members(ctx context.Context, scope change.Scope) ([]Member, error) {
	w, err := s.Changes.Read(scope, change.Member)
	if err != nil {
		return nil, err
	}
	people, err := s.Changes.Store.People(ctx)
	var list []Member
	for _, p := range people {
		if role := w.Roles[p.ID]; role != "" {
			list = append(list, Member{p.ID, p.Name, p.Email, role, p.Operator})
		}
	}
	slices.SortFunc(list, func(a, b Member) int {
		return cmp.Or(cmp.Compare(change.ParseRole(b.Role), change.ParseRole(a.Role)), cmp.Compare(a.Email, b.Email))
	})
	return list, err
}

func mayGive(giver, role change.Role) bool { return giver >= max(role, change.Admin) }

// roleToGive returns the role with a name, if the change's actor may give it.
func roleToGive(c *change.Change, name string) (change.Role, error) {
	role := change.ParseRole(name)
	if role == change.Stranger {
		return role, fault.New(fault.Invalid, "%.40q is not a role.", name).Then("Give owner, admin or member.")
	}
	if !mayGive(c.Actor.RoleIn(c.Space), role) {
		return role, fault.New(fault.Forbidden, "Only owners appoint owners.").Then("Ask an owner to do it.")
	}
	return role, nil
}

// subordinate returns a member whose role the change's actor may take away. To
// all but operators, people outside the workspace look as if they did not exist.
func subordinate(ctx context.Context, c *change.Change, person string) (*store.Person, error) {
	p, err := c.Tx.Person(ctx, personKey(person))
	if err != nil {
		return nil, err
	}
	if p == nil || c.Space.Roles[p.ID] == "" && !c.Actor.Operator {
		return nil, notMember(person)
	}
	if theirs, own := actorOf(p).RoleIn(c.Space), c.Actor.RoleIn(c.Space); theirs > own {
		return nil, fault.New(fault.Forbidden, "%s has the role of %s, and yours is %s.", p.Email, theirs, own).Then("Ask an %s to do it.", theirs)
	}
	return p, nil
}

func notMember(person string) error {
	return fault.New(fault.NotFound, "%.80q is not a member of this workspace.", person).Then("See who is with: toolwicket member list")
}

// keepOwner fails if a workspace has no owner but this person.
func keepOwner(w *snapshot.Workspace, p *store.Person) error {
	if change.ParseRole(w.Roles[p.ID]) != change.Owner {
		return nil
	}
	for id, role := range w.Roles {
		if id != p.ID && change.ParseRole(role) == change.Owner {
			return nil
		}
	}
	return fault.New(fault.Conflict, "%s is the last owner of %s.", p.Email, w.ID).Then("Appoint another owner first.")
}

// SetRole changes the role of a member, given by id or email. An operator may
// also give one to a person who is not yet a member.
func (s *Service) SetRole(ctx context.Context, scope change.Scope, person, role string) error {
	return s.inWorkspace(ctx, scope, change.Admin, func(ctx context.Context, c *change.Change) error {
		if _, err := roleToGive(c, role); err != nil {
			return err
		}
		p, err := subordinate(ctx, c, person)
		if err != nil || c.Space.Roles[p.ID] == role {
			return err
		}
		if err := keepOwner(c.Space, p); err != nil {
			return err
		}
		if err := c.Tx.SaveMember(ctx, store.Member{Workspace: c.Workspace, Person: p.ID, Role: role}); err != nil {
			return err
		}
		return c.Record(ctx, change.Action{Name: "member.set", Target: p.Email}, "from %s to %s", change.ParseRole(c.Space.Roles[p.ID]), role)
	})
}

// RemoveMember takes a member, given by id or email, out of a workspace. Anyone
// may leave. Someone who is left with no workspace loses their account, unless
// they are an operator.
func (s *Service) RemoveMember(ctx context.Context, scope change.Scope, person string) error {
	need := change.Admin
	if key := personKey(person); key == scope.Actor.Person || key == scope.Actor.Name {
		need = change.Member
	}
	return s.inWorkspace(ctx, scope, need, func(ctx context.Context, c *change.Change) error {
		p, err := subordinate(ctx, c, person)
		if err != nil {
			return err
		}
		if c.Space.Roles[p.ID] == "" {
			return notMember(person)
		}
		if err := dismiss(ctx, c, c.Space, p); err != nil {
			return err
		}
		return removeIfLast(ctx, c, c.Workspace, p)
	})
}

func dismiss(ctx context.Context, c *change.Change, w *snapshot.Workspace, p *store.Person) error {
	if err := keepOwner(w, p); err != nil {
		return err
	}
	if err := c.Tx.DeleteMember(ctx, w.ID, p.ID); err != nil {
		return err
	}
	return c.RecordIn(ctx, w.ID, change.Action{Name: "member.remove", Target: p.Email}, "was %s", w.Roles[p.ID])
}

// removeIfLast removes the account of a person who has just lost their only workspace.
func removeIfLast(ctx context.Context, c *change.Change, lost string, p *store.Person) error {
	if p.Operator || slices.ContainsFunc(memberships(c.Snapshot, p.ID), func(m Membership) bool { return m.ID != lost }) {
		return nil
	}
	return removeAccount(ctx, c, p, "their last workspace was "+lost)
}
