package toolindex

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A concept is one thing that a query speaks of.
type concept struct {
	term     string             // as it was asked for; empty if it was only implied
	readings map[string]float64 // the terms that may stand for it, and their worth
}

func (c concept) relate(terms []string, weight float64) {
	for _, term := range terms {
		c.readings[term] = max(c.readings[term], weight)
	}
}

// shapes maps what a value suggests to the form that gives it away.
var shapes = sync.OnceValue(func() map[string]*regexp.Regexp {
	return map[string]*regexp.Regexp{
		"url navigate":   regexp.MustCompile(`://|^www\.|^[\w.-]+\.(com|org|net|io|dev)(/|$)`),
		"file":           regexp.MustCompile(`^[\w~./*-]*\.(txt|md|log|csv|json|ya?ml|toml|xml|ini|conf|env|html|css|[jt]sx?|go|py|rb|rs|java|sh|sql|pdf|docx?|xlsx?|png|jpe?g|gif|svg|mp[34]|zip|gz|tmp)$`),
		"path directory": regexp.MustCompile(`^(~|\.\.?)?/\w|\w/$`),
		"pattern search": regexp.MustCompile(`\*\.|\*\*/`),
		"issue pull":     regexp.MustCompile(`#\d+$|^[A-Z]{2,}-\d+$`),
		"email user":     regexp.MustCompile(`^[\w.+-]*@\w`),
	}
})

// conceptsOf returns each concept of query once, in a fixed order.
func conceptsOf(query string) []concept {
	byKey := map[string]concept{}
	at := func(key, term string) concept {
		if byKey[key].readings == nil {
			byKey[key] = concept{term, map[string]float64{}}
		}
		return byKey[key]
	}
	for _, term := range appendTerms(nil, query) {
		at(term, term)
	}

	words := []string{startMark}
	for word := range strings.FieldsFuncSeq(strings.ToLower(query), separatesWords) {
		words = append(words, stem(word))
	}
	for i, word := range words {
		for _, r := range lexicon()[word] {
			if beginsWith(words[i+1:], r.rest) {
				at(word, "").relate(r.terms, r.weight)
			}
		}
	}

	for value := range strings.FieldsSeq(query) {
		if value = strings.TrimRight(strings.Trim(value, "\"'`()"), ".,;:?!"); !strings.ContainsAny(value, "./#@-") {
			continue
		}
		for meaning, shape := range shapes() {
			if shape.MatchString(value) {
				at(meaning, "").relate(appendTerms(nil, meaning), meantWeight)
			}
		}
	}

	concepts := make([]concept, 0, len(byKey))
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		concepts = append(concepts, byKey[key])
	}
	return concepts
}
