package snapshot

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"github.com/toolwicket/toolwicket/internal/core/catalog"
	"github.com/toolwicket/toolwicket/internal/core/expr"
	"github.com/toolwicket/toolwicket/internal/core/hostlist"
	"github.com/toolwicket/toolwicket/internal/core/policy"
	"github.com/toolwicket/toolwicket/internal/core/settings"
	"github.com/toolwicket/toolwicket/internal/core/tooldef"
	"github.com/toolwicket/toolwicket/internal/state/audit"
	"github.com/toolwicket/toolwicket/internal/state/store"
	"github.com/toolwicket/toolwicket/internal/state/vault"
)

type loader struct {
	q         store.Queries
	vault     *vault.Vault
	old, next *Snapshot
	// parsing builds tools while further ones are read. It is most of a start.
	parsing errgroup.Group
}

// load reads what differs from old. q must be one view of the store.
func load(ctx context.Context, q store.Queries, v *vault.Vault, old *Snapshot) (*Snapshot, error) {
	l := &loader{q: q, vault: v, old: old, next: &Snapshot{
		Workspaces: map[string]*Workspace{},
		connectors: make(map[string]*Connector, len(old.connectors)),
		agents:     make(map[string]*Agent, len(old.agents)),
		tokens:     make(map[[32]byte]*Token, len(old.tokens)),
		open:       map[store.OpenCall]*atomic.Bool{},
	}}
	l.parsing.SetLimit(runtime.GOMAXPROCS(0))
	defer l.parsing.Wait() //nolint:errcheck // Only a step that failed has not waited.
	for _, step := range []func(context.Context) error{l.workspaces, l.members, l.hosts, l.connectors, l.agents, l.openCalls} {
		if err := step(ctx); err != nil {
			return nil, fmt.Errorf("loading the configuration: %w", err)
		}
	}
	return l.next, nil
}

func (l *loader) workspaces(ctx context.Context) (err error) {
	if l.next.Version, err = l.q.Version(ctx); err != nil {
		return err
	}
	rows, err := l.q.Workspaces(ctx)
	if err != nil {
		return err
	}
	for _, row := range rows {
		w := &Workspace{
			ID: row.ID, Overrides: row.Settings.V,
			Roles: map[string]string{}, connectors: map[string]*Connector{}, agents: map[string]*Agent{},
		}
		if old := l.old.Workspaces[w.ID]; old != nil && maps.Equal(old.Overrides, w.Overrides) {
			w.Settings = old.Settings
		} else if w.Settings, err = settings.Defaults().With(w.Overrides); err != nil {
			return err
		}
		w.MaxRequest = w.Settings.MaxRequest
		l.next.Workspaces[w.ID] = w
	}
	return nil
}

func (l *loader) members(ctx context.Context) error {
	people, err := l.q.People(ctx)
	if err != nil {
		return err
	}
	l.next.people = make(map[string]*Person, 2*len(people))
	for _, row := range people {
		p := &Person{row.ID, row.Email, row.Operator}
		l.next.people[p.ID], l.next.people[p.Email] = p, p
	}
	members, err := l.q.Members(ctx)
	for _, m := range members {
		l.next.Workspaces[m.Workspace].Roles[m.Person] = m.Role
	}
	return err
}

func (l *loader) hosts(ctx context.Context) (err error) {
	if l.next.Hosts, err = l.q.Hosts(ctx); err != nil {
		return err
	}
	entries := map[string][]hostlist.Entry{}
	for _, h := range l.next.Hosts {
		entry, err := hostlist.Parse(h.Entry)
		if err != nil {
			return err
		}
		entries[h.Workspace] = append(entries[h.Workspace], entry)
	}
	l.next.SharedHosts = hostlist.New(entries[""]...)
	for _, w := range l.next.Workspaces {
		w.Hosts = hostlist.New(slices.Concat(entries[""], entries[w.ID])...)
		if old := l.old.Workspaces[w.ID]; old != nil && old.Hosts.Equal(w.Hosts) {
			w.Hosts = old.Hosts
		}
	}
	return nil
}

