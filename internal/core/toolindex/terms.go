package toolindex

import (
	"slices"
	"strings"
	"unicode"
)

var stopWords = setOf(`a about all am an and any are as at be been but by can could did do does for from had has have he her
	his how i if in inside into is it its me my of on or our please s she should so some still t than that the their them then
	there these they this those to under us was we were what when where which who why will with without would you your
	also down here just let like need no not now off out over really something up very want`)

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

// appendTerms appends the stems of the words in text, less the stop words.
func appendTerms(terms []string, text string) []string {
	add := func(word string) {
		if word = strings.ToLower(word); !stopWords[word] {
			terms = append(terms, stem(word))
		}
	}
	for word := range strings.FieldsFuncSeq(text, separatesWords) {
		// The whole word too, so that "GitHub" is found as "github".
		add(word)
		for _, part := range splitCompound(word) {
			add(part)
		}
	}
	return terms
}

func separatesWords(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r)
}

// splitCompound returns the parts of a word in camel case, or the overlapping
// pairs of one in a script without spaces. It returns nil for a plain word.
func splitCompound(word string) (parts []string) {
	runes := []rune(word)
	if slices.ContainsFunc(runes, unspaced) {
		for i := 1; i < len(runes); i++ {
			parts = append(parts, string(runes[i-1:i+1]))
		}
		return parts
	}
	start := 0
	for i := 1; i < len(runes); i++ {
		// The second case ends an acronym, as in HTTPServer, but not in URLs.
		if unicode.IsUpper(runes[i]) && (!unicode.IsUpper(runes[i-1]) || i+2 < len(runes) && unicode.IsLower(runes[i+1])) {
			parts, start = append(parts, string(runes[start:i])), i
		}
	}
	if start == 0 {
		return nil
	}
	return append(parts, string(runes[start:]))
}

func unspaced(r rune) bool {
	return r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai)
}

// stem takes common English endings off a lower-case word, so that "create",
// "creates", "created" and "creation" meet. The result need not be a word.
func stem(word string) string {
	cut := func(suffix, replacement string, keep int) bool {
		base, ok := strings.CutSuffix(word, suffix)
		if ok = ok && len(base) >= keep && strings.ContainsAny(base+replacement, "aeiouy"); ok {
			word = base + replacement
		}
		return ok
	}
	if !strings.HasSuffix(word, "ss") && !strings.HasSuffix(word, "us") {
		_ = cut("ies", "y", 2) || cut("s", "", 2)
	}
	ended := cut("ied", "y", 2) || cut("ing", "", 3) || cut("ed", "", 3) || cut("tion", "t", 4) || cut("ment", "", 5) || cut("ly", "", 4)
	if (cut("e", "", 3) || ended) && shortSyllable(word) {
		return word + "e" // "note" and "noted", but not "not".
	}
	if n := len(word); n > 3 && word[n-1] == word[n-2] && 'a' <= word[n-1] && word[n-1] <= 'z' {
		word = word[:n-1] // "running" and "run".
	}
	return word
}

// shortSyllable reports whether word is consonants, one vowel and a consonant
// that an ending would have doubled.
func shortSyllable(word string) bool {
	n := len(word)
	return n > 2 && strings.IndexAny(word[1:], "aeiouy") == n-3 && !strings.ContainsAny(word[:1], "aeiou") && !strings.ContainsAny(word[n-1:], "aeiouwxys")
}
