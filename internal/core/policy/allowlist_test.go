package policy

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/toolwicket/toolwicket/internal/core/catalog"
	"github.com/toolwicket/toolwicket/internal/core/fault"
)

// A workspace settles its one allowlist after each change, as the connector service does.
type workspace struct {
	accounts []*catalog.Account
	tools    []*catalog.Tool
	list     Allowlist
}

func (w *workspace) table() *catalog.Table {
	return catalog.NewTable(w.accounts, slices.Values(w.tools))
}

func (w *workspace) connect(id, provider string, keep bool, owns ...string) {
	account := &catalog.Account{ID: id, Provider: provider, KeepNames: keep}
	var added []*catalog.Tool
	for _, own := range owns {
		added = append(added, &catalog.Tool{Account: account, Own: own})
	}
	for _, updated := range catalog.AssignNames(slices.Values(w.tools), added, catalog.NameRules{MaxLength: 47}) {
		*w.tools[slices.IndexFunc(w.tools, func(t *catalog.Tool) bool { return t.Account == updated.Account && t.Own == updated.Own })] = *updated
	}
	w.accounts, w.tools = append(w.accounts, account), append(w.tools, added...)
	w.list.Entries, _ = w.list.Pin(w.table())
}

func (w *workspace) remove(id string) {
	before := slices.Clone(w.tools)
	w.accounts = slices.DeleteFunc(w.accounts, func(a *catalog.Account) bool { return a.ID == id })
	w.tools = slices.DeleteFunc(w.tools, func(t *catalog.Tool) bool { return t.Account.ID == id })
	table, gone := w.table(), map[string]bool{}
	for _, t := range before {
		gone[t.Name], gone[t.ApartName] = table.Route(t.Name) == nil, table.Route(t.ApartName) == nil
	}
	w.list.Entries, _ = w.list.Pin(table)
	w.list.Entries, _ = w.list.Forget(gone)
}

func (w *workspace) allow(texts ...string) {
	w.list.Entries = must(w.list.Add(w.table(), true, texts...))
}
func (w *workspace) disallow(text string) { w.list.Entries = must(w.list.Remove(w.table(), text)) }

func (w *workspace) covered() string {
	var covered []string
	for _, t := range w.tools {
		if w.list.Covers(t) {
			covered = append(covered, t.Account.ID+"/"+t.Own)
		}
	}
	return strings.Join(covered, " ")
}

func TestWhatEntriesCover(t *testing.T) {
	t.Parallel()
	allow := func(texts ...string) func(*workspace) { return func(w *workspace) { w.allow(texts...) } }
	for name, tt := range map[string]struct {
		edit func(*workspace)
		want string
	}{
		"nothing":     {allow(), ""},
		"a name":      {allow("git_search"), "git/search"},
		"an ending":   {allow("search"), "git/search hub/search"},
		"a provider":  {allow("git_*"), "git/search git/research"},
		"a glob":      {allow("*_re*"), "git/research"},
		"an approval": {func(w *workspace) { w.list.Entries = must(w.list.Add(w.table(), false, "search", "git_research")) }, "git/research"},
		"a provider's own names": {func(w *workspace) {
			w.allow("kb_*")
			w.connect("kb", "kb", true, "find")
		}, "kb/find"},
		"an ending that becomes a name, for good": {func(w *workspace) {
			w.allow("kb_find")
			w.connect("kb", "kb", false, "find")
			w.remove("kb")
			w.connect("x", "x", false, "kb_find")
		}, ""},
		"a kept name that has its prefix": {func(w *workspace) {
			w.connect("kb", "kb", true, "kb_find")
			w.allow("kb_find")
			w.connect("x", "x", false, "kb_find")
		}, "kb/kb_find"},
		"an ending beside a kept name that was cleaned": {func(w *workspace) {
			w.allow("hub_search")
			w.connect("kb", "kb", true, "hub.search")
		}, "hub/search kb/hub.search"},
		"an ending after the account that kept its names": {func(w *workspace) {
			w.connect("one", "kb", true, "search")
			w.connect("two", "kb", false, "search")
			w.allow("search")
			w.remove("one")
		}, "git/search hub/search two/search"},
		"an exception": {func(w *workspace) {
			w.allow("*")
			w.disallow("git_search")
			w.connect("two", "git", false, "search")
		}, "git/research hub/search"},
		"an exception for one account": {func(w *workspace) {
			w.connect("two", "git", false, "search")
			w.allow("git_search")
			w.disallow("git_git_search")
		}, "two/search"},
		"an exception taken back": {func(w *workspace) {
			w.allow("git_*")
			w.disallow("git_search")
			w.allow("git_search")
		}, "git/search git/research"},
		"an exception taken back for one account": {func(w *workspace) {
			w.connect("two", "git", false, "search")
			w.allow("git_*")
			w.disallow("git_search")
			w.allow("two_git_search")
		}, "git/research two/search"},
		"a replacement that keeps a meaning": {func(w *workspace) {
			w.allow("git_*", "search")
			w.remove("git")
			w.list.Entries = must(w.list.Replace(w.table(), true, "git_*"))
		}, ""},
	} {
		w := new(workspace)
		w.connect("git", "git", false, "search", "research")
		w.connect("hub", "git_hub", false, "search")
		if tt.edit(w); w.covered() != tt.want {
			t.Errorf("%s: %+v covers %q, want %q", name, w.list.Entries, w.covered(), tt.want)
		}
	}
}

