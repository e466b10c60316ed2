package workspace

import (
	"context"
	"maps"
	"slices"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/settings"
	"github.com/toolwicket/toolwicket/internal/state/change"
	"github.com/toolwicket/toolwicket/internal/state/store"
)

// A Setting is one limit or switch with its value.
type Setting struct {
	Name         string `json:"name"`
	Value        string `json:"value"`
	Default      string `json:"default"`
	PerConnector bool   `json:"per_connector" doc:"A connector may have a value of its own."`
	Help         string `json:"help"`
}

func setting(d settings.Definition, overrides settings.Overrides) Setting {
	value, set := overrides[d.Name]
	if !set {
		value = d.Default
	}
	return Setting{d.Name, value, d.Default, d.PerConnector, d.Help}
}

// Settings lists a workspace's settings.
func (s *Service) Settings(scope change.Scope) ([]Setting, error) {
	w, err := s.Changes.Read(scope, change.Member)
	if err != nil {
		return nil, err
	}
	list := make([]Setting, len(settings.All))
	for i, d := range settings.All {
		list[i] = setting(d, w.Overrides)
	}
	return list, nil
}

// Set changes one setting. The value "default" resets it.
func (s *Service) Set(ctx context.Context, scope change.Scope, name, value string) (*Setting, error) {
	w, err := s.Changes.Do(ctx, scope, roleToSet(name), func(ctx context.Context, c *change.Change) error {
		overrides, err := c.Space.Overrides.Set(name, value)
		if err != nil {
			return err
		}
		if err := s.saveSettings(ctx, c, overrides); err != nil {
			return err
		}
		return c.Record(ctx, change.Action{Name: "setting.set", Target: name}, "%s", value)
	})
	if err != nil {
		return nil, err
	}
	d, err := settings.Find(name)
	return new(setting(d, w.Overrides)), err
}

func roleToSet(name string) change.Role {
	if settings.ForOperators(name) {
		return change.Operator
	}
	return change.Admin
}

func (s *Service) saveSettings(ctx context.Context, c *change.Change, overrides settings.Overrides) error {
	if err := c.Tx.SaveWorkspace(ctx, store.Workspace{ID: c.Workspace, Settings: store.JSON[settings.Overrides]{V: overrides}}); err != nil {
		return err
	}
	if err := c.Reload(ctx); err != nil {
		return err
	}
	if err := s.PruneSoon(ctx, c.Tx); err != nil {
		return err
	}
	return s.OnSettings(ctx, c)
}

// PutSettings makes the given settings the only ones that differ from their defaults.
func (s *Service) PutSettings(ctx context.Context, c *change.Change, given settings.Overrides) error {
	overrides, err := given.Checked()
	if err != nil {
		return err
	}
	changed := overrides.Differences(c.Space.Overrides)
	for _, name := range slices.Sorted(maps.Keys(changed)) {
		if err := c.Require(roleToSet(name)); err != nil {
			return fault.At(err, name)
		}
		if err := c.Record(ctx, change.Action{Name: "setting.set", Target: name}, "%s", changed[name]); err != nil {
			return err
		}
	}
	if len(changed) == 0 {
		return nil
	}
	return s.saveSettings(ctx, c, overrides)
}
