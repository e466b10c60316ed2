package review

import (
	"maps"
	"slices"
	"strings"

	"github.com/toolwicket/toolwicket/internal/mcptest"
)

// The model says what the gateway should do, and shares no code with it.
type model struct {
	accounts  []*account // oldest first
	agents    []*modelAgent
	threshold int
	standing  bool
}

// A spec is a definition. The zero value is none.
type spec struct {
	words    string
	readOnly bool
}

var none spec

type account struct {
	id, provider, access string
	keep, disabled       bool
	server               *mcptest.Server
	live                 map[string]spec
	tools                map[string]*tool
}

type tool struct {
	*account
	own, name, apart  string
	reviewed, offered spec
	mode, mark        string
	rule              string // the effect on flagged calls
	picked            bool
}

type modelAgent struct {
	name           string
	allow, approve entries
	accounts       map[string][]string
	threshold      int // -1 for the workspace's
}

type caller struct {
	*modelAgent
	*mcptest.Client
	unattended bool
}

type entries struct{ patterns, names, except map[string]bool }

func newEntries() entries { return entries{map[string]bool{}, map[string]bool{}, map[string]bool{}} }

func (e entries) covers(t *tool) bool {
	return !e.except[t.name] && !e.except[t.apart] &&
		(e.names[t.name] || e.names[t.apart] || e.patterns["*"] || e.patterns[t.provider+"_*"] || e.patterns[t.own])
}

func (m *model) tools(keep func(*tool) bool) (tools []*tool) {
	for _, a := range m.accounts {
		for _, own := range slices.Sorted(maps.Keys(a.tools)) {
			if keep(a.tools[own]) {
				tools = append(tools, a.tools[own])
			}
		}
	}
	return tools
}

func (m *model) named(name string) []*tool {
	return m.tools(func(t *tool) bool { return t.name == name || t.apart == name })
}

func (m *model) listedName(t *tool) string {
	specs := map[spec]bool{}
	for _, other := range m.named(t.name) {
		if other.reviewed != none && other.offered != none {
			specs[other.reviewed] = true
		}
	}
	if len(specs) > 1 {
		return t.apart
	}
	return t.name
}

func (m *model) discover(a *account, own string) {
	t := &tool{account: a, own: own, name: a.provider + "_" + own, offered: a.live[own]}
	switch siblings := m.tools(func(o *tool) bool { return o.provider == a.provider && o.own == own }); {
	case siblings != nil:
		t.name = siblings[0].name
		for _, s := range append(siblings, t) {
			s.apart = s.id + "_" + s.provider + "_" + own
		}
	case a.keep && m.named(own) == nil:
		t.name = own
	case a.keep:
		t.name = a.id + "_" + own
	}
	a.tools[own] = t
}

func (m *model) drop(t *tool) {
	delete(t.tools, t.own)
	for _, name := range []string{t.name, t.apart} {
		for _, a := range m.agents {
			if m.named(name) == nil {
				delete(a.allow.names, name)
				delete(a.approve.names, name)
			}
		}
	}
}

// probe reports whether the server offers another list than it did.
func (m *model) probe(a *account, byPerson bool) (differs bool) {
	for own := range a.live {
		if a.tools[own] == nil {
			m.discover(a, own)
			differs = true
		}
	}
	unreviewed := false
	for own, t := range a.tools {
		live, was := a.live[own], t.offered
		t.offered, differs = live, differs || live != was
		if live == none && (was == none || t.reviewed == none) {
			m.drop(t)
		} else if live != t.reviewed {
			if unreviewed = true; live != was && t.mark == "valid" {
				t.mark = "lapsed"
			}
		}
	}
	for _, t := range a.tools {
		if byPerson && unreviewed && t.mark == "valid" {
			t.mark = "lapsed"
		}
	}
	return differs
}

func (m *model) accept(a *account) {
	for _, t := range a.tools {
		if t.offered == none {
			m.drop(t)
			continue
		}
		from := t
		if t.reviewed == none {
			from = &tool{mode: "run", reviewed: spec{readOnly: true}}
			if siblings := m.tools(func(o *tool) bool { return o.name == t.name && o.reviewed != none }); siblings != nil {
				from = siblings[0]
			}
		}
		if t.mode, t.rule = from.mode, from.rule; t.mode == "run" && from.reviewed.readOnly && !t.offered.readOnly {
			t.mode = "ask"
		}
		t.reviewed = t.offered
	}
}

// decide is the policy's table.
func (m *model) decide(c caller, t *tool, flagged bool) string {
	ids, limited := c.accounts[t.provider]
	lostClaim := t.reviewed.readOnly && !t.offered.readOnly
	says := func(effect string) bool { return flagged && t.rule == effect }
	switch {
	case t.disabled, t.reviewed == none, t.offered == none, t.mode == "off",
		t.access == "read-only" && (!t.reviewed.readOnly || lostClaim), t.access == "picked" && !t.picked,
		!c.allow.covers(t), limited && !slices.Contains(ids, t.id),
		c.unattended && t.mark == "":
		return unknown
	case c.unattended && t.mark == "lapsed":
		return lapsed
	case says("deny"):
		return refused
	case says("ask"), lostClaim:
		return pending
	case !c.unattended && t.mode == "run", m.standing && (c.approve.covers(t) || says("run")):
		return ran
	}
	return pending
}

func (m *model) visible(c caller, t *tool) bool {
	outcome := m.decide(c, t, false)
	return outcome != unknown && outcome != lapsed
}

// call returns how a call ends, and the tool that it is about if there is one.
func (m *model) call(c caller, name, accountID string, flagged bool) (string, *tool) {
	known := slices.DeleteFunc(m.named(name), func(t *tool) bool { return m.decide(c, t, false) == unknown })
	usable := slices.DeleteFunc(slices.Clone(known), func(t *tool) bool { return !m.visible(c, t) })
	switch i := slices.IndexFunc(known, func(t *tool) bool { return t.id == accountID }); {
	case len(known) == 0:
		return unknown, nil
	case i >= 0:
		return m.decide(c, known[i], flagged), known[i]
	case len(usable) == 0:
		return lapsed, nil
	case len(usable) == 1 && accountID == "":
		return m.decide(c, usable[0], flagged), usable[0]
	}
	return refused, nil
}

// shown returns a caller's tools of one provider by name, and the names among them that are behind the index.
func (m *model) shown(c caller, provider string) (shown map[string][]*tool, indexed []string) {
	shown = map[string][]*tool{}
	for _, t := range m.tools(func(t *tool) bool { return t.provider == provider && m.visible(c, t) }) {
		shown[m.listedName(t)] = append(shown[m.listedName(t)], t)
	}
	threshold := c.threshold
	if threshold < 0 {
		threshold = m.threshold
	}
	for name, tools := range shown {
		if threshold > 0 && len(shown) > threshold && !slices.ContainsFunc(tools, func(t *tool) bool { return t.mark == "valid" }) {
			indexed = append(indexed, name)
		}
	}
	return shown, indexed
}

// summary is what an agent should read of the accounts' tools under one name.
func summary(tools []*tool) string {
	words := []string{tools[0].reviewed.words}
	for _, t := range tools {
		if len(tools) > 1 {
			words = append(words, t.id)
		}
	}
	return strings.Join(words, " ")
}
