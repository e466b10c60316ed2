package change

import (
	"context"

	"github.com/toolwicket/toolwicket/internal/state/snapshot"
	"github.com/toolwicket/toolwicket/internal/state/store"
)

// RevokeTokens ends the chosen tokens, of any workspace, and reports whether there were any.
func (c *Change) RevokeTokens(ctx context.Context, why string, chosen func(*snapshot.Token) bool) (found bool, err error) {
	for t := range c.Snapshot.Tokens() {
		if !chosen(t) {
			continue
		}
		row := t.Token
		found, row.RevokedAt = true, store.Now()
		if err := c.Tx.SaveToken(ctx, row); err != nil {
			return false, err
		}
		if err := c.RecordIn(ctx, t.Owner.Workspace, Action{Name: "token.revoke", Target: t.Owner.Name}, "id %s: %s", t.ID, why); err != nil {
			return false, err
		}
	}
	return found, nil
}

// settle loads what the change has written, and revokes the grants that their
// people could no longer give. Every change ends with it, so none can forget,
// and a later invitation or opening brings no grant back.
func (c *Change) settle(ctx context.Context) error {
	if err := c.Reload(ctx); err != nil {
		return err
	}
	revoked, err := c.RevokeTokens(ctx, "its person may no longer use the agent", func(t *snapshot.Token) bool {
		return t.IsGrant() && !c.Snapshot.MayGrant(t.Person, t.Owner)
	})
	if !revoked {
		return err
	}
	return c.Reload(ctx)
}