func (l *loader) connectors(ctx context.Context) error {
	revisions, err := l.q.ConnectorRevisions(ctx)
	if err != nil {
		return err
	}
	for _, r := range revisions {
		w, c := l.next.Workspaces[r.Workspace], l.old.connectors[r.UID]
		if c == nil || c.Revision != r.Revision {
			c, err = l.connector(ctx, w, r.UID, c)
		} else if l.old.Workspaces[w.ID].Settings != w.Settings {
			c = new(*c)
			c.Limits, err = w.Settings.With(c.Settings.V)
		}
		if err != nil {
			return err
		}
		l.next.connectors[c.UID], w.connectors[c.ID], w.Connectors = c, c, append(w.Connectors, c)
		w.MaxRequest = max(w.MaxRequest, c.Limits.MaxRequest)
	}
	if err := l.parsing.Wait(); err != nil {
		return err
	}
	for _, w := range l.next.Workspaces {
		sameTools := func(a, b *Connector) bool { return a.Account == b.Account }
		if old := l.old.Workspaces[w.ID]; old != nil && slices.EqualFunc(old.Connectors, w.Connectors, sameTools) {
			w.Table, w.PromptTable = old.Table, old.PromptTable
			continue
		}
		accounts := make([]*catalog.Account, len(w.Connectors))
		for i, c := range w.Connectors {
			accounts[i] = c.Account
		}
		w.Table, w.PromptTable = catalog.NewTable(accounts, w.Tools()), catalog.NewTable(accounts, w.Prompts())
	}
	return nil
}

func (l *loader) connector(ctx context.Context, w *Workspace, uid string, old *Connector) (*Connector, error) {
	row, err := l.q.Connector(ctx, uid)
	if err != nil {
		return nil, err
	}
	c := &Connector{Connector: row, Account: &catalog.Account{
		ID: row.ID, Provider: row.Provider, KeepNames: row.KeepNames, Disabled: row.Disabled, Access: row.Access,
	}}
	if c.Limits, err = w.Settings.With(row.Settings.V); err != nil {
		return nil, err
	}
	if old != nil && bytes.Equal(old.Sealed, row.Sealed) {
		c.Secrets = old.Secrets
	} else if c.Secrets, err = unsealSecrets(l.vault, &row); err != nil {
		return nil, err
	}
	if row.Category != "" {
		if c.Bindings, err = l.q.Bindings(ctx, uid); err != nil {
			return nil, err
		}
	}
	if old == nil {
		old = new(Connector)
	}
	if c.Tools, err = l.definitions(ctx, c, store.KindTool, tooldef.Parse, old.Tools); err != nil {
		return nil, err
	}
	if c.Prompts, err = l.definitions(ctx, c, store.KindPrompt, tooldef.ParsePrompt, old.Prompts); err != nil {
		return nil, err
	}
	rows, err := l.q.Definitions(ctx, uid, store.KindResources)
	if len(rows) > 0 && !rows[0].Removed {
		c.Account.Resources = catalog.ParseResources(rows[0].Offered)
	}
	return c, err
}

type parser func(raw []byte) (*tooldef.Definition, error)

// definitions returns a connector's tools or prompts, by own name. They are there once parsing is done.
func (l *loader) definitions(ctx context.Context, c *Connector, kind string, parse parser, old []*catalog.Tool) ([]*catalog.Tool, error) {
	rows, err := l.q.Definitions(ctx, c.UID, kind)
	if err != nil {
		return nil, err
	}
	// Sorted here, because the two databases collate differently.
	slices.SortFunc(rows, func(a, b store.Definition) int { return cmp.Compare(a.Own, b.Own) })
	tools := make([]*catalog.Tool, len(rows))
	l.parsing.Go(func() (err error) {
		for i := range rows {
			if tools[i], err = tool(c.Account, &rows[i], parse, find(old, rows[i].Own)); err != nil {
				return fmt.Errorf("%s %q of connector %s: %w", kind, rows[i].Own, c.ID, err)
			}
		}
		return nil
	})
	return tools, nil
}

// Tool returns the tool that the server calls own, or nil.
func (c *Connector) Tool(own string) *catalog.Tool { return find(c.Tools, own) }

// Prompt returns the prompt that the server calls own, or nil.
func (c *Connector) Prompt(own string) *catalog.Tool { return find(c.Prompts, own) }

