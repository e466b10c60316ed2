package connector

import (
	"bytes"
	"context"
	"slices"

	"github.com/toolwicket/toolwicket/internal/core/catalog"
	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/tooldef"
	"github.com/toolwicket/toolwicket/internal/outbound/upstream"
	"github.com/toolwicket/toolwicket/internal/state/change"
	"github.com/toolwicket/toolwicket/internal/state/snapshot"
	"github.com/toolwicket/toolwicket/internal/state/store"
)

// A Prompt is one of a connector's, as a reviewer sees it. Its description and
// diff are a server's words.
type Prompt struct {
	Name        string        `json:"name" doc:"The server's own name for it."`
	AgentName   string        `json:"agent_name" doc:"The name that agents see, unless they have it from several accounts."`
	Description string        `json:"description"`
	State       catalog.State `json:"state" enum:"reviewed,new,changed,removed"`
	Withheld    string        `json:"withheld,omitempty" doc:"Why agents do not get it."`
	Diff        string        `json:"diff,omitempty" doc:"From the reviewed definition to the offered one."`
}

func promptViews(prompts []*catalog.Tool) (views []Prompt) {
	for _, p := range prompts {
		v := Prompt{Name: p.Own, AgentName: p.Name, Description: p.Latest().Description, State: p.State(), Withheld: p.Latest().Withheld}
		if v.State == catalog.New || v.State == catalog.Changed {
			v.Diff = tooldef.Diff(p.Reviewed, p.Offered)
		}
		views = append(views, v)
	}
	return views
}

// versionOf names exactly the tools and prompts that a server offers.
func versionOf(c *snapshot.Connector) string {
	return catalog.Version(slices.Concat(c.Tools, c.Prompts))
}

// prompts returns a draft's prompts, as yet unreviewed, and named as they would be in w.
func (p *probed) prompts(w *snapshot.Workspace, account *catalog.Account) []*catalog.Tool {
	prompts := catalog.Compare(account, nil, p.offer.Prompts, true).Added
	catalog.AssignNames(w.Prompts(), prompts, nameRules(w))
	return prompts
}

// addOthers stores a new connector's resources, and its prompts as reviewed.
func addOthers(ctx context.Context, c *change.Change, row *store.Connector, offer *upstream.Offer) error {
	prompts := catalog.Compare(&catalog.Account{ID: row.ID, Provider: row.Provider, KeepNames: row.KeepNames}, nil, offer.Prompts, true).Added
	for _, p := range prompts {
		p.Reviewed = p.Offered
	}
	if err := nameAndSave(ctx, c, row.UID, store.KindPrompt, c.Space.Prompts(), prompts); err != nil {
		return err
	}
	return c.Tx.SaveResources(ctx, row.UID, offer.Resources)
}

// compareResources stores what a probe found of resources, which wait for no review.
func compareResources(ctx context.Context, c *change.Change, connector *snapshot.Connector, offer *upstream.Offer) error {
	was, now := connector.Account.Resources, offer.Resources
	if was == now || was != nil && now != nil && (offer.ResourcesUnknown || bytes.Equal(was.Raw, now.Raw)) {
		return nil
	}
	if err := c.Tx.SaveResources(ctx, connector.UID, now); err != nil {
		return err
	}
	return c.Record(ctx, change.Action{Name: "connector.probe", Connector: connector.ID}, "its list of resources has changed")
}

// comparePrompts stores what a probe found of prompts, and returns that.
func comparePrompts(ctx context.Context, c *change.Change, connector *snapshot.Connector, offer *upstream.Offer) (found catalog.Findings, _ error) {
	if !offer.PromptsUnknown {
		found = catalog.Compare(connector.Account, connector.Prompts, offer.Prompts, false)
	}
	if found.Empty() {
		return found, nil
	}
	if err := savePrompts(ctx, c, connector.UID, found.Updated, found.Gone); err != nil {
		return found, err
	}
	return found, nameAndSave(ctx, c, connector.UID, store.KindPrompt, c.Space.Prompts(), found.Added)
}

func savePrompts(ctx context.Context, c *change.Change, connectorUID string, saved, gone []*catalog.Tool) error {
	if err := c.Tx.DeleteDefinitions(ctx, connectorUID, store.KindPrompt, gone...); err != nil {
		return err
	}
	return c.Tx.SaveDefinitions(ctx, connectorUID, store.KindPrompt, saved...)
}

// acceptPrompts brings in the changes to prompts that a covers, and returns their names.
func acceptPrompts(ctx context.Context, c *change.Change, connector *snapshot.Connector, a Acceptance) ([]string, error) {
	for _, own := range a.Prompts {
		if connector.Prompt(own) == nil {
			return nil, fault.New(fault.NotFound, "%s has no prompt named %.80q.", connector.ID, own).Then("See them with: toolwicket connector show %s", connector.ID)
		}
	}
	var accepted, gone []*catalog.Tool
	for _, p := range connector.Prompts {
		switch state := p.State(); {
		case state == catalog.Reviewed, !a.covers(a.Prompts, p.Own):
		case state == catalog.Removed:
			gone = append(gone, p)
		default:
			reviewed := *p
			reviewed.Reviewed, accepted = p.Offered, append(accepted, &reviewed)
		}
	}
	return ownNames(slices.Concat(accepted, gone)), savePrompts(ctx, c, connector.UID, accepted, gone)
}

// takeGrants ends an agent's claim to a removed connector's resources and
// prompts, which a later one of its id must not inherit.
func takeGrants(row *store.Agent, id string) (had bool) {
	for _, ids := range []*[]string{&row.Resources.V, &row.Prompts.V} {
		if i := slices.Index(*ids, id); i >= 0 {
			*ids, had = slices.Concat((*ids)[:i], (*ids)[i+1:]), true
		}
	}
	return had
}
