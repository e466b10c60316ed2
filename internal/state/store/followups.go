package store

import (
	"context"

	"github.com/toolwicket/toolwicket/internal/core/binding"
	"github.com/toolwicket/toolwicket/internal/core/catalog"
	"github.com/toolwicket/toolwicket/internal/core/verdict"
)

// A Binding ties one of a connector's follow-ups to a tool.
type Binding struct {
	Connector string             `db:"connector_uid"`
	Kind      string             `db:"kind"`
	Spec      JSON[binding.Spec] `db:"spec"`
	Mark      catalog.Mark       `db:"mark"`
}

// Bindings returns those of a connector.
func (q Queries) Bindings(ctx context.Context, connector string) ([]Binding, error) {
	return list[Binding](ctx, q, "SELECT * FROM bindings WHERE connector_uid = ? ORDER BY kind", connector)
}

// SaveBinding adds or replaces a binding.
func (t *Tx) SaveBinding(ctx context.Context, b Binding) error {
	if err := save(ctx, t, "bindings", "connector_uid, kind", b); err != nil {
		return err
	}
	return t.touchConnector(ctx, b.Connector)
}

// DeleteBindings removes a connector's binding of a kind, or all for an empty kind.
func (t *Tx) DeleteBindings(ctx context.Context, connector, kind string) error {
	if err := t.exec(ctx, "DELETE FROM bindings WHERE connector_uid = ? AND ? IN ('', kind)", connector, kind); err != nil {
		return err
	}
	return t.touchConnector(ctx, connector)
}

// A Run is a follow-up that was started.
type Run struct {
	ID           string                  `db:"id"`
	Workspace    string                  `db:"workspace_id"`
	ConnectorUID string                  `db:"connector_uid"`
	Connector    string                  `db:"connector"`
	Kind         string                  `db:"kind"`
	Name         string                  `db:"name"`
	Task         string                  `db:"task"`
	StartedBy    string                  `db:"started_by"`
	AgentUID     string                  `db:"agent_uid"`
	Token        string                  `db:"token_id"`
	Spec         JSON[binding.Spec]      `db:"spec"`
	ToolDigest   string                  `db:"tool_digest"`
	Params       JSON[map[string]string] `db:"params"`
	WindowMS     int64                   `db:"window_ms"`
	EveryMS      int64                   `db:"every_ms"`
	Taken        int                     `db:"taken"`
	Verdict      verdict.Verdict         `db:"verdict"`
	Why          string                  `db:"why"`
	Thresholds   JSON[[]float64]         `db:"thresholds"`
	CreatedAt    Time                    `db:"created_at"`
	ShippedAt    Time                    `db:"shipped_at"`
	EndedAt      Time                    `db:"ended_at"`
}

// Run returns a run, or nil.
func (q Queries) Run(ctx context.Context, id string) (*Run, error) {
	return get[Run](ctx, q, "SELECT * FROM runs WHERE id = ?", id)
}

// LockRun returns a run, or nil. Until the transaction ends no other can lock it, on any node.
func (t *Tx) LockRun(ctx context.Context, id string) (*Run, error) {
	return get[Run](ctx, t.Queries, "UPDATE runs SET taken = taken WHERE id = ? RETURNING *", id)
}

// LockActiveRuns locks a connector's runs of a kind that have not ended, or all for an empty kind.
func (t *Tx) LockActiveRuns(ctx context.Context, connector, kind string) ([]Run, error) {
	return list[Run](ctx, t.Queries, "UPDATE runs SET taken = taken WHERE connector_uid = ? AND ended_at = 0 AND ? IN ('', kind) RETURNING *", connector, kind)
}

// A RunQuery selects a workspace's runs. Empty fields select all.
type RunQuery struct {
	Workspace, Connector, AgentUID string
	Verdict                        verdict.Verdict
	Limit                          int
}

// Runs returns the newest that match.
func (q Queries) Runs(ctx context.Context, f RunQuery) ([]Run, error) {
	return list[Run](ctx, q, `SELECT * FROM runs WHERE workspace_id = ? AND ? IN ('', connector) AND ? IN ('', agent_uid) AND ? IN ('', verdict)
		ORDER BY created_at DESC, id LIMIT ?`, f.Workspace, f.Connector, f.AgentUID, string(f.Verdict), f.Limit)
}

// CountActiveRuns counts an agent's runs that have not ended, or people's for an empty agent.
func (q Queries) CountActiveRuns(ctx context.Context, workspace, agent string) (int, error) {
	return value[int](ctx, q, "SELECT COUNT(*) FROM runs WHERE workspace_id = ? AND agent_uid = ? AND ended_at = 0", workspace, agent)
}

// SaveRun adds a run, or replaces one that the transaction has locked.
func (t *Tx) SaveRun(ctx context.Context, r *Run) error { return save(ctx, t, "runs", "id", *r) }

// DeleteRun removes a run with its samples.
func (t *Tx) DeleteRun(ctx context.Context, id string) error {
	return t.exec(ctx, "DELETE FROM runs WHERE id = ?", id)
}

// A Sample is a run's nth piece of evidence. Number 0 is the baseline.
type Sample struct {
	Run      string               `db:"run_id"`
	N        int                  `db:"n"`
	TakenAt  Time                 `db:"taken_at"`
	Evidence JSON[verdict.Sample] `db:"evidence"`
}

// Samples returns a run's, in order.
func (q Queries) Samples(ctx context.Context, run string) ([]Sample, error) {
	return list[Sample](ctx, q, "SELECT * FROM samples WHERE run_id = ? ORDER BY n", run)
}

// AddSample adds one. A second with its number is an error.
func (t *Tx) AddSample(ctx context.Context, s Sample) error {
	return t.exec(ctx, "INSERT INTO samples (run_id, n, taken_at, evidence) VALUES (?, ?, ?, ?)", s.Run, s.N, s.TakenAt, s.Evidence)
}
