package policy

import (
	"path"
	"slices"
	"strings"

	"github.com/toolwicket/toolwicket/internal/core/catalog"
	"github.com/toolwicket/toolwicket/internal/core/fault"
)

// A Pattern is an entry that may match more than one name.
type Pattern struct {
	// Text is a glob, or the ending of names after an underscore.
	Text string `json:"text"`
	// Provider, once set, keeps a glob to that provider's tools.
	Provider string `json:"provider,omitempty"`
}

// Entries are an allowlist as it is stored. Its methods return changed copies.
type Entries struct {
	Names    []string  `json:"names,omitempty"` // sorted; each matches itself alone
	Patterns []Pattern `json:"patterns,omitempty"`
	Except   []string  `json:"except,omitempty"` // sorted; taken out of what the rest covers
}

// An Allowlist is [Entries] made ready for matching.
type Allowlist struct{ Entries }

// Covers reports whether the list has the tool. An entry for the shared name
// covers it while it stands apart, too.
func (l *Allowlist) Covers(t *catalog.Tool) bool {
	if hasName(l.Except, t) {
		return false
	}
	for i := range l.Patterns {
		if l.Patterns[i].Matches(t) {
			return true
		}
	}
	return hasName(l.Names, t)
}

func hasName(sorted []string, t *catalog.Tool) bool {
	return has(sorted, t.Name) || t.ApartName != "" && has(sorted, t.ApartName)
}

func has(sorted []string, name string) bool {
	_, found := slices.BinarySearch(sorted, name)
	return found
}

// Matches reports whether the pattern covers the tool.
func (p Pattern) Matches(t *catalog.Tool) bool {
	switch {
	case p.Text == "*":
		return true
	case !isGlob(p.Text):
		stem, ok := strings.CutSuffix(t.Name, p.Text)
		return ok && (stem == "" || strings.HasSuffix(stem, "_"))
	case p.Provider != "" && p.Provider != t.Account.Provider:
		return false
	case p.Provider != "" && p.Text[len(p.Provider):] == "_*":
		return true // Own names and shortened ones, too.
	}
	matches, _ := path.Match(p.Text, t.Name) // Add has validated it.
	return matches
}

func isGlob(text string) bool { return strings.ContainsAny(text, "*?[") }

// Texts returns the entries as a person would type them, exceptions aside.
func (e Entries) Texts() []string {
	texts := make([]string, 0, len(e.Patterns)+len(e.Names))
	for _, p := range e.Patterns {
		texts = append(texts, p.Text)
	}
	return append(texts, e.Names...)
}

// WithNames adds exact names. Exceptions stay as they are.
func (e Entries) WithNames(names ...string) Entries {
	e.Names = union(e.Names, names)
	return e
}

// Add adds entries as a person typed them. Without endings, a word that is no
// glob is always an exact name.
func (e Entries) Add(table *catalog.Table, endings bool, texts ...string) (Entries, error) {
	e.Patterns, e.Except = slices.Clone(e.Patterns), slices.Clone(e.Except)
	var names []string
	for _, text := range texts {
		if err := checkEntry(text); err != nil {
			return e, err
		}
		if r := table.Route(text); r != nil && r.Tools[0].Name != text && has(e.Except, r.Tools[0].Name) {
			e = e.Tick(table, r.Tools[0]) // The exception for every account would outweigh the entry.
		}
		if i, excepted := slices.BinarySearch(e.Except, text); excepted {
			e.Except = slices.Delete(e.Except, i, i+1)
			names = append(names, text)
			continue
		}
		switch {
		case has(e.Names, text), e.patternIndex(text) >= 0:
		case isGlob(text), endings && !namesPrefixedTool(table, text):
			e.Patterns = append(e.Patterns, Pattern{Text: text})
		default:
			names = append(names, text)
		}
	}
	e, _ = e.WithNames(names...).Pin(table)
	return e, nil
}

