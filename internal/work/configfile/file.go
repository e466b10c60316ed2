// Package configfile keeps a workspace's configuration as a YAML file.
//
// Applying one is the features' own steps inside one change. A plan is that very
// change, rolled back, so it cannot differ from what applying does. The package
// reads no variable and no file: whoever sends a file sends what it refers to.
package configfile

import (
	"context"

	"github.com/toolwicket/toolwicket/internal/core/settings"
	"github.com/toolwicket/toolwicket/internal/state/change"
	"github.com/toolwicket/toolwicket/internal/state/snapshot"
	"github.com/toolwicket/toolwicket/internal/state/store"
	"github.com/toolwicket/toolwicket/internal/work/agent"
	"github.com/toolwicket/toolwicket/internal/work/connector"
	"github.com/toolwicket/toolwicket/internal/work/followup"
	"github.com/toolwicket/toolwicket/internal/work/notice"
	"github.com/toolwicket/toolwicket/internal/work/workspace"
)

// formatVersion changes when an older Toolwicket would misread a file.
const formatVersion = 1

// A file has sections, each of which is whole. One that is nil is left alone.
type file struct {
	Version   int                `yaml:"version"`
	Workspace string             `yaml:"workspace"`
	Settings  settings.Overrides `yaml:"settings,always"`
	Hosts     []string           `yaml:"hosts,always"`
	// SharedHosts are exported with the default workspace alone, so that the files of two do not undo each other.
	SharedHosts []string        `yaml:"shared_hosts,always"`
	Connectors  []connectorSpec `yaml:"connectors,always"`
	Agents      []agent.Spec    `yaml:"agents,always"`
	Notices     []notice.Spec   `yaml:"notices,always"`
}

type connectorSpec struct {
	connector.Spec
	Followups []followup.Spec `yaml:"followups"`
}

func describe(ctx context.Context, q store.Queries, snap *snapshot.Snapshot, scope change.Scope) (_ *file, err error) {
	w := snap.Workspaces[scope.Workspace]
	f := &file{Version: formatVersion, Workspace: w.ID, Settings: w.Overrides, Hosts: workspace.HostsFor(snap, w.ID), Agents: agent.Describe(snap, w)}
	if w.ID == snapshot.DefaultWorkspace {
		f.SharedHosts = workspace.HostsFor(snap, "")
	}
	f.Connectors = make([]connectorSpec, len(w.Connectors))
	for i, c := range w.Connectors {
		f.Connectors[i] = connectorSpec{connector.Describe(c, scope.Actor), followup.Describe(c)}
	}
	f.Notices, err = notice.Describe(ctx, q, w.ID)
	return f, err
}

const heading = "# A Toolwicket workspace. Apply it with: toolwicket apply FILE\n" +
	"# It holds no secret: {stored: ...} keeps the one that is stored in that place.\n"

// An Export is a workspace's configuration.
type Export struct {
	File string `json:"file" doc:"YAML, with references in place of secrets."`
}

// Export returns the file that would give the workspace's configuration.
func (s *Service) Export(ctx context.Context, scope change.Scope) (*Export, error) {
	snap, _, err := s.Changes.ReadSnapshot(scope, change.Admin)
	if err != nil {
		return nil, err
	}
	f, err := describe(ctx, s.Changes.Store.Queries, snap, scope)
	if err != nil {
		return nil, err
	}
	text, err := encode(f)
	if err != nil {
		return nil, err
	}
	return &Export{heading + text}, s.Changes.Note(ctx, scope, change.Action{Name: "config.export"}, "")
}
