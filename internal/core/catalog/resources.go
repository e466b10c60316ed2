package catalog

import (
	"slices"
	"strings"

	"github.com/toolwicket/toolwicket/internal/core/mcp"
)

// Resources are what a server last listed of its resources and their templates.
type Resources struct {
	// Raw holds both lists, as [ParseResources] reads them.
	Raw               []byte
	Listed, Templates []Resource // by URI

	schemes map[string]bool
}

// A Resource is one element of either list.
type Resource struct {
	URI string
	Raw []byte
}

// NewResources takes the elements of a server's two lists, in any order.
func NewResources(listed, templates []Resource) *Resources {
	array := func(list []Resource) []byte {
		var elements [][]byte
		for _, r := range slices.SortedFunc(slices.Values(list), func(a, b Resource) int { return strings.Compare(a.URI, b.URI) }) {
			elements = append(elements, r.Raw)
		}
		return mcp.Array(elements...)
	}
	return ParseResources(mcp.Object{mcp.NewMember("uri", array(listed)), mcp.NewMember("uriTemplate", array(templates))}.Append(nil))
}

// ParseResources reads the Raw of earlier Resources.
func ParseResources(raw []byte) *Resources {
	r := &Resources{Raw: raw, schemes: map[string]bool{}}
	lists, _ := mcp.ParseObject(raw)
	read := func(key string) (list []Resource) {
		elements, _ := mcp.Elements(lists.Get(key))
		for _, element := range elements {
			members, _ := mcp.ParseObject(element)
			uri := members.String(key)
			list, r.schemes[scheme(uri)] = append(list, Resource{uri, element}), true
		}
		return list
	}
	r.Listed, r.Templates = read("uri"), read("uriTemplate")
	return r
}

func scheme(uri string) string {
	name, _, _ := strings.Cut(uri, ":")
	return name
}

// stem is the part of a template that all its URIs start with.
func stem(template string) string {
	literal, _, _ := strings.Cut(template, "{")
	return literal
}

// first returns the least URI listed that is not less than from.
func (r *Resources) first(from string) (uri string, found bool) {
	i, _ := slices.BinarySearchFunc(r.Listed, from, func(l Resource, uri string) int { return strings.Compare(l.URI, uri) })
	if i == len(r.Listed) {
		return "", false
	}
	return r.Listed[i].URI, true
}

func (r *Resources) claims(uri string) bool {
	listed, found := r.first(uri)
	return found && listed == uri || slices.ContainsFunc(r.Templates, func(t Resource) bool { return strings.HasPrefix(uri, stem(t.URI)) })
}

// claimsUnder reports whether r claims any URI that starts with prefix.
func (r *Resources) claimsUnder(prefix string) bool {
	listed, found := r.first(prefix)
	return found && strings.HasPrefix(listed, prefix) || r.claims(prefix) ||
		slices.ContainsFunc(r.Templates, func(t Resource) bool { return strings.HasPrefix(stem(t.URI), prefix) })
}

// ownScheme starts a URI that names its connector: toolwicket://CONNECTOR/URI.
const ownScheme = OwnProvider + "://"

// Sources are the accounts whose resources one caller may read.
//
// A URI that several of them claim belongs to none, so that no server can take
// over another's by listing it. Each then has it under a URI that names it.
type Sources []*Account

// Resolve returns the account that a caller's URI or template means, or nil,
// and the server's own form of it.
func (s Sources) Resolve(uri string) (_ *Account, own string) {
	if rest, ours := strings.CutPrefix(uri, ownScheme); ours {
		id, own, _ := strings.Cut(rest, "/")
		// Another id may be that of a Toolwicket behind this one.
		if owner, found := s.only(func(a *Account) bool { return a.ID == id }); found {
			return owner, own
		}
	}
	if len(s) == 1 {
		return s[0], uri
	}
	owner, claimed := s.only(func(a *Account) bool { return a.Resources.claims(uri) })
	if !claimed {
		owner, _ = s.only(func(a *Account) bool { return a.Resources.schemes[scheme(uri)] })
	}
	return owner, uri
}

// only returns the account that matches, unless several do, and whether any does.
func (s Sources) only(match func(*Account) bool) (_ *Account, matched bool) {
	i := slices.IndexFunc(s, match)
	if i < 0 || slices.ContainsFunc(s[i+1:], match) {
		return nil, i >= 0
	}
	return s[i], true
}

// URI returns the URI by which the caller reaches one of an account's resources.
func (s Sources) URI(a *Account, own string) string {
	owner, resolved := s.Resolve(own)
	// A client fetches a link to the web by itself.
	web := (scheme(own) == "https" || scheme(own) == "http") && !a.Resources.claims(own)
	if owner == a && resolved == own || web {
		return own
	}
	return ownScheme + a.ID + "/" + own
}

// Template is URI for a template, every expansion of which must reach the account.
func (s Sources) Template(a *Account, own string) string {
	clashes := func(other *Account) bool { return other != a && other.Resources.claimsUnder(stem(own)) }
	if slices.ContainsFunc(s, clashes) || strings.HasPrefix(own, ownScheme) {
		return ownScheme + a.ID + "/" + own
	}
	return own
}
