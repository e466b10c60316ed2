package configfile

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/toolwicket/toolwicket/internal/core/settings"
	"github.com/toolwicket/toolwicket/internal/state/change"
	"github.com/toolwicket/toolwicket/internal/state/snapshot"
	"github.com/toolwicket/toolwicket/internal/work/agent"
	"github.com/toolwicket/toolwicket/internal/work/connector"
	"github.com/toolwicket/toolwicket/internal/work/followup"
	"github.com/toolwicket/toolwicket/internal/work/notice"
	"github.com/toolwicket/toolwicket/internal/work/workspace"
)

// What a plan does to something.
const (
	Add    = "add"
	Alter  = "change"
	Remove = "remove"
)

// A Plan is what a file changes. It holds no secret.
type Plan struct {
	ID       string   `json:"id" doc:"Pass it to apply as plan."`
	Summary  string   `json:"summary"`
	Changes  []Change `json:"changes" doc:"Removals come last."`
	Warnings []string `json:"warnings,omitempty" doc:"About the configuration that results."`
	Applied  bool     `json:"applied"`
}

// A Change is what a plan does to one thing. Its diff may hold a server's words.
type Change struct {
	Action string   `json:"action" enum:"add,change,remove"`
	Kind   string   `json:"kind" enum:"setting,host,shared host,connector,tool,prompt,follow-up,agent,channel"`
	Name   string   `json:"name"`
	Diff   string   `json:"diff,omitempty" doc:"Lines of the export, each after +, - or a space."`
	Notes  []string `json:"notes,omitempty" doc:"What the diff does not show."`
}

// A state is a workspace at one moment of a change.
type state struct {
	*file
	space       *snapshot.Workspace
	sharedHosts []string
}

func observe(ctx context.Context, c *change.Change) (*state, error) {
	f, err := describe(ctx, c.Tx.Queries, c.Snapshot, c.Scope)
	return &state{f, c.Space, workspace.HostsFor(c.Snapshot, "")}, err
}

// A comparison gathers the changes between two states.
type comparison struct {
	notes   *change.Notes
	changes []Change
	err     error
}

func compare(before, after *state, notes *change.Notes, references []Reference) (*Plan, error) {
	noteGains(notes, before.space, after.space)
	c := &comparison{notes: notes}
	c.settings(before.Settings, after.Settings)
	c.hosts("host", before.Hosts, after.Hosts)
	c.hosts("shared host", before.sharedHosts, after.sharedHosts)
	for old, now := range pairs(before.Connectors, after.Connectors) {
		c.connector(old, now)
	}
	compareAll(c, agent.Kind, "", before.Agents, after.Agents)
	compareAll(c, notice.Kind, "", before.Notices, after.Notices)
	c.noteReferences(after, references)

	plan, counts := &Plan{Warnings: notes.Warnings, Summary: "No changes"}, map[string]int{}
	var removals []Change
	for _, ch := range c.changes {
		if counts[ch.Action]++; ch.Action == Remove {
			removals = append(removals, ch)
		} else {
			plan.Changes = append(plan.Changes, ch)
		}
	}
	if plan.Changes = append(plan.Changes, removals...); len(plan.Changes) > 0 {
		plan.Summary = fmt.Sprintf("%d to add, %d to change, %d to remove", counts[Add], counts[Alter], counts[Remove])
	}
	return plan, c.err
}

func (c *comparison) settings(before, after settings.Overrides) {
	for _, name := range slices.Sorted(maps.Keys(after.Differences(before))) {
		d, _ := settings.Find(name) // Both have been checked.
		line := func(o settings.Overrides) string {
			if value, set := o[name]; set {
				return fmt.Sprintf("%q\n", value)
			}
			return fmt.Sprintf("%q (the default)\n", d.Default)
		}
		c.changes = append(c.changes, Change{Action: Alter, Kind: "setting", Name: name, Diff: "-" + line(before) + "+" + line(after)})
	}
}

