package identity

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/state/audit"
	"github.com/toolwicket/toolwicket/internal/state/change"
	"github.com/toolwicket/toolwicket/internal/state/store"
)

// Me is a person as they see themselves.
type Me struct {
	ID         string       `json:"id,omitempty" doc:"The data folder's credential has none."`
	Name       string       `json:"name"`
	Email      string       `json:"email,omitempty"`
	Operator   bool         `json:"operator"`
	Workspaces []Membership `json:"workspaces" doc:"An operator has all, in the role of operator."`
}

// Me says who the actor is, and where they may work.
func (s *Service) Me(ctx context.Context, actor change.Actor) (*Me, error) {
	p, err := confirm(ctx, s.Changes.Store.Queries, actor)
	if err != nil {
		return nil, err
	}
	me := &Me{Name: actor.Name, Operator: actor.Operator, Workspaces: rolesOf(s.Changes.Snapshots.Current(), actor)}
	if p != nil {
		me.ID, me.Name, me.Email = p.ID, p.Name, p.Email
	}
	return me, nil
}

// A Person is an account as operators see it.
type Person struct {
	ID         string       `json:"id"`
	Name       string       `json:"name"`
	Email      string       `json:"email"`
	Operator   bool         `json:"operator"`
	Workspaces []Membership `json:"workspaces" doc:"Those that they are a member of."`
	CreatedAt  time.Time    `json:"created_at"`
}

// People lists every account, by email.
func (s *Service) People(ctx context.Context, actor change.Actor) ([]Person, error) {
	if err := confirmOperator(ctx, s.Changes.Store.Queries, actor); err != nil {
		return nil, err
	}
	rows, err := s.Changes.Store.People(ctx)
	snap, list := s.Changes.Snapshots.Current(), make([]Person, len(rows))
	for i, p := range rows {
		list[i] = Person{p.ID, p.Name, p.Email, p.Operator, memberships(snap, p.ID), p.CreatedAt.Std()}
	}
	slices.SortFunc(list, func(a, b Person) int { return cmp.Compare(a.Email, b.Email) })
	return list, err
}

func peopleByID(ctx context.Context, q store.Queries) (map[string]*store.Person, error) {
	rows, err := q.People(ctx)
	people := make(map[string]*store.Person, len(rows))
	for i := range rows {
		people[rows[i].ID] = &rows[i]
	}
	return people, err
}

func findPerson(ctx context.Context, q store.Queries, person string) (*store.Person, error) {
	p, err := q.Person(ctx, personKey(person))
	if err == nil && p == nil {
		return nil, fault.New(fault.NotFound, "%.80q has no account.", person).Then("See who has with: toolwicket person list")
	}
	return p, err
}

// keepOperator fails if there is no operator but this person.
func keepOperator(ctx context.Context, q store.Queries, p *store.Person) error {
	people, err := q.People(ctx)
	if err != nil || slices.ContainsFunc(people, func(other store.Person) bool { return other.Operator && other.ID != p.ID }) {
		return err
	}
	return fault.New(fault.Conflict, "%s is the last operator.", p.Email).Then("Appoint another operator first.")
}

// SetOperator says whether a person, given by id or email, runs the installation.
func (s *Service) SetOperator(ctx context.Context, actor change.Actor, person string, operator bool) error {
	return s.asOperator(ctx, actor, func(ctx context.Context, c *change.Change) error {
		p, err := findPerson(ctx, c.Tx.Queries, person)
		if err != nil || p.Operator == operator {
			return err
		}
		if err := keepOperator(ctx, c.Tx.Queries, p); err != nil {
			return err
		}
		p.Operator = operator
		if err := c.Tx.SavePerson(ctx, *p); err != nil {
			return err
		}
		return c.Record(ctx, change.Action{Name: "person.set", Target: p.Email}, "operator %t", operator)
	})
}

// RemovePerson removes an account, given by id or email, with its roles, sessions and tokens.
func (s *Service) RemovePerson(ctx context.Context, actor change.Actor, person string) error {
	return s.asOperator(ctx, actor, func(ctx context.Context, c *change.Change) error {
		p, err := findPerson(ctx, c.Tx.Queries, person)
		if err != nil {
			return err
		}
		if err := keepOperator(ctx, c.Tx.Queries, p); err != nil {
			return err
		}
		for _, m := range memberships(c.Snapshot, p.ID) {
			if err := dismiss(ctx, c, c.Snapshot.Workspaces[m.ID], p); err != nil {
				return err
			}
		}
		return removeAccount(ctx, c, p, "")
	})
}

func removeAccount(ctx context.Context, c *change.Change, p *store.Person, why string) error {
	if err := c.Tx.DeletePerson(ctx, p.ID); err != nil {
		return err
	}
	return c.RecordIn(ctx, change.Installation, change.Action{Name: "person.remove", Target: p.Email}, "%s", why)
}

// Audit calls each with the entries of actions outside any workspace, until that fails.
func (s *Service) Audit(ctx context.Context, actor change.Actor, f audit.Filter, each func(*audit.Entry) error) error {
	if err := confirmOperator(ctx, s.Changes.Store.Queries, actor); err != nil {
		return err
	}
	return s.Changes.Audit.Each(ctx, change.Installation, f, each)
}
