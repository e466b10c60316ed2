package toolindex

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/toolwicket/toolwicket/internal/core/tooldef"
)

func entry(t *testing.T, name, description, properties string) Entry {
	t.Helper()
	def, err := tooldef.Parse(fmt.Appendf(nil, `{"name":"own","description":%q,"inputSchema":{"properties":{%s}}}`, description, properties))
	if err != nil {
		t.Fatal(err)
	}
	return Entry{name, def}
}

func TestSearchPutsTheRightToolFirst(t *testing.T) {
	entries := []Entry{
		entry(t, "acme_sendReminder", "Nudges whoever has not paid an invoice.", `"dueDate":{"description":"The deadline."}`),
		entry(t, "acme_list_invoices", "Returns them newest first.", `"order":{"enum":["alphabetical"]}`),
		entry(t, "acme_delete_directory", "", ``),
		entry(t, "acme_create_pull_request", "Works with GitHub.", `"reminder":{}`),
		entry(t, "acme_remove_directory", "", ``),
		entry(t, "acme_get_HTTPStatus", "查询天气预报", ``),
		entry(t, "it", "", ``),
	}
	index := New(entries)
	for query, want := range map[string]string{
		"invoice":             "acme_list_invoices",
		"reminders":           "acme_sendReminder",
		"creating":            "acme_create_pull_request",
		"github":              "acme_create_pull_request",
		"PRs":                 "acme_create_pull_request",
		"http":                "acme_get_HTTPStatus",
		"天气":                  "acme_get_HTTPStatus",
		"deadline":            "acme_sendReminder",
		"alphabetical":        "acme_list_invoices",
		"alpha":               "acme_list_invoices",
		"githubactions":       "acme_create_pull_request",
		"erase a folder":      "acme_delete_directory",
		"remove my directory": "acme_remove_directory",
		" IT ":                "it",
	} {
		if got := index.Search(query, 1, nil); len(got) != 1 || entries[got[0]].Name != want {
			t.Errorf("%q: got %v, want %s", query, got, want)
		}
	}
	for _, query := range []string{"", "has an", "zebra"} {
		if got := index.Search(query, 5, nil); len(got) != 0 {
			t.Errorf("%q: got %v, want nothing", query, got)
		}
	}
}

func TestHiddenToolsTakeNoPlaceAndSwayNoOrder(t *testing.T) {
	entries := []Entry{entry(t, "a_plum", "", ``), entry(t, "a_pear", "", ``), entry(t, "plum", "", ``), entry(t, "b_plum", "", ``)}
	index := New(entries)
	visible := func(i int) bool { return i < 2 }
	for query, want := range map[string][]int{"plum pear": {0, 1}, "plum": {0}} {
		if got := index.Search(query, 2, visible); !slices.Equal(got, want) {
			t.Errorf("%q: got %v, want %v", query, got, want)
		}
	}
}

func TestFormsOfAWordMeet(t *testing.T) {
	for _, forms := range []string{
		"create creates created creating creation", "query queries queried", "run runs running", "add adds added",
		"status statuses", "address addresses", "deploy deployments", "branch branches", "id ids", "string strings",
		"note notes noted noting", "type typed typing", "fix fixes fixed", "close closed closing",
	} {
		if terms := slices.Compact(appendTerms(nil, forms)); len(terms) != 1 {
			t.Errorf("%s: got %q", forms, terms)
		}
	}
}

func TestDescribeShrinksToFit(t *testing.T) {
	const usage = "Loads tools."
	var entries []Entry
	for i := range 300 {
		entries = append(entries, entry(t, fmt.Sprintf("acme_tool_%03d", i), "\n Finds 🔎 the records that match all of the given filters. Slow.\nMore.", ``))
	}
	for n, ending := range map[int]string{
		0:   usage,
		2:   "\nacme_tool_001: Finds 🔎 the records that match all of the given filters",
		41:  "\nacme_tool_040: Finds 🔎 the records that…",
		100: ", acme_tool_098, acme_tool_099",
		300: "There are 300 tools, too many to list here. Search for one: pass a few words about the task as query.",
	} {
		if got := Describe(usage, entries[:n]); !strings.HasPrefix(got, usage) || !strings.HasSuffix(got, ending) {
			t.Errorf("%d tools: got %q, want it to end with %q", n, got, ending)
		}
	}
	for n := range 150 {
		for _, usage := range []string{usage, strings.Repeat("🔎", 1500)} {
			if got := Describe(usage, entries[:n]); length(got) > tooldef.MaxDescription || !utf8.ValidString(got) {
				t.Fatalf("%d tools: got %d characters: %q", n, length(got), got)
			}
		}
	}
}
