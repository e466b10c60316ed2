package toolindex

import (
	"slices"
	"strings"
	"testing"
)

func TestSearchUnderstandsEverydayWords(t *testing.T) {
	t.Parallel()
	var entries []Entry
	for name := range strings.FieldsSeq(`create_invoice list_invoices delete_invoice search_invoices refund toggle
		navigate read_file get_issue get_user set_alarm set_monitor emulate`) {
		entries = append(entries, entry(t, name, "", ``))
	}
	index := New(entries)
	for query, want := range map[string]string{
		"getting rid of a bill":       "delete_invoice",
		"which bills are late":        "list_invoices",
		"where is that bill":          "search_invoices",
		"she wants her money back":    "refund",
		"turn the night light off":    "toggle",
		"turn a b c d off":            "",
		"money":                       "",
		"and which":                   "",
		"them":                        "",
		"monitor":                     "set_monitor",
		"https://example.com/a.html?": "navigate",
		`"budget.xlsx"`:               "read_file",
		"#12":                         "get_issue",
		"ana@example.com":             "get_user",
	} {
		got := ""
		if found := index.Search(query, 1, nil); len(found) > 0 {
			got = entries[found[0]].Name
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", query, got, want)
		}
	}
}

func TestTwoConceptsBeatManyWordsForOne(t *testing.T) {
	t.Parallel()
	index := New([]Entry{entry(t, "copy_clone_duplicate", "", ``), entry(t, "copy_ripe_plum", "", ``)})
	if got := index.Search("copy a plum", 1, nil); !slices.Equal(got, []int{1}) {
		t.Errorf("got %v, want [1]", got)
	}
}

func TestEveryRuleOfTheLexiconCanApply(t *testing.T) {
	t.Parallel()
	for first, rules := range lexicon() {
		for _, r := range rules {
			phrase := append([]string{strings.TrimPrefix(first, startMark)}, r.rest...)
			unmatchable := func(word string) bool { return word != gapMark && strings.ContainsFunc(word, separatesWords) }
			if len(r.terms) == 0 || slices.ContainsFunc(phrase, unmatchable) || strings.ToLower(first) != first {
				t.Errorf("%q %q means %q", first, r.rest, r.terms)
			}
		}
	}
}