// Replace makes texts the whole list. An entry that stays keeps its meaning.
func (e Entries) Replace(table *catalog.Table, endings bool, texts ...string) (Entries, error) {
	sorted := union(nil, texts)
	kept := Entries{
		Names:    slices.DeleteFunc(slices.Clone(e.Names), func(name string) bool { return !has(sorted, name) }),
		Patterns: slices.DeleteFunc(slices.Clone(e.Patterns), func(p Pattern) bool { return !has(sorted, p.Text) }),
	}
	return kept.Add(table, endings, texts...)
}

// Remove takes entries off the list. A tool's name that other entries still
// cover becomes an exception. It fails on a text that is neither an entry nor
// a tool, since a mistyped name would leave the tool allowed.
func (e Entries) Remove(table *catalog.Table, texts ...string) (Entries, error) {
	sorted := union(nil, texts)
	for _, text := range sorted {
		if !has(e.Names, text) && e.patternIndex(text) < 0 && table.Route(text) == nil {
			return e, fault.New(fault.NotFound, "%q is neither on the list nor the name of a tool.", text).
				Then("See the list with: toolwicket agent show NAME")
		}
	}
	e.Names = slices.DeleteFunc(slices.Clone(e.Names), func(name string) bool { return has(sorted, name) })
	e.Patterns = slices.DeleteFunc(slices.Clone(e.Patterns), func(p Pattern) bool { return has(sorted, p.Text) })
	rest := &Allowlist{e}
	e.Except = union(e.Except, slices.DeleteFunc(sorted, func(text string) bool {
		r := table.Route(text)
		return r == nil || !slices.ContainsFunc(r.Tools, rest.Covers)
	}))
	return e, nil
}

// Forget takes names that no longer mean anything off the list, so that they
// cannot come to cover another server's tool. Exceptions stay: they only narrow.
func (e Entries) Forget(gone map[string]bool) (_ Entries, changed bool) {
	if !slices.ContainsFunc(e.Names, func(name string) bool { return gone[name] }) {
		return e, false
	}
	e.Names = slices.DeleteFunc(slices.Clone(e.Names), func(name string) bool { return gone[name] })
	return e, true
}

// Pin fixes the meaning of patterns for good, so that none widens when tools
// arrive later: an ending that is a prefixed tool's whole name becomes exact,
// and a glob that starts with a provider keeps to that provider.
func (e Entries) Pin(table *catalog.Table) (_ Entries, changed bool) {
	var patterns []Pattern
	var names []string
	for _, p := range e.Patterns {
		switch {
		case !isGlob(p.Text) && namesPrefixedTool(table, p.Text):
			names, changed = append(names, p.Text), true
			continue
		case isGlob(p.Text) && p.Provider == "":
			p.Provider = providerOf(table, p.Text)
			changed = changed || p.Provider != ""
		}
		patterns = append(patterns, p)
	}
	if !changed {
		return e, false
	}
	e.Patterns = patterns
	return e.WithNames(names...), true
}

func namesPrefixedTool(table *catalog.Table, name string) bool {
	r := table.Route(name)
	return r != nil && !r.Bare()
}

// providerOf returns the longest provider that a glob starts with and whose
// tools it is about.
func providerOf(table *catalog.Table, glob string) string {
	for end := strings.LastIndexByte(glob, '_'); end > 0; end = strings.LastIndexByte(glob[:end], '_') {
		p := table.Provider(glob[:end])
		if p == nil {
			continue
		}
		matches := func(r *catalog.Route) bool { return Pattern{Text: glob}.Matches(r.Tools[0]) }
		if glob[end:] == "_*" || slices.ContainsFunc(p.Routes, matches) {
			return p.Name
		}
	}
	return ""
}

func (e Entries) patternIndex(text string) int {
	return slices.IndexFunc(e.Patterns, func(p Pattern) bool { return p.Text == text })
}

func checkEntry(text string) error {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-*?[]^"
	if _, err := path.Match(text, ""); err != nil || text == "" || len(text) > 128 || strings.Trim(text, allowed) != "" {
		return fault.New(fault.Invalid, "%.130q is not an allowlist entry.", text).
			Then("Give a tool's name (notion_search), an ending (search) or a glob (notion_*), and quote a * from the shell.")
	}
	return nil
}

func union(a, b []string) []string {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}
