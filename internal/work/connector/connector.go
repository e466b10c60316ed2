// Package connector adds MCP servers and keeps their tools under review.
//
// Only a person brings in a server's words: a probe stores what the server
// offers beside what was reviewed, and agents get it when someone accepts that
// exact version. Servers are probed outside any transaction, so a slow one
// holds up no change.
package connector

import (
	"context"
	"iter"
	"log/slog"
	"sync"

	"github.com/toolwicket/toolwicket/internal/core/catalog"
	"github.com/toolwicket/toolwicket/internal/core/policy"
	"github.com/toolwicket/toolwicket/internal/outbound/signin"
	"github.com/toolwicket/toolwicket/internal/outbound/upstream"
	"github.com/toolwicket/toolwicket/internal/state/change"
	"github.com/toolwicket/toolwicket/internal/state/jobs"
	"github.com/toolwicket/toolwicket/internal/state/snapshot"
	"github.com/toolwicket/toolwicket/internal/state/store"
	"github.com/toolwicket/toolwicket/internal/state/vault"
	"github.com/toolwicket/toolwicket/internal/work/approval"
	"github.com/toolwicket/toolwicket/internal/work/notice"
)

// A Service does what people do with connectors and their tools.
type Service struct {
	Changes   *change.Writer
	Vault     *vault.Vault
	Jobs      *jobs.Runner
	Servers   *upstream.Pool
	SignIns   *signin.Keeper
	Approvals *approval.Desk
	Notices   *notice.Service
	Log       *slog.Logger
	// EndRuns ends a connector's follow-up runs of a kind, or all for an empty kind.
	EndRuns func(ctx context.Context, c *change.Change, connectorUID, kind, why string) error

	paces  sync.Map // connector uid → *pace
	starts starts
	checks checks
}

// Start registers the service's jobs.
func (s *Service) Start() { s.Jobs.Handle(probeJob, 32, s.probeOnSchedule) }

// Path is a connector's page in the console.
func Path(workspace, id string) string { return "/w/" + workspace + "/connectors/" + id }

// read returns a connector to an actor who has the role.
func (s *Service) read(scope change.Scope, need change.Role, name string) (*snapshot.Workspace, *snapshot.Connector, error) {
	w, err := s.Changes.Read(scope, need)
	if err != nil {
		return nil, nil, err
	}
	c, err := w.Connector(name)
	return w, c, err
}

// edit runs a change on one connector, and returns the connector afterwards.
func (s *Service) edit(ctx context.Context, scope change.Scope, name string, f func(context.Context, *change.Change, *snapshot.Connector) error) (*Detail, error) {
	return s.editAs(ctx, scope, change.Admin, name, f)
}

func (s *Service) editAs(ctx context.Context, scope change.Scope, need change.Role, name string, f func(context.Context, *change.Change, *snapshot.Connector) error) (*Detail, error) {
	w, err := s.Changes.Do(ctx, scope, need, func(ctx context.Context, c *change.Change) error {
		connector, err := c.Space.Connector(name)
		if err != nil {
			return err
		}
		name = connector.ID // f may rename it.
		return f(ctx, c, connector)
	})
	if err != nil {
		return nil, err
	}
	return s.detail(ctx, scope, w, name)
}

// nameTools names a connector's newcomers and stores them.
func nameTools(ctx context.Context, c *change.Change, connectorUID string, newcomers []*catalog.Tool) error {
	return nameAndSave(ctx, c, connectorUID, store.KindTool, c.Space.Tools(), newcomers)
}

// nameAndSave names and stores new tools or prompts, around the existing ones of their kind.
func nameAndSave(ctx context.Context, c *change.Change, connectorUID, kind string, existing iter.Seq[*catalog.Tool], newcomers []*catalog.Tool) error {
	siblings := map[string][]*catalog.Tool{}
	for _, t := range catalog.AssignNames(existing, newcomers, nameRules(c.Space)) {
		uid := c.Space.ConnectorOf(t).UID
		siblings[uid] = append(siblings[uid], t)
	}
	for uid, tools := range siblings {
		if err := c.Tx.SaveDefinitions(ctx, uid, kind, tools...); err != nil {
			return err
		}
	}
	return c.Tx.SaveDefinitions(ctx, connectorUID, kind, newcomers...)
}

func nameRules(w *snapshot.Workspace) catalog.NameRules {
	return catalog.NameRules{MaxLength: w.Settings.MaxName, Reserved: w.Settings.ReservedNames}
}

// settleAgents keeps every allowlist meaning what it did, after names have come
// or gone. edit, if set, may change each agent further, and says if it did.
func settleAgents(ctx context.Context, c *change.Change, dropped []*catalog.Tool, edit func(*snapshot.Agent, *store.Agent) bool) error {
	if err := c.Reload(ctx); err != nil {
		return err
	}
	table, gone := c.Space.Table, map[string]bool{}
	for _, t := range dropped {
		for _, name := range []string{t.Name, t.ApartName} {
			gone[name] = table.Route(name) == nil
		}
	}
	var changed []store.Agent
	for _, agent := range c.Space.Agents {
		row, edited := agent.Agent, false
		note := func(did bool) { edited = edited || did }
		for _, list := range []*store.JSON[policy.Entries]{&row.Tools, &row.Approved} {
			var did bool
			list.V, did = list.V.Pin(table)
			note(did)
			list.V, did = list.V.Forget(gone)
			note(did)
		}
		if note(edit != nil && edit(agent, &row)); edited {
			changed = append(changed, row)
		}
	}
	return c.Tx.SaveAgents(ctx, changed...)
}
