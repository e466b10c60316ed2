package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/toolwicket/toolwicket/internal/core/catalog"
	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/policy"
	"github.com/toolwicket/toolwicket/internal/core/settings"
	"github.com/toolwicket/toolwicket/internal/state/change"
	"github.com/toolwicket/toolwicket/internal/state/snapshot"
	"github.com/toolwicket/toolwicket/internal/state/store"
)

// Kind is what plans and their notes call an agent.
const Kind = "agent"

// A Spec is an agent as a configuration file has it. Tokens are no part of it.
type Spec struct {
	Name           string              `yaml:",key"`
	Allow          []policy.Written    `yaml:"allow,always"`
	Except         []string            `yaml:"except"`
	Approve        []policy.Written    `yaml:"approve"`
	ApproveExcept  []string            `yaml:"approve_except"`
	Accounts       map[string][]string `yaml:"accounts"`
	Resources      []string            `yaml:"resources"`
	Prompts        []string            `yaml:"prompts"`
	OpenTo         []string            `yaml:"open_to"`
	IndexThreshold *int                `yaml:"index_threshold"`
	RateLimit      string              `yaml:"rate_limit"`
}

// Describe returns the specs of a workspace's agents.
func Describe(snap *snapshot.Snapshot, w *snapshot.Workspace) []Spec {
	table, specs := reviewedTable(w), make([]Spec, len(w.Agents))
	for i, a := range w.Agents {
		specs[i] = describe(snap, table, &a.Agent)
	}
	return specs
}

// reviewedTable routes only the tools that a file has, so that the file means the same wherever it is applied.
func reviewedTable(w *snapshot.Workspace) *catalog.Table {
	all := slices.Collect(w.Tools())
	reviewed := slices.DeleteFunc(slices.Clone(all), func(t *catalog.Tool) bool { return t.Reviewed == nil })
	if len(reviewed) == len(all) {
		return w.Table
	}
	accounts := make([]*catalog.Account, len(w.Connectors))
	for i, c := range w.Connectors {
		accounts[i] = c.Account
	}
	return catalog.NewTable(accounts, slices.Values(reviewed))
}

func sorted(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }

func describe(snap *snapshot.Snapshot, table *catalog.Table, row *store.Agent) Spec {
	spec := Spec{
		Name: row.Name, Allow: row.Tools.V.Write(table), Except: sorted(row.Tools.V.Except), Approve: row.Approved.V.Write(table), ApproveExcept: sorted(row.Approved.V.Except),
		Accounts: map[string][]string{}, Resources: sorted(row.Resources.V), Prompts: sorted(row.Prompts.V),
		OpenTo: sorted(append(openTo(snap, row), awaited(row)...)), IndexThreshold: row.IndexThreshold, RateLimit: row.RateLimit,
	}
	for provider, ids := range row.Accounts.V {
		spec.Accounts[provider] = sorted(ids)
	}
	return spec
}

// Put makes the specs the workspace's only agents, as a step of a change. New ones have no token.
func (s *Service) Put(ctx context.Context, c *change.Change, specs []Spec, notes *change.Notes) error {
	table, wanted := reviewedTable(c.Space), map[string]bool{}
	for i := range specs {
		if err := put(ctx, c, table, &specs[i], notes); err != nil {
			return fault.At(err, specs[i].Name)
		}
		wanted[specs[i].Name] = true
	}
	for _, a := range c.Space.Agents {
		if wanted[a.Name] {
			continue
		}
		if err := s.remove(ctx, c, a); err != nil {
			return err
		}
		if slices.ContainsFunc(a.Tokens, func(t *snapshot.Token) bool { return t.Valid(time.Now()) }) {
			notes.Effect(Kind, a.Name, "Ends its tokens and its waiting calls.")
		}
	}
	return nil
}

