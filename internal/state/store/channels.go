package store

import (
	"context"

	"github.com/toolwicket/toolwicket/internal/core/fault"
)

// A Channel is somewhere that a workspace's notices go.
type Channel struct {
	UID       string               `db:"uid"`
	Workspace string               `db:"workspace_id"`
	Name      string               `db:"name"`
	Kind      string               `db:"kind"`
	Origin    string               `db:"origin"`
	Sealed    []byte               `db:"sealed"`
	TriedAt   Time                 `db:"tried_at"`
	Failure   JSON[*fault.Failure] `db:"failure"`
}

// Channels returns those of a workspace, by name.
func (q Queries) Channels(ctx context.Context, workspace string) ([]Channel, error) {
	return list[Channel](ctx, q, "SELECT * FROM channels WHERE workspace_id = ? ORDER BY name", workspace)
}

// Channel returns one, or nil.
func (q Queries) Channel(ctx context.Context, uid string) (*Channel, error) {
	return get[Channel](ctx, q, "SELECT * FROM channels WHERE uid = ?", uid)
}

// SaveChannel adds or replaces a channel.
func (t *Tx) SaveChannel(ctx context.Context, c Channel) error {
	return save(ctx, t, "channels", "uid", c)
}

// SaveDelivery records how the latest delivery to a channel went.
func (t *Tx) SaveDelivery(ctx context.Context, uid string, failure *fault.Failure) error {
	return t.exec(ctx, "UPDATE channels SET tried_at = ?, failure = ? WHERE uid = ?", Now(), JSON[*fault.Failure]{failure}, uid)
}

// DeleteChannel removes a channel with its secret.
func (t *Tx) DeleteChannel(ctx context.Context, uid string) error {
	return t.exec(ctx, "DELETE FROM channels WHERE uid = ?", uid)
}