func find(tools []*catalog.Tool, own string) *catalog.Tool {
	i, found := slices.BinarySearchFunc(tools, own, func(t *catalog.Tool, own string) int { return cmp.Compare(t.Own, own) })
	if !found {
		return nil
	}
	return tools[i]
}

// tool builds a tool, taking what was parsed or compiled for old where it still holds.
func tool(account *catalog.Account, row *store.Definition, parseNew parser, old *catalog.Tool) (_ *catalog.Tool, err error) {
	if old == nil {
		old = new(catalog.Tool)
	}
	parse := func(raw []byte) (*tooldef.Definition, error) {
		if raw == nil {
			return nil, nil
		}
		for _, known := range []*tooldef.Definition{old.Reviewed, old.Offered} {
			if known != nil && bytes.Equal(known.Raw, raw) {
				return known, nil
			}
		}
		def, err := parseNew(raw)
		if err == nil && len(row.Repairs.V) > 0 {
			def.Repairs = row.Repairs.V // What is stored is already repaired.
		}
		return def, err
	}
	t := &catalog.Tool{
		Account: account, Own: row.Own, Name: row.Name, ApartName: row.ApartName,
		Mode: row.Mode, Picked: row.Picked, Mark: row.Mark, Rules: row.Rules.V,
	}
	if t.Reviewed, err = parse(row.Reviewed); err != nil {
		return nil, err
	}
	if t.Offered, err = parse(row.Offered); err != nil {
		return nil, err
	}
	if t.Offered == nil && !row.Removed {
		t.Offered = t.Reviewed
	}
	for i := range t.Rules {
		rule := &t.Rules[i]
		if j := slices.IndexFunc(old.Rules, func(r catalog.Rule) bool { return r.When == rule.When }); j >= 0 {
			rule.Compiled = old.Rules[j].Compiled
		} else if rule.Compiled, err = expr.CompileRule(rule.When); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (l *loader) agents(ctx context.Context) error {
	revisions, err := l.q.AgentRevisions(ctx)
	if err != nil {
		return err
	}
	for _, r := range revisions {
		w, a := l.next.Workspaces[r.Workspace], l.old.agents[r.UID]
		if a == nil || a.Revision != r.Revision {
			if a, err = l.agent(ctx, r.UID); err != nil {
				return err
			}
		}
		l.next.agents[a.UID], w.agents[a.Name], w.Agents = a, a, append(w.Agents, a)
		l.next.hasOpenAgent = l.next.hasOpenAgent || len(a.OpenTo.V) > 0
		for _, t := range a.Tokens {
			if t.RevokedAt == 0 {
				l.next.tokens[[32]byte(t.Hash)] = t
			}
		}
	}
	for _, w := range l.next.Workspaces {
		slices.SortFunc(w.Agents, func(a, b *Agent) int { return cmp.Compare(a.Name, b.Name) })
	}
	return nil
}

func (l *loader) agent(ctx context.Context, uid string) (*Agent, error) {
	row, err := l.q.Agent(ctx, uid)
	if err != nil {
		return nil, err
	}
	a := &Agent{Agent: row, Actor: audit.AgentActor(row.Name), Policy: &policy.Agent{
		Tools: &policy.Allowlist{Entries: row.Tools.V}, Approved: &policy.Allowlist{Entries: row.Approved.V}, Accounts: row.Accounts.V,
		Resources: row.Resources.V, Prompts: row.Prompts.V,
	}}
	if a.Rate, err = settings.ParseRate(row.RateLimit); err != nil {
		return nil, err
	}
	sight := sha256.New()
	if err := json.MarshalWrite(sight, []any{row.Tools.V, row.Approved.V, row.Accounts.V, row.Resources.V, row.Prompts.V}, json.Deterministic(true)); err != nil {
		return nil, err
	}
	a.Sight = string(sight.Sum(nil))
	tokens, err := l.q.Tokens(ctx, uid)
	for _, t := range tokens {
		a.Tokens = append(a.Tokens, &Token{t, a})
	}
	return a, err
}

func (l *loader) openCalls(ctx context.Context) error {
	calls, err := l.q.OpenCalls(ctx)
	flags := make([]atomic.Bool, len(calls))
	for i, call := range calls {
		flags[i].Store(true)
		l.next.open[call] = &flags[i]
	}
	return err
}
