package consent

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/state/change"
	"github.com/toolwicket/toolwicket/internal/state/snapshot"
)

// A Grant is a person's leave for a client to call as an agent.
type Grant struct {
	ID          string    `json:"id" doc:"Also its id among the agent's tokens."`
	Client      string    `json:"client" doc:"What the client calls itself."`
	Destination string    `json:"destination" doc:"Where the sign-in returned to."`
	Workspace   string    `json:"workspace"`
	Agent       string    `json:"agent"`
	CreatedAt   time.Time `json:"created_at"`
	ExpiresAt   time.Time `json:"expires_at"`
}

// grantsOf returns a person's valid grants, oldest first.
func grantsOf(snap *snapshot.Snapshot, person string) (held []*snapshot.Token) {
	now := time.Now()
	for t := range snap.Tokens() {
		if t.IsGrant() && t.Person == person && t.Valid(now) {
			held = append(held, t)
		}
	}
	slices.SortFunc(held, func(a, b *snapshot.Token) int {
		return cmp.Or(cmp.Compare(a.CreatedAt, b.CreatedAt), cmp.Compare(a.ID, b.ID))
	})
	return held
}

// Grants lists the actor's valid grants, oldest first.
func (s *Service) Grants(actor change.Actor) ([]Grant, error) {
	if actor == change.Recovery {
		return nil, change.ErrLogIn
	}
	var list []Grant
	for _, t := range grantsOf(s.Changes.Snapshots.Current(), actor.Person) {
		list = append(list, Grant{t.ID, t.Label, t.Client, t.Owner.Workspace, t.Owner.Name, t.CreatedAt.Std(), t.ExpiresAt.Std()})
	}
	return list, nil
}

// Revoke ends one of the actor's grants.
func (s *Service) Revoke(ctx context.Context, actor change.Actor, id string) error {
	if actor == change.Recovery {
		return change.ErrLogIn
	}
	return s.Changes.DoOutside(ctx, actor, func(ctx context.Context, c *change.Change) error {
		found, err := c.RevokeTokens(ctx, "its person took it back", func(t *snapshot.Token) bool { return t.ID == id && t.IsGrant() && t.Person == actor.Person })
		if err == nil && !found {
			return fault.New(fault.NotFound, "You have no grant with that id.").Then("See the ids with: toolwicket grant list")
		}
		return err
	})
}
