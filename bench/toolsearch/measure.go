package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/toolwicket/toolwicket/internal/core/catalog"
	"github.com/toolwicket/toolwicket/internal/core/settings"
	"github.com/toolwicket/toolwicket/internal/core/tooldef"
	"github.com/toolwicket/toolwicket/internal/core/toolindex"
)

// A collection is tools that are searched together.
type collection struct {
	entries []toolindex.Entry
	labels  []string // server/tool, for each entry
	index   *toolindex.Index
}

// add adds a server's tools as agents get them: under their given names, less those withheld.
func (c *collection) add(provider string, defs []*tooldef.Definition) {
	account := &catalog.Account{ID: provider, Provider: provider}
	var tools []*catalog.Tool
	for _, def := range defs {
		if def.Withheld == "" {
			tools = append(tools, &catalog.Tool{Account: account, Own: def.Name, Reviewed: def})
		}
	}
	catalog.AssignNames(slices.Values([]*catalog.Tool{}), tools, catalog.NameRules{MaxLength: settings.Defaults().MaxName})
	slices.SortFunc(tools, func(a, b *catalog.Tool) int { return strings.Compare(a.Name, b.Name) })
	for _, t := range tools {
		c.entries = append(c.entries, toolindex.Entry{Name: t.Name, Def: t.Reviewed})
		c.labels = append(c.labels, provider+"/"+t.Own)
	}
	c.index = toolindex.New(c.entries)
}

func (c *collection) search(text string) (labels []string) {
	for _, i := range c.index.Search(text, top, nil) {
		labels = append(labels, c.labels[i])
	}
	return labels
}

// A tally counts how queries fared.
type tally struct {
	total, first int
	misses       []string
}

func (t *tally) count(q query, found []string) {
	t.total++
	switch slices.IndexFunc(found, func(label string) bool { return slices.Contains(q.right, label) }) {
	case 0:
		t.first++
	case -1:
		t.misses = append(t.misses, fmt.Sprintf("  %q\n    want %s\n    got  %s\n", q.text, strings.Join(q.right, " "), strings.Join(found, " ")))
	}
}

func (t tally) String() string {
	share := func(n int) string {
		return fmt.Sprintf("%d of %d (%.1f%%)", n, t.total, 100*float64(n)/float64(t.total))
	}
	return fmt.Sprintf("%s in the top %d, %s first", share(t.total-len(t.misses)), top, share(t.first))
}
