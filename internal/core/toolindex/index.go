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

// BM25's constants, within their customary ranges.
const (
	saturation    = 2
	lengthPenalty = 0.75
)

// echoWeight is what the other readings of a concept add to its best one. It is
// small, so that covering another concept beats repeating one.
const echoWeight = 0.25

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

	best := make([]float64, len(scores))
	for _, c := range conceptsOf(query) {
		c.relate(x.kin(c.term), meantWeight)
		c.relate([]string{c.term}, 1)
		clear(best)
		// In a fixed order, or rounding would break ties at random.
		for _, term := range slices.Sorted(maps.Keys(c.readings)) {
			weight := c.readings[term] * x.rarity(term, kept, total)
			for _, p := range x.postings[term] {
				if kept[p.entry] {
					score := weight * p.score
					scores[p.entry] += echoWeight*score + (1-echoWeight)*max(score-best[p.entry], 0)
					best[p.entry] = max(best[p.entry], score)
				}
			}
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

// rarity is judged among the kept entries, so the order reveals nothing of hidden
// tools' words. It is the root of BM25's: among few tools, a word is often rare by chance.
func (x *Index) rarity(term string, kept []bool, total int) float64 {
	n := 0
	for _, p := range x.postings[term] {
		if kept[p.entry] {
			n++
		}
	}
	return math.Sqrt(math.Log(1 + (float64(total-n)+0.5)/(float64(n)+0.5)))
}
