package connector

import (
	"context"
	"maps"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/state/change"
	"github.com/toolwicket/toolwicket/internal/state/snapshot"
)

// An OwnAccount is a connector that each person signs in to, as one of them sees it.
type OwnAccount struct {
	Connector string `json:"connector"`
	Name      string `json:"name"`
	Origin    string `json:"origin"`
	SignedIn  bool   `json:"signed_in"`
}

// OwnAccounts lists the connectors that the actor uses with an account of their own.
func (s *Service) OwnAccounts(scope change.Scope) ([]OwnAccount, error) {
	w, err := s.Changes.Read(scope, change.Member)
	if err != nil {
		return nil, err
	}
	var list []OwnAccount
	for _, c := range w.Connectors {
		if c.Secrets.EachPerson() {
			list = append(list, OwnAccount{c.ID, c.Name, c.Origin, c.People.V[scope.Actor.Person] != ""})
		}
	}
	return list, nil
}

func mayHaveOwn(scope change.Scope, c *snapshot.Connector) error {
	switch {
	case !c.Secrets.EachPerson():
		return fault.New(fault.Conflict, "%s has one credential for everyone.", c.ID).
			Then("An admin can change that with: toolwicket connector set %s --each-person", c.ID)
	case scope.Actor.Person == "":
		return fault.New(fault.Forbidden, "Only a person has an account of their own.").Then("Run: toolwicket login")
	}
	return nil
}

// setOwnGrant makes a grant a person's own, in place of any other. An empty one leaves them none.
func setOwnGrant(ctx context.Context, c *change.Change, connector *snapshot.Connector, person, grant string) error {
	row, action := connector.Connector, "connector.sign-in"
	if err := c.Tx.DeleteGrant(ctx, row.UID, row.People.V[person]); err != nil {
		return err
	}
	row.People.V = map[string]string{}
	maps.Copy(row.People.V, connector.People.V)
	if row.People.V[person] = grant; grant == "" {
		delete(row.People.V, person)
		action = "connector.sign-out"
	}
	if err := c.Tx.SaveConnector(ctx, row); err != nil {
		return err
	}
	whose := "a former member"
	if p := c.Snapshot.Belongs(person, c.Workspace); p != nil {
		whose = p.Email
	}
	return c.Record(ctx, change.Action{Name: action, Connector: row.ID}, "the own account of %s", whose)
}

// SignOut erases and revokes the actor's own grant.
func (s *Service) SignOut(ctx context.Context, scope change.Scope, name string) error {
	_, c, err := s.read(scope, change.Member, name)
	if err == nil {
		err = mayHaveOwn(scope, c)
	}
	if err != nil {
		return err
	}
	return s.dropOwnGrant(ctx, scope, c, scope.Actor.Person, true)
}

// dropOwnGrant erases the grant that a person has in was, unless they have signed in again since.
func (s *Service) dropOwnGrant(ctx context.Context, scope change.Scope, was *snapshot.Connector, person string, revoking bool) error {
	grant, revoke := was.People.V[person], func() {}
	_, err := s.Changes.Do(ctx, scope, change.Member, func(ctx context.Context, c *change.Change) (err error) {
		connector := c.Snapshot.ConnectorByUID(was.UID)
		if connector == nil || grant == "" || connector.People.V[person] != grant {
			return nil
		}
		if revoke, err = s.forgetGrant(ctx, c, connector, grant); err != nil {
			return err
		}
		return setOwnGrant(ctx, c, connector, person, "")
	})
	if err == nil && revoking {
		revoke()
	}
	return err
}

// ownGrantEnded forgets a person's grant that its server has ended. Their next call tells them.
func (s *Service) ownGrantEnded(ctx context.Context, c *snapshot.Connector, grant string) {
	if c == nil {
		return
	}
	for person, held := range c.People.V {
		if held != grant {
			continue
		}
		if err := s.dropOwnGrant(ctx, change.Scope{Actor: change.System, Workspace: c.Workspace}, c, person, false); err != nil {
			s.Log.Error("Could not note that a person's grant has ended; their next call tries again", "connector", c.ID, "error", err)
		}
	}
}

// dropLeavers erases the grants of people who have left. No token can use those any more.
func (s *Service) dropLeavers(ctx context.Context, c *snapshot.Connector) error {
	for person := range c.People.V {
		if s.Changes.Snapshots.Current().Belongs(person, c.Workspace) != nil {
			continue
		}
		if err := s.dropOwnGrant(ctx, change.Scope{Actor: change.System, Workspace: c.Workspace}, c, person, true); err != nil {
			return err
		}
	}
	return nil
}
