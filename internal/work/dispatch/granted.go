package dispatch

import (
	"bytes"
	"crypto/sha256"
	"slices"

	"github.com/toolwicket/toolwicket/internal/core/catalog"
	"github.com/toolwicket/toolwicket/internal/core/mcp"
	"github.com/toolwicket/toolwicket/internal/core/policy"
	"github.com/toolwicket/toolwicket/internal/state/snapshot"
	"github.com/toolwicket/toolwicket/internal/state/store"
	"github.com/toolwicket/toolwicket/internal/work/approval"
)

// sources returns the accounts whose resources a caller may read.
func sources(caller *snapshot.Caller) (s catalog.Sources) {
	for _, id := range caller.Agent.Resources.V {
		c := caller.Workspace.ConnectorByID(id)
		if c != nil && c.Account.Resources != nil && policy.DecideResources(caller.Policy(), c.Account).Verdict == policy.Runs {
			s = append(s, c.Account)
		}
	}
	return s
}

// promptOf returns the prompt that a name means to a caller, or why there is none.
// A name that several of its accounts share means none: each has its ApartName.
func promptOf(caller *snapshot.Caller, route *catalog.Route) (prompt *catalog.Tool, d policy.Decision) {
	d = policy.Decision{Verdict: policy.Hidden, Reason: policy.NotGranted}
	if route == nil {
		return nil, d
	}
	for _, p := range route.Tools {
		switch decision := policy.DecidePrompt(caller.Policy(), p); {
		case decision.Verdict == policy.Runs && prompt != nil:
			return nil, policy.Decision{Verdict: policy.Hidden, Reason: policy.BadAccount}
		case decision.Verdict == policy.Runs:
			prompt, d = p, decision
		case prompt == nil:
			d = decision
		}
	}
	return prompt, d
}

func (c *Call) namesPrompt() bool {
	return c.Method == mcp.GetPrompt || c.Method == mcp.Complete && c.Params.Object("ref").String("type") == "ref/prompt"
}

// resolve sets c.own, and returns the call of a prompt or a resource. Its
// connector is nil if the caller has no such thing.
func (c *Call) resolve() *approval.Call {
	w := c.Caller.Workspace
	call := &approval.Call{Caller: &c.Caller, Arguments: c.Arguments, Decision: policy.Decision{Verdict: policy.Hidden, Reason: policy.NotGranted}}
	var account *catalog.Account
	if c.namesPrompt() {
		var prompt *catalog.Tool
		if prompt, call.Decision = promptOf(&c.Caller, w.PromptTable.Route(c.Name)); prompt != nil {
			account, c.own = prompt.Account, prompt.Own
		}
	} else if account, c.own = sources(&c.Caller).Resolve(c.Name); account != nil {
		call.Decision = policy.DecideResources(c.Caller.Policy(), account)
	} else if c.Caller.Unattended {
		call.Decision.Reason = policy.NeverUnattended
	}
	if account != nil {
		call.Connector, c.entry.Connector = w.ConnectorByID(account.ID), account.ID
	}
	return call
}

// decideGranted is decide for a prompt or a resource.
func (d *Dispatcher) decideGranted(c *Call) Reply {
	call := c.resolve()
	if call.Connector == nil {
		return d.refuse(c, call.Decision, c.unknown())
	}
	return d.allow(c, call)
}

// unknown answers what is hidden and what does not exist alike.
func (c *Call) unknown() Reply {
	e := mcp.Error{Code: mcp.CodeInvalidParams, Message: "Unknown prompt: " + store.Text(c.Name, maxAuditedName)}
	if !c.namesPrompt() {
		e.Message, e.Data = "Resource not found", mcp.Object{mcp.StringMember("uri", c.Name)}.Append(nil)
		if c.Method != mcp.Complete {
			e.Code = mcp.CodeResourceNotFound
		}
	}
	return Reply{Error: e.JSON(), Unknown: true}
}

// ownParams returns the params of a request for a prompt or a resource, in the server's names.
func (c *Call) ownParams() mcp.Object {
	target := mcp.StringMember("uri", c.own)
	ref := mcp.Object{mcp.StringMember("type", "ref/resource"), target}
	if c.namesPrompt() {
		target = mcp.StringMember("name", c.own)
		ref = mcp.Object{mcp.StringMember("type", "ref/prompt"), target}
	}
	if c.Method == mcp.Complete {
		target = mcp.NewMember("ref", ref.Append(nil))
	}
	// A server that ignores case would obey a "Ref" that policy never saw.
	params := slices.DeleteFunc(slices.Clone(c.Params), func(m mcp.Member) bool { return bytes.EqualFold(m.Name, target.Name) })
	if params = append(params, target); c.Method == mcp.GetPrompt {
		params = append(params, mcp.NewMember("arguments", c.Arguments))
	}
	return params
}

// relink gives the resources in a connector's result the URIs by which the caller reaches them.
func relink(caller *snapshot.Caller, connectorID string, r *Reply) {
	// With one source, every URI leads there as it is.
	if r.Result == nil || len(caller.Agent.Resources.V) < 2 {
		return
	}
	s := sources(caller)
	if i := slices.IndexFunc(s, func(a *catalog.Account) bool { return a.ID == connectorID }); i >= 0 {
		r.setResult(mcp.MapURIs(r.Result, func(uri string) string { return s.URI(s[i], uri) }))
	}
}

// A Listing is a caller's list of prompts, resources or templates.
type Listing struct {
	// JSON is the array. It is shared, and must not be changed.
	JSON   []byte
	Digest [sha256.Size]byte
}

type grantedKey struct {
	table         uint64
	sight, method string
	unattended    bool
}

// Granted returns the list of a method other than tools/list. It asks no
// server, so a dead one neither delays nor shortens it.
func (d *Dispatcher) Granted(c *snapshot.Caller, method string) *Listing {
	key := grantedKey{c.Workspace.PromptTable.Serial, c.Agent.Sight, method, c.Unattended}
	return d.lists.granted.get(key, maxListBytes/2, func() (*Listing, int) {
		list := mcp.Array(listGranted(c, method)...)
		return &Listing{list, sha256.Sum256(list)}, len(list) + 300
	})
}

func listGranted(c *snapshot.Caller, method string) (elements [][]byte) {
	add := func(raw []byte, key, own, name string) {
		if name != own {
			members, _ := mcp.ParseObject(raw) // The probe has validated it.
			raw = members.With(mcp.StringMember(key, name)).Append(nil)
		}
		elements = append(elements, raw)
	}
	if method == mcp.ListPrompts {
		table := c.Workspace.PromptTable
		for p := range c.Workspace.Prompts() {
			for _, name := range []string{p.Name, p.ApartName} {
				if meant, _ := promptOf(c, table.Route(name)); meant == p {
					add(p.Reviewed.Raw, "name", p.Own, name)
					break
				}
			}
		}
		return elements
	}
	s := sources(c)
	for _, a := range s {
		list, key, rename := a.Resources.Listed, "uri", s.URI
		if method == mcp.ListTemplates {
			list, key, rename = a.Resources.Templates, "uriTemplate", s.Template
		} else if c.Workspace.ConnectorByID(a.ID).Secrets.EachPerson() {
			continue // The list is that of the admin who probed.
		}
		for _, r := range list {
			add(r.Raw, key, r.URI, rename(a, r.URI))
		}
	}
	return elements
}