func TestEditsThatWouldMisleadAreRefused(t *testing.T) {
	t.Parallel()
	w := new(workspace)
	w.connect("one", "git", false, "search")
	w.allow("*")
	for _, text := range []string{"", "a b", "one/search", "git_["} {
		if _, err := w.list.Add(w.table(), true, text); !fault.Is(err, fault.Invalid) {
			t.Errorf("adding %q: got %v", text, err)
		}
	}
	if _, err := w.list.Remove(w.table(), "git_saerch"); !fault.Is(err, fault.NotFound) {
		t.Errorf("removing a mistyped name: got %v", err)
	}
}

func TestEntriesNeverWidenByThemselves(t *testing.T) {
	t.Parallel()
	providers := rapid.SampledFrom([]string{"a", "b", "a_b", "b_a"})
	owns := rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"x", "y", "a_x", "b_x", "a.x", "a_b_x"}), 1, 4, rapid.ID)
	rapid.Check(t, func(t *rapid.T) {
		w, connectors := new(workspace), 0
		connect := func(t *rapid.T) {
			connectors++
			w.connect("c"+strconv.Itoa(connectors), providers.Draw(t, "provider"), rapid.Bool().Draw(t, "keep"), owns.Draw(t, "tools")...)
		}
		connect(t)
		connect(t)
		tool := rapid.SampledFrom(w.tools).Draw(t, "tool")
		sameProvider := func(other *catalog.Tool) bool { return other.Account.Provider == tool.Account.Provider }
		sameTool := func(other *catalog.Tool) bool { return sameProvider(other) && other.Own == tool.Own }
		meant := sameTool
		switch rapid.IntRange(0, 3).Draw(t, "entry") {
		case 0:
			w.list.Entries = w.list.WithNames(tool.Name)
		case 1:
			if !strings.HasPrefix(tool.Name, tool.Account.Provider+"_") {
				t.Skip("typed, that name would be an ending")
			}
			w.allow(tool.Name)
		case 2:
			w.allow(tool.Account.Provider + "_*")
			meant = sameProvider
		case 3:
			w.allow("*")
			w.disallow(tool.Name)
			meant = func(other *catalog.Tool) bool { return other.Name != tool.Name }
		}
		was := map[*catalog.Tool]bool{}
		t.Repeat(map[string]func(*rapid.T){
			"connect": connect,
			"remove": func(t *rapid.T) {
				w.remove("c" + strconv.Itoa(rapid.IntRange(1, connectors).Draw(t, "connector")))
			},
			"": func(t *rapid.T) {
				for _, other := range w.tools {
					covers := w.list.Covers(other)
					if before, known := was[other]; covers && !meant(other) || known && before != covers {
						t.Fatalf("%+v covers %+v: %t, and before: %t", w.list.Entries, other, covers, before)
					}
					was[other] = covers
				}
			},
		})
	})
}