func (c *comparison) hosts(kind string, before, after []string) {
	note := func(action string, entries, others []string) {
		for _, entry := range entries {
			if _, both := slices.BinarySearch(others, entry); !both {
				c.changes = append(c.changes, Change{Action: action, Kind: kind, Name: entry})
			}
		}
	}
	note(Add, after, before)
	note(Remove, before, after)
}

// connector shows a new one whole, and of any other each part that differs.
func (c *comparison) connector(old, now *connectorSpec) {
	if old == nil || now == nil {
		compareOne(c, connector.Kind, "", old, now)
		return
	}
	head := func(spec connectorSpec) *connectorSpec {
		spec.Tools, spec.Prompts, spec.Followups = nil, nil, nil
		return &spec
	}
	compareOne(c, connector.Kind, "", head(*old), head(*now))
	compareAll(c, "tool", old.ID+"/", old.Tools, now.Tools)
	compareAll(c, "prompt", old.ID+"/", old.Prompts, now.Prompts)
	compareAll(c, followup.Kind, old.ID+"/", old.Followups, now.Followups)
}

func keyOf[T any](v *T) string {
	return reflect.ValueOf(v).Elem().FieldByIndex(shapeOf(reflect.TypeFor[T]()).key).String()
}

// pairs yields the elements that have one key. Either is nil where its list has none.
func pairs[T any](before, after []T) iter.Seq2[*T, *T] {
	return func(yield func(old, now *T) bool) {
		left := make(map[string]*T, len(before))
		for i := range before {
			left[keyOf(&before[i])] = &before[i]
		}
		for i := range after {
			key := keyOf(&after[i])
			if !yield(left[key], &after[i]) {
				return
			}
			delete(left, key)
		}
		for i := range before {
			if left[keyOf(&before[i])] != nil && !yield(&before[i], nil) {
				return
			}
		}
	}
}

func compareAll[T any](c *comparison, kind, prefix string, before, after []T) {
	for old, now := range pairs(before, after) {
		compareOne(c, kind, prefix, old, now)
	}
}

func compareOne[T any](c *comparison, kind, prefix string, old, now *T) {
	ch := Change{Action: Alter, Kind: kind, Name: prefix + keyOf(cmp.Or(old, now))}
	ch.Notes = c.notes.Effects[change.Subject{Kind: kind, Name: ch.Name}]
	switch {
	case now == nil:
		ch.Action = Remove
	case old == nil:
		ch.Action, ch.Diff = Add, "+"+strings.ReplaceAll(strings.TrimSuffix(c.encode(now), "\n"), "\n", "\n+")+"\n"
	case !reflect.DeepEqual(old, now):
		ch.Diff = diff(c.encode(old), c.encode(now))
	}
	if ch.Action != Alter || ch.Diff != "" || ch.Notes != nil {
		c.changes = append(c.changes, ch)
	}
}

func (c *comparison) encode(v any) string {
	text, err := encode(v)
	c.err = cmp.Or(c.err, err)
	return text
}

// diff is a unified one without its two heading lines and its first range.
func diff(old, now string) string {
	lines := strings.SplitAfterN(udiff.Unified("", "", old, now), "\n", 4)
	return lines[len(lines)-1]
}

// noteReferences says where each variable and file goes, since a file may come from someone else.
func (c *comparison) noteReferences(after *state, references []Reference) {
	sent := map[change.Subject][]string{}
	for _, r := range references {
		subject, to := change.Subject{Kind: notice.Kind, Name: r.path[1]}, "this channel"
		if r.path[0] == "connectors" {
			subject.Kind, to = connector.Kind, connector.Destination(after.space.ConnectorByID(subject.Name))
		}
		sent[subject] = append(sent[subject], fmt.Sprintf("Line %d gives %q to %s.", r.line, r, to))
	}
	for i, ch := range c.changes {
		c.changes[i].Notes = slices.Concat(ch.Notes, sent[change.Subject{Kind: ch.Kind, Name: ch.Name}])
	}
}
