package store

import "context"

// A Grant is something sealed that signing in to a connector's server has left.
type Grant struct {
	Connector   string `db:"connector_uid"`
	ID          string `db:"id"`
	Sealed      []byte `db:"sealed"`
	Revision    int64  `db:"revision"`
	LeasedUntil Time   `db:"leased_until"`
}

// Grant returns one, or nil.
func (q Queries) Grant(ctx context.Context, connector, id string) (*Grant, error) {
	return get[Grant](ctx, q, "SELECT * FROM grants WHERE connector_uid = ? AND id = ?", connector, id)
}

// SaveGrant adds or replaces a grant.
func (t *Tx) SaveGrant(ctx context.Context, connector, id string, sealed []byte) error {
	return save(ctx, t, "grants", "connector_uid, id", Grant{connector, id, sealed, newRevision(), 0})
}

// LeaseGrant takes the right to refresh a grant, unless it has changed since it was read.
func (t *Tx) LeaseGrant(ctx context.Context, g *Grant, until Time) (bool, error) {
	return t.affect(ctx, "UPDATE grants SET leased_until = ? WHERE connector_uid = ? AND id = ? AND revision = ? AND leased_until = ?",
		until, g.Connector, g.ID, g.Revision, g.LeasedUntil)
}

// ReleaseGrant ends a lease with what the grant now holds. One that has changed since
// it was read stays as it is, so a late or repeated release brings back no spent token.
func (t *Tx) ReleaseGrant(ctx context.Context, g *Grant, sealed []byte) error {
	return t.exec(ctx, "UPDATE grants SET sealed = ?, revision = ?, leased_until = 0 WHERE connector_uid = ? AND id = ? AND revision = ?",
		sealed, newRevision(), g.Connector, g.ID, g.Revision)
}

// BreakGrantLeases frees every grant, which is right when no other node can exist.
func (t *Tx) BreakGrantLeases(ctx context.Context) error {
	return t.exec(ctx, "UPDATE grants SET leased_until = 0")
}

// DeleteGrant removes a grant.
func (t *Tx) DeleteGrant(ctx context.Context, connector, id string) error {
	return t.exec(ctx, "DELETE FROM grants WHERE connector_uid = ? AND id = ?", connector, id)
}

// A SignIn is one that a person has begun.
type SignIn struct {
	Key       []byte `db:"key"`
	Connector string `db:"connector_uid"`
	Browser   string `db:"browser"`
	Sealed    []byte `db:"sealed"`
	ExpiresAt Time   `db:"expires_at"`
}

// SaveSignIn adds a sign-in, and drops those that have expired.
func (t *Tx) SaveSignIn(ctx context.Context, s SignIn) error {
	if err := t.exec(ctx, "DELETE FROM sign_ins WHERE expires_at <= ?", Now()); err != nil {
		return err
	}
	return save(ctx, t, "sign_ins", "key", s)
}

// TakeSignIn removes and returns the sign-in with a key and a browser, or nil.
func (t *Tx) TakeSignIn(ctx context.Context, key []byte, browser string) (*SignIn, error) {
	return get[SignIn](ctx, t.Queries, "DELETE FROM sign_ins WHERE key = ? AND browser = ? AND expires_at > ? RETURNING *", key, browser, Now())
}

// ReturnAddresses lists where a sign-in may return the browser.
func (q Queries) ReturnAddresses(ctx context.Context) ([]string, error) {
	return list[string](ctx, q, "SELECT url FROM return_addresses ORDER BY url")
}

// SetReturnAddress puts an address on that list or takes it off, and reports whether that changed it.
func (t *Tx) SetReturnAddress(ctx context.Context, address string, listed bool) (bool, error) {
	if listed {
		return t.affect(ctx, "INSERT INTO return_addresses (url) VALUES (?) ON CONFLICT DO NOTHING", address)
	}
	return t.affect(ctx, "DELETE FROM return_addresses WHERE url = ?", address)
}
