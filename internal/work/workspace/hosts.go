package workspace

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/hostlist"
	"github.com/toolwicket/toolwicket/internal/state/change"
	"github.com/toolwicket/toolwicket/internal/state/snapshot"
	"github.com/toolwicket/toolwicket/internal/state/store"
)

// A Host is an entry of the outbound allowlist.
type Host struct {
	Host      string `json:"host" doc:"A name, an address or a range, with or without a port."`
	Workspace string `json:"workspace,omitempty" doc:"The only workspace that may reach it. By default all may."`
}

// Hosts lists the entries that apply to a workspace; for an operator, all.
func (s *Service) Hosts(scope change.Scope) ([]Host, error) {
	snap, _, err := s.Changes.ReadSnapshot(scope, change.Admin)
	if err != nil {
		return nil, err
	}
	var list []Host
	for _, h := range snap.Hosts {
		if scope.Actor.Operator || h.Workspace == "" || h.Workspace == scope.Workspace {
			list = append(list, Host{h.Entry, h.Workspace})
		}
	}
	return list, nil
}

// editHost runs a change on an entry, which only an operator may. It is
// recorded in the workspace that the entry names, if any.
func (s *Service) editHost(ctx context.Context, scope change.Scope, h Host, action string, f func(context.Context, *change.Change, store.Host) (bool, error)) (*Host, error) {
	scope.Workspace = cmp.Or(h.Workspace, scope.Workspace)
	_, err := s.Changes.Do(ctx, scope, change.Operator, func(ctx context.Context, c *change.Change) error {
		entry, err := hostlist.Parse(h.Host)
		if err != nil {
			return err
		}
		h.Host = entry.String()
		if changed, err := f(ctx, c, store.Host{Entry: h.Host, Workspace: h.Workspace}); err != nil || !changed {
			return err
		}
		return recordHost(ctx, c, action, h)
	})
	return &h, err
}

func recordHost(ctx context.Context, c *change.Change, action string, h Host) error {
	return c.Record(ctx, change.Action{Name: action, Target: h.Host}, "for %s", cmp.Or(h.Workspace, "every workspace"))
}

// AllowHost adds an entry to the outbound allowlist.
func (s *Service) AllowHost(ctx context.Context, scope change.Scope, h Host) (*Host, error) {
	return s.editHost(ctx, scope, h, "host.allow", func(ctx context.Context, c *change.Change, row store.Host) (bool, error) {
		return !slices.Contains(c.Snapshot.Hosts, row), c.Tx.SaveHost(ctx, row)
	})
}

// RemoveHost removes an entry. Connections made under it are not used again.
func (s *Service) RemoveHost(ctx context.Context, scope change.Scope, h Host) (*Host, error) {
	return s.editHost(ctx, scope, h, "host.remove", func(ctx context.Context, c *change.Change, row store.Host) (bool, error) {
		found, err := c.Tx.DeleteHost(ctx, row)
		if err == nil && !found {
			err = fault.New(fault.NotFound, "%s is not on the outbound allowlist for %s.", row.Entry, cmp.Or(row.Workspace, "every workspace")).
				Then("See the entries with: toolwicket host list")
		}
		return found, err
	})
}

// HostsFor returns, sorted, the entries for one workspace alone, or for all if it is empty.
func HostsFor(snap *snapshot.Snapshot, workspace string) []string {
	entries := []string{}
	for _, h := range snap.Hosts {
		if h.Workspace == workspace {
			entries = append(entries, h.Entry)
		}
	}
	slices.Sort(entries) // The two databases collate differently.
	return entries
}

// PutHosts makes the given entries those of [HostsFor]. Any difference takes an operator.
func PutHosts(ctx context.Context, c *change.Change, workspace string, given []string) error {
	held, wanted := HostsFor(c.Snapshot, workspace), map[string]bool{}
	for i, text := range given {
		entry, err := hostlist.Parse(text)
		if err != nil {
			return fault.At(err, strconv.Itoa(i))
		}
		h := Host{entry.String(), workspace}
		_, listed := slices.BinarySearch(held, h.Host)
		if listed, wanted[h.Host] = listed || wanted[h.Host], true; listed {
			continue
		}
		if err := c.Require(change.Operator); err != nil {
			return fault.At(err, strconv.Itoa(i))
		}
		if err := c.Tx.SaveHost(ctx, store.Host{Entry: h.Host, Workspace: workspace}); err != nil {
			return err
		}
		if err := recordHost(ctx, c, "host.allow", h); err != nil {
			return err
		}
	}
	for _, entry := range slices.DeleteFunc(held, func(entry string) bool { return wanted[entry] }) {
		if err := c.Require(change.Operator); err != nil {
			return fault.From(err).Then("The file leaves out %s. List it, or leave out the whole list.", entry)
		}
		if _, err := c.Tx.DeleteHost(ctx, store.Host{Entry: entry, Workspace: workspace}); err != nil {
			return err
		}
		if err := recordHost(ctx, c, "host.remove", Host{entry, workspace}); err != nil {
			return err
		}
	}
	return nil
}
