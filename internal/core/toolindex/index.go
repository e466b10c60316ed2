// Package toolindex lets an agent find the tool it needs among more than it
// could be shown: by ranked search, or in a list that fits a description.
//
// Both are deterministic, and need no model, store or network.
package toolindex

import (
	"cmp"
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

// An Entry is one tool, under the name that agents see.
type Entry struct {
	Name string
	Def  *tooldef.Definition
}

// An Index is immutable, and safe for concurrent use.
type Index struct {
	names    []string
	postings map[string][]posting
}

// A posting is how well one term describes one entry.
type posting struct {
	entry int32
	score float32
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
			index.postings[term] = append(index.postings[term], posting{int32(i), float32(f / (f + saturation))})
		}
	}
	return index
}

// Search returns the positions of the best entries for query, best first and
// at most limit of them. An entry whose name is the query comes before all
// others. Only entries that keep accepts are considered; nil keeps all.
func (x *Index) Search(query string, limit int, keep func(i int) bool) []int {
	// Rarity is judged among the kept entries, so the order reveals nothing of hidden tools' words.
	kept, total := make([]bool, len(x.names)), 0.0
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

	terms := appendTerms(nil, query)
	slices.Sort(terms)
	for _, term := range slices.Compact(terms) {
		postings := slices.DeleteFunc(slices.Clone(x.postings[term]), func(p posting) bool { return !kept[p.entry] })
		n := float64(len(postings))
		rarity := math.Log(1 + (total-n+0.5)/(n+0.5))
		for _, p := range postings {
			scores[p.entry] += rarity * float64(p.score)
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
