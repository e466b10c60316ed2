package connector

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/toolwicket/toolwicket/internal/core/catalog"
	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/tooldef"
	"github.com/toolwicket/toolwicket/internal/outbound/upstream"
	"github.com/toolwicket/toolwicket/internal/state/change"
	"github.com/toolwicket/toolwicket/internal/state/store"
)

// A standing says who gives way when two tools want one name: the later one.
type standing int

const (
	named      standing = iota // It has a name, which the file leaves alone.
	pinned                     // The file names it.
	unreviewed                 // No agent has it yet, so it may be named anew.
	nameless
)

// A revision is a tool or a prompt as it is, and as it is to be. Either may be nil.
type revision struct {
	old, wanted *catalog.Tool
	standing    standing
}

// A shelf is a connector's tools, or its prompts.
type shelf struct {
	kind, key string // in the store, and in a file
	parse     func([]byte) (*tooldef.Definition, error)
	revisions []revision
}

// stock works out the revisions from what is held. With nil specs, all of that stays.
func (sh *shelf) stock(account *catalog.Account, held []*catalog.Tool, specs []ToolSpec) error {
	left := make(map[string]*catalog.Tool, len(held))
	for _, t := range held {
		left[t.Own] = t
	}
	for _, spec := range specs {
		r, err := sh.revise(account, left[spec.Own], spec)
		if err != nil {
			return fault.At(err, sh.key, spec.Own)
		}
		sh.revisions = append(sh.revisions, r)
		delete(left, spec.Own)
	}
	for _, t := range held {
		switch {
		case left[t.Own] == nil:
		case t.Reviewed == nil:
			sh.revisions = append(sh.revisions, revision{t, new(*t), unreviewed})
		case specs == nil:
			sh.revisions = append(sh.revisions, revision{t, new(*t), named})
		default:
			sh.revisions = append(sh.revisions, revision{old: t})
		}
	}
	return nil
}

func (sh *shelf) revise(account *catalog.Account, held *catalog.Tool, spec ToolSpec) (r revision, err error) {
	old := cmp.Or(held, new(catalog.Tool))
	t := &catalog.Tool{Account: account, Own: spec.Own, Name: spec.Name, ApartName: spec.ApartName, Mark: cmp.Or(spec.Mark, catalog.Unmarked), Rules: spec.Rules}
	switch r = (revision{held, t, pinned}); {
	case spec.Name != "":
	case spec.ApartName != "":
		return r, fault.At(fault.New(fault.Invalid, "apart_as needs as.").Then("Give both names, or neither."), "apart_as")
	case held == nil:
		r.standing = nameless
	default:
		t.Name, t.ApartName, r.standing = old.Name, old.ApartName, named
	}
	if t.Reviewed, err = sh.definition(spec, old.Reviewed); err != nil {
		return r, fault.At(err, "definition")
	}
	// What waits for a review goes on waiting, unless it is just what the file pins.
	if t.Offered = t.Reviewed; held != nil && old.State() != catalog.Reviewed {
		t.Offered = old.Offered
	}
	if sh.kind == store.KindPrompt {
		return r, nil
	}
	t.Mode = cmp.Or(spec.Mode, catalog.AsksFirst)
	if err := checkMode(t.Mode); err != nil {
		return r, fault.At(err, "mode")
	}
	t.Picked = *cmp.Or(spec.Picked, new(t.Mode != catalog.Off))
	if !slices.Contains([]catalog.Mark{catalog.Unmarked, catalog.Marked, catalog.Lapsed}, t.Mark) {
		return r, fault.At(fault.New(fault.Invalid, "%.40q is not the state of a mark.", t.Mark).Then("Give valid, lapsed or none."), "unattended_mark")
	}
	if len(t.Rules) > maxRules {
		return r, fault.At(errTooManyRules, "rules")
	}
	for i := 0; i < len(t.Rules) && !sameRules(t.Rules, old.Rules); i++ {
		if err := checkRule(t.Rules[i]); err != nil {
			return r, fault.At(err, "rules", strconv.Itoa(i))
		}
	}
	return r, nil
}

