package workspace

import (
	"context"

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
	need := change.Admin
	if settings.ForOperators(name) {
		need = change.Operator
	}
	w, err := s.Changes.Do(ctx, scope, need, func(ctx context.Context, c *change.Change) error {
		overrides, err := c.Space.Overrides.Set(name, value)
		if err != nil {
			return err
		}
		if err := c.Tx.SaveWorkspace(ctx, store.Workspace{ID: c.Workspace, Settings: store.JSON[settings.Overrides]{V: overrides}}); err != nil {
			return err
		}
		if err := c.Reload(ctx); err != nil {
			return err
		}
		if err := s.PruneSoon(ctx, c.Tx); err != nil {
			return err
		}
		if err := s.OnSettings(ctx, c); err != nil {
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
