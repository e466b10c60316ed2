package policy

import (
	"slices"

	"github.com/toolwicket/toolwicket/internal/core/catalog"
)

// accountName is the name that means one account's tool and no other's.
func accountName(table *catalog.Table, t *catalog.Tool) string {
	if len(table.Route(t.Name).Tools) > 1 {
		return t.ApartName
	}
	return t.Name
}

// Tick makes the list cover one account's tool, and changes nothing else.
func (e Entries) Tick(table *catalog.Table, t *catalog.Tool) Entries {
	except := slices.Clone(e.Except)
	if has(except, t.Name) {
		for _, account := range table.Route(t.Name).Tools {
			except = append(except, accountName(table, account))
		}
	}
	e.Except = union(nil, slices.DeleteFunc(except, func(name string) bool { return name == t.Name || name == t.ApartName }))
	if (&Allowlist{e}).Covers(t) {
		return e
	}
	return e.WithNames(accountName(table, t))
}

// Untick makes the list leave out one account's tool, and changes nothing else.
func (e Entries) Untick(table *catalog.Table, t *catalog.Tool) Entries {
	name := accountName(table, t)
	e.Names = slices.DeleteFunc(slices.Clone(e.Names), func(entry string) bool { return entry == name || entry == t.ApartName })
	if (&Allowlist{e}).Covers(t) {
		e.Except = union(e.Except, []string{name})
	}
	return e
}