func (sh *shelf) definition(spec ToolSpec, reviewed *tooldef.Definition) (*tooldef.Definition, error) {
	switch {
	case reviewed != nil && (spec.Definition == "" || spec.Definition == string(reviewed.Raw)):
		return reviewed, nil
	case spec.Definition == "":
		return nil, fault.New(fault.Invalid, "The %s has no definition, and none has been reviewed.", sh.kind).Then("Accept it and export again, or leave it out.")
	case len(spec.Own) > upstream.MaxOwnName || strings.ContainsRune(spec.Own, 0):
		return nil, fault.New(fault.Invalid, "The name has more than %d bytes, or holds a NUL.", upstream.MaxOwnName).Then("Leave the %s out.", sh.kind)
	}
	def, err := sh.parse([]byte(spec.Definition))
	switch {
	case err != nil:
		return nil, err
	case def.Name != spec.Own:
		return nil, fault.New(fault.Invalid, "This defines %.80q, and stands under %.80q.", def.Name, spec.Own).Then("Use the server's own name in both places.")
	case reviewed != nil && bytes.Equal(def.Raw, reviewed.Raw):
		return reviewed, nil
	}
	return def, nil
}

func sameRules(a, b []catalog.Rule) bool {
	return slices.EqualFunc(a, b, func(a, b catalog.Rule) bool {
		a.Compiled, b.Compiled = nil, nil
		return a == b
	})
}

// holdMarks keeps a file from vouching for a change of the server's that nobody has reviewed.
func (sh *shelf) holdMarks(notes *change.Notes) {
	for _, r := range sh.revisions {
		if t := r.wanted; t != nil && t.Mark == catalog.Marked && t.State() != catalog.Reviewed && r.old.Mark != catalog.Marked {
			t.Mark = catalog.Lapsed
			notes.Warn("%.80q of %s is %s on its server, so its mark has lapsed. Review it: toolwicket connector accept %s", t.Own, t.Account.ID, t.State(), t.Account.ID)
		}
	}
}

// nameAll settles the names on one shelf of every draft, in one pass over them.
func nameAll(rules catalog.NameRules, drafts []*draft, of func(*draft) *shelf) error {
	roster := catalog.NewRoster(rules)
	var all, newcomers []*catalog.Tool
	for turn := named; turn <= nameless; turn++ {
		for _, d := range drafts {
			for _, r := range of(d).revisions {
				if r.wanted == nil || r.standing != turn {
					continue
				}
				if all = append(all, r.wanted); turn == nameless {
					newcomers = append(newcomers, r.wanted)
				} else if err := roster.Keep(r.wanted); err != nil && turn == unreviewed {
					r.wanted.ApartName, newcomers = "", append(newcomers, r.wanted)
				} else if err != nil {
					return fault.At(err, d.row.ID, of(d).key, r.wanted.Own, "as")
				}
			}
		}
	}
	roster.Complete(all, newcomers)
	return nil
}

// repinned reports whether any definition comes from the file, and so has yet to be held against the server's.
func (sh *shelf) repinned() bool {
	return slices.ContainsFunc(sh.revisions, func(r revision) bool {
		return r.old == nil || r.wanted == nil || r.wanted.Reviewed != r.old.Reviewed
	})
}

// save stores what differs.
func (sh *shelf) save(ctx context.Context, c *change.Change, row *store.Connector) error {
	var saved, gone []*catalog.Tool
	for _, r := range sh.revisions {
		switch old, t := r.old, r.wanted; {
		case t == nil:
			gone = append(gone, old)
		case old == nil, t.Name != old.Name, t.ApartName != old.ApartName, t.Reviewed != old.Reviewed,
			t.Mode != old.Mode, t.Picked != old.Picked, t.Mark != old.Mark, !sameRules(t.Rules, old.Rules):
			saved = append(saved, t)
		}
	}
	if len(saved)+len(gone) == 0 {
		return nil
	}
	if err := c.Tx.DeleteDefinitions(ctx, row.UID, sh.kind, gone...); err != nil {
		return err
	}
	if err := c.Tx.SaveDefinitions(ctx, row.UID, sh.kind, saved...); err != nil {
		return err
	}
	return c.Record(ctx, change.Action{Name: "connector.pin", Connector: row.ID, Target: sh.key},
		"%q gone, %q set", ownNames(gone), ownNames(saved))
}