func put(ctx context.Context, c *change.Change, table *catalog.Table, spec *Spec, notes *change.Notes) error {
	if err := checkName(spec.Name); err != nil {
		return err
	}
	old, action := store.Agent{UID: rand.Text(), Workspace: c.Workspace, Name: spec.Name, CreatedAt: store.Now()}, "agent.add"
	if a, err := c.Space.Agent(spec.Name); err == nil {
		old, action = a.Agent, "agent.set"
	}
	row := old
	if err := cmp.Or(spec.fillLists(c.Space, table, &row), spec.fillRest(c, &row)); err != nil {
		return err
	}
	for _, list := range []policy.Entries{row.Tools.V, row.Approved.V} {
		for _, name := range slices.Concat(list.Names, list.Except) {
			if c.Space.Table.Route(name) == nil {
				notes.Warn("The agent %s lists %s, which names no tool at present.", spec.Name, name)
			}
		}
	}
	joined := false
	for _, email := range awaited(&old) {
		if slices.Contains(openTo(c.Snapshot, &row), email) {
			joined = true
			notes.Effect(Kind, spec.Name, "Opens it to %s, who is a member now.", email)
		}
	}
	for _, email := range awaited(&row) {
		notes.Warn("%s is no member, so the agent %s is not open to them. Apply the file again once they have joined.", email, spec.Name)
	}
	now := describe(c.Snapshot, table, &row)
	if action == "agent.set" && !joined && reflect.DeepEqual(now, describe(c.Snapshot, table, &old)) {
		return nil
	}
	if err := c.Tx.SaveAgents(ctx, row); err != nil {
		return err
	}
	return c.Record(ctx, change.Action{Name: action, Target: row.Name},
		"from a file: open to %v; accounts %v; resources of %v; prompts of %v; approve %v except %v; allow %v except %v",
		now.OpenTo, now.Accounts, now.Resources, now.Prompts, row.Approved.V.Texts(), now.ApproveExcept, row.Tools.V.Texts(), now.Except)
}

func (spec *Spec) fillLists(w *snapshot.Workspace, table *catalog.Table, row *store.Agent) error {
	for i, entry := range spec.Approve {
		if entry.Ending != "" {
			return fault.At(fault.New(fault.Invalid, "The approval allowlist takes no endings.").Then("Give whole names and globs."), "approve", strconv.Itoa(i))
		}
	}
	fill := func(list *policy.Entries, entries []policy.Written, key string, except []string, exceptKey string) (err error) {
		if *list, err = list.Read(table, entries); err != nil {
			return fault.At(err, key)
		}
		if *list, err = list.WithExceptions(except); err != nil {
			return fault.At(err, exceptKey)
		}
		*list, _ = list.Pin(w.Table)
		return nil
	}
	return cmp.Or(fill(&row.Tools.V, spec.Allow, "allow", spec.Except, "except"), fill(&row.Approved.V, spec.Approve, "approve", spec.ApproveExcept, "approve_except"))
}

func (spec *Spec) fillRest(c *change.Change, row *store.Agent) (err error) {
	// ids is connectorIDs with the place of a mistake, for one provider if that is given.
	ids := func(names []string, provider string, path ...string) ([]string, error) {
		for i, name := range names {
			connector, err := c.Space.Connector(name)
			if err == nil && provider != "" && connector.Provider != provider {
				err = fault.New(fault.Invalid, "%s is of the provider %s.", connector.ID, connector.Provider).Then("List it under that.")
			}
			if err != nil {
				return nil, fault.At(fault.At(err, strconv.Itoa(i)), path...)
			}
		}
		return connectorIDs(c.Space, names)
	}
	row.Accounts.V = map[string][]string{}
	for _, provider := range slices.Sorted(maps.Keys(spec.Accounts)) {
		if row.Accounts.V[provider], err = ids(spec.Accounts[provider], provider, "accounts", provider); err != nil {
			return err
		}
	}
	if row.Resources.V, err = ids(spec.Resources, "", "resources"); err != nil {
		return err
	}
	if row.Prompts.V, err = ids(spec.Prompts, "", "prompts"); err != nil {
		return err
	}
	row.OpenTo.V = nil
	for i, name := range spec.OpenTo {
		opening, err := peopleNamed(c.Snapshot, c.Workspace, []string{name})
		if err != nil && strings.Contains(name, "@") {
			opening = []string{awaitedPrefix + strings.ToLower(name)}
		} else if err != nil {
			return fault.At(err, "open_to", strconv.Itoa(i))
		}
		row.OpenTo.V = append(row.OpenTo.V, opening...)
	}
	row.OpenTo.V = sorted(row.OpenTo.V)
	if row.IndexThreshold = spec.IndexThreshold; row.IndexThreshold != nil && *row.IndexThreshold < 0 {
		return fault.At(fault.New(fault.Invalid, "The index threshold is below 0.").Then("Give 0 for no index, or leave it out for the workspace's."), "index_threshold")
	}
	rate, err := settings.ParseRate(spec.RateLimit)
	row.RateLimit = rate.String()
	return fault.At(err, "rate_limit")
}
