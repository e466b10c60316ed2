package store

import (
	"context"
	"math/rand/v2"

	"github.com/toolwicket/toolwicket/internal/core/settings"
)

// Version returns a number that grows with each change.
func (q Queries) Version(ctx context.Context) (int64, error) {
	return value[int64](ctx, q, "SELECT version FROM installation")
}

// Advance adds step to the version and returns it. Until the transaction ends,
// no other can advance it, even by zero, on any node.
func (t *Tx) Advance(ctx context.Context, step int64) (int64, error) {
	return value[int64](ctx, t.Queries, "UPDATE installation SET version = version + ? RETURNING version", step)
}

// NewVersion is Advance for a change, and returns the version before. The step is
// random, so that a database which was put back does not give one version to two
// configurations, whatever the nodes' clocks say.
func (t *Tx) NewVersion(ctx context.Context) (before int64, err error) {
	step := 1 + rand.Int64N(1<<30) //nolint:gosec // It need only differ from the steps that were lost.
	version, err := t.Advance(ctx, step)
	return version - step, err
}

// Keyring returns the sealed keyring, or nil if the store is new.
func (q Queries) Keyring(ctx context.Context) ([]byte, error) {
	return value[[]byte](ctx, q, "SELECT sealed FROM installation")
}

// LockKeyring is Keyring in turn with changes, on any node.
func (t *Tx) LockKeyring(ctx context.Context) ([]byte, error) {
	return value[[]byte](ctx, t.Queries, "UPDATE installation SET sealed = sealed RETURNING sealed")
}

// SaveKeyring replaces the keyring that the transaction has locked.
func (t *Tx) SaveKeyring(ctx context.Context, sealed []byte) error {
	return t.exec(ctx, "UPDATE installation SET sealed = ?", sealed)
}

// A Workspace is one team or project.
type Workspace struct {
	ID       string                   `db:"id"`
	Settings JSON[settings.Overrides] `db:"settings"`
}

// Workspaces returns them all.
func (q Queries) Workspaces(ctx context.Context) ([]Workspace, error) {
	return list[Workspace](ctx, q, "SELECT * FROM workspaces")
}

// SaveWorkspace adds or replaces a workspace.
func (t *Tx) SaveWorkspace(ctx context.Context, w Workspace) error {
	return save(ctx, t, "workspaces", "id", w)
}

// A Member is a person's role in a workspace.
type Member struct {
	Workspace string `db:"workspace_id"`
	Person    string `db:"person_id"`
	Role      string `db:"role"`
}

// Members returns those of every workspace.
func (q Queries) Members(ctx context.Context) ([]Member, error) {
	return list[Member](ctx, q, "SELECT * FROM members")
}

// SaveMember gives a person a role.
func (t *Tx) SaveMember(ctx context.Context, m Member) error {
	return save(ctx, t, "members", "workspace_id, person_id", m)
}

// A Host is an entry of the outbound allowlist.
type Host struct {
	Entry     string `db:"entry"`
	Workspace string `db:"workspace_id"` // empty for every workspace
}

// Hosts returns the outbound allowlist.
func (q Queries) Hosts(ctx context.Context) ([]Host, error) {
	return list[Host](ctx, q, "SELECT * FROM hosts ORDER BY entry, workspace_id")
}

// SaveHost adds an entry to the outbound allowlist.
func (t *Tx) SaveHost(ctx context.Context, h Host) error {
	return save(ctx, t, "hosts", "entry, workspace_id", h)
}

// DeleteHost removes an entry, and reports whether it was there.
func (t *Tx) DeleteHost(ctx context.Context, h Host) (bool, error) {
	return t.affect(ctx, "DELETE FROM hosts WHERE entry = ? AND workspace_id = ?", h.Entry, h.Workspace)
}
