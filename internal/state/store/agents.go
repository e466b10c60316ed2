package store

import (
	"context"

	"github.com/toolwicket/toolwicket/internal/core/policy"
)

// An Agent is a named caller.
type Agent struct {
	UID            string                    `db:"uid"`
	Revision       int64                     `db:"revision"`
	Workspace      string                    `db:"workspace_id"`
	Name           string                    `db:"name"`
	Tools          JSON[policy.Entries]      `db:"tools"`
	Approved       JSON[policy.Entries]      `db:"approved"`
	Accounts       JSON[map[string][]string] `db:"accounts"`
	OpenTo         JSON[[]string]            `db:"open_to"`
	Resources      JSON[[]string]            `db:"resources"`
	Prompts        JSON[[]string]            `db:"prompts"`
	IndexThreshold *int                      `db:"index_threshold"`
	RateLimit      string                    `db:"rate_limit"`
	CreatedAt      Time                      `db:"created_at"`
}

// AgentRevisions lists every agent.
func (q Queries) AgentRevisions(ctx context.Context) ([]Revision, error) {
	return list[Revision](ctx, q, "SELECT uid, revision, workspace_id FROM agents")
}

// Agent returns one that exists.
func (q Queries) Agent(ctx context.Context, uid string) (Agent, error) {
	return value[Agent](ctx, q, "SELECT * FROM agents WHERE uid = ?", uid)
}

// SaveAgents adds or replaces agents.
func (t *Tx) SaveAgents(ctx context.Context, agents ...Agent) error {
	for i := range agents {
		agents[i].Revision = newRevision()
	}
	return save(ctx, t, "agents", "uid", agents...)
}

// DeleteAgent removes an agent with its tokens.
func (t *Tx) DeleteAgent(ctx context.Context, uid string) error {
	return t.exec(ctx, "DELETE FROM agents WHERE uid = ?", uid)
}

// A Token lets an agent call. Only its hash is kept.
type Token struct {
	ID         string `db:"id"`
	Agent      string `db:"agent_uid"`
	Person     string `db:"person_id"`
	Client     string `db:"client"`
	Hash       []byte `db:"hash"`
	Label      string `db:"label"`
	Unattended bool   `db:"unattended"`
	CreatedAt  Time   `db:"created_at"`
	ExpiresAt  Time   `db:"expires_at"`
	RevokedAt  Time   `db:"revoked_at"`
}

// Tokens returns those of an agent, oldest first.
func (q Queries) Tokens(ctx context.Context, agent string) ([]Token, error) {
	return list[Token](ctx, q, "SELECT * FROM tokens WHERE agent_uid = ? ORDER BY created_at, id", agent)
}

// SaveToken adds or replaces a token.
func (t *Tx) SaveToken(ctx context.Context, token Token) error {
	if err := save(ctx, t, "tokens", "id", token); err != nil {
		return err
	}
	return t.exec(ctx, "UPDATE agents SET revision = ? WHERE uid = ?", newRevision(), token.Agent)
}
