package store

import "context"

// A Service is the token of a program that manages one workspace. Only its hash is kept.
type Service struct {
	ID        string `db:"id"`
	Workspace string `db:"workspace_id"`
	Name      string `db:"name"`
	Role      string `db:"role"`
	Hash      []byte `db:"hash"`
	CreatedAt Time   `db:"created_at"`
	ExpiresAt Time   `db:"expires_at"`
}

// Services returns those of a workspace, by name.
func (q Queries) Services(ctx context.Context, workspace string) ([]Service, error) {
	return list[Service](ctx, q, "SELECT * FROM services WHERE workspace_id = ? ORDER BY name", workspace)
}

// ValidService returns the unexpired one with an id or a hash, or nil.
func (q Queries) ValidService(ctx context.Context, id string, hash []byte) (*Service, error) {
	return get[Service](ctx, q, "SELECT * FROM services WHERE (id = ? OR hash = ?) AND (expires_at = 0 OR expires_at > ?)", id, hash, Now())
}

// SaveService adds one.
func (t *Tx) SaveService(ctx context.Context, s Service) error {
	return save(ctx, t, "services", "id", s)
}

// DeleteService removes one, and reports whether it was there.
func (t *Tx) DeleteService(ctx context.Context, workspace, name string) (bool, error) {
	return t.affect(ctx, "DELETE FROM services WHERE workspace_id = ? AND name = ?", workspace, name)
}
