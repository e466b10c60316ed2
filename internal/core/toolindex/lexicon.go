package toolindex

import (
	_ "embed"
	"slices"
	"strings"
	"sync"
)

// What a term is worth beside the word that was asked for.
const (
	meantWeight     = 0.8
	suggestedWeight = 0.55
)

// The marks of a phrase. No word of a query can be either.
const (
	startMark = "^"
	gapMark   = "_"
)

// maxGap is the most words that a gap stands for.
const maxGap = 3

//go:embed lexicon.txt
var lexiconText string

// A rule says which terms a phrase stands for.
type rule struct {
	rest   []string // the phrase after its first word, as stems and marks
	terms  []string
	weight float64
}

// lexicon holds the rules by the stem of their first word.
var lexicon = sync.OnceValue(func() map[string][]rule {
	rules := map[string][]rule{}
	for line := range strings.Lines(lexiconText) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		phrases, meaning, weight := strings.Fields(line), line, meantWeight
		if i := strings.IndexAny(line, ">~"); i >= 0 {
			phrases, meaning = strings.Split(line[:i], ","), line[i+1:]
			if line[i] == '~' {
				weight = suggestedWeight
			}
		}
		terms := appendTerms(nil, meaning)
		for _, phrase := range phrases {
			words := strings.Fields(phrase)
			for i, word := range words {
				words[i] = stem(word)
			}
			rules[words[0]] = append(rules[words[0]], rule{words[1:], terms, weight})
		}
	}
	return rules
})

// beginsWith reports whether words begin with phrase.
func beginsWith(words, phrase []string) bool {
	gap := slices.Index(phrase, gapMark)
	if gap < 0 {
		return len(words) >= len(phrase) && slices.Equal(words[:len(phrase)], phrase)
	}
	for next := gap; next <= min(gap+maxGap, len(words)); next++ {
		if beginsWith(words, phrase[:gap]) && beginsWith(words[next:], phrase[gap+1:]) {
			return true
		}
	}
	return false
}
