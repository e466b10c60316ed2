// Package toolindex lets an agent find the tool it needs among more than it
// could be shown: by ranked search, or in a list that fits a description.
//
// Both are deterministic, and need no model, store or network.
package toolindex

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/toolwicket/toolwicket/internal/core/tooldef"
)

// BM25's customary constants.
const (
	saturation    = 1.2
	lengthPenalty = 0.75
)

// synonymWeight is what a synonym is worth beside the word that was asked for.
const synonymWeight = 0.8

// minKinship is the shortest beginning that two terms are unlikely to share by chance.
const minKinship = 4

// An Entry is one tool, under the name that agents see.
type Entry struct {
	Name string
	Def  *tooldef.Definition
}

// An Index is immutable, and safe for concurrent use.
type Index struct {
	names    []string
	postings map[string][]posting
	terms    []string // the keys of postings, sorted
}

// A posting is how well one term describes one entry.
type posting struct {
	entry int
	score float64
}

// New indexes entries for BM25F: each field's counts are weighted and
// normalised for length before they are saturated together.
func New(entries []Entry) *Index {
	index := &Index{names: make([]string, len(entries)), postings: map[string][]posting{}}
	documents := make([]document, len(entries))
	var meanLength [fieldCount]float64
	for i, entry := range entries {
		index.names[i] = entry.Name
		documents[i] = documentOf(entry)
		for field, terms := range documents[i] {
			meanLength[field] += float64(len(terms)) / float64(len(entries))
		}
	}

	frequency := map[string]float64{}
	for i, doc := range documents {
		clear(frequency)
		for field, terms := range doc {
			for _, term := range terms {
				frequency[term] += fieldWeight[field] / (1 - lengthPenalty + lengthPenalty*float64(len(terms))/meanLength[field])
			}
		}
		for term, f := range frequency {
			index.postings[term] = append(index.postings[term], posting{i, f / (f + saturation)})
		}
	}
	index.terms = slices.Sorted(maps.Keys(index.postings))
	return index
}

// Search returns the positions of the best entries for query, best first and
// at most limit of them. An entry whose name is the query comes before all
// others. Only entries that keep accepts are considered; nil keeps all.
func (x *Index) Search(query string, limit int, keep func(i int) bool) []int {
	kept, total := make([]bool, len(x.names)), 0
	scores := make([]float64, len(x.names))
	query = strings.TrimSpace(query)
	for i, name := range x.names {
		if kept[i] = keep == nil || keep(i); kept[i] {
			total++
			if strings.EqualFold(name, query) {
				scores[i] = math.Inf(1)
			}
		}
	}

	// Rarity is judged among the kept entries, so the order reveals nothing of hidden tools' words.
	rarity := func(n int) float64 { return math.Log(1 + (float64(total-n)+0.5)/(float64(n)+0.5)) }
	exact, related := map[int]float64{}, map[int]float64{}
	for _, term := range queryTerms(query) {
		clear(exact)
		clear(related)
		x.match(exact, term, kept)
		x.match(related, term, kept)
		for _, synonym := range append(x.kin(term), synonyms()[term]...) {
			x.match(related, synonym, kept)
		}
		// A term counts once, by its best reading. Synonyms share one rarity, or an odd one would outweigh the word itself.
		exactWeight, relatedWeight := rarity(len(exact)), synonymWeight*rarity(len(related))
		for i, score := range related {
			scores[i] += max(exactWeight*exact[i], relatedWeight*score)
		}
	}

	var found []int
	for i, score := range scores {
		if score > 0 {
			found = append(found, i)
		}
	}
	slices.SortFunc(found, func(a, b int) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), cmp.Compare(a, b)) })
	return found[:min(max(limit, 0), len(found))]
}

// kin returns the indexed terms that begin with term, or with which it begins.
// That joins what stemming cannot: clipped words, and words run together.
func (x *Index) kin(term string) (terms []string) {
	if len(term) < minKinship {
		return nil
	}
	for n := minKinship; n < len(term); n++ {
		if x.postings[term[:n]] != nil {
			terms = append(terms, term[:n])
		}
	}
	for i, _ := slices.BinarySearch(x.terms, term); i < len(x.terms) && strings.HasPrefix(x.terms[i], term); i++ {
		terms = append(terms, x.terms[i])
	}
	return terms
}

// match raises the score of each kept entry that has term to that term's.
func (x *Index) match(scores map[int]float64, term string, kept []bool) {
	for _, p := range x.postings[term] {
		if kept[p.entry] {
			scores[p.entry] = max(scores[p.entry], p.score)
		}
	}
}
