package secret

import (
	"bytes"
	"cmp"
	"slices"
	"unicode/utf8"
)

// A span is the bytes text[start:end].
type span struct{ start, end int }

// appendOccurrences appends where text spells out secret. A secret that is not
// UTF-8 may match part of a character; its span takes in the whole one.
func appendOccurrences(spans []span, text, secret []byte) []span {
	for from := 0; ; {
		i := bytes.Index(text[from:], secret)
		if i < 0 {
			return spans
		}
		s := span{from + i, from + i + len(secret)}
		if !utf8.Valid(secret) {
			for s.start > from && !utf8.RuneStart(text[s.start]) {
				s.start--
			}
			for s.end < len(text) && !utf8.RuneStart(text[s.end]) {
				s.end++
			}
		}
		spans, from = append(spans, s), s.end
	}
}

// merge sorts spans and joins those that overlap, in place.
func merge(spans []span) []span {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	merged := spans[:0]
	for _, s := range spans {
		if last := len(merged) - 1; last >= 0 && s.start < merged[last].end {
			merged[last].end = max(merged[last].end, s.end)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}

// mask returns a copy of text with each of the merged spans replaced.
func mask(text []byte, spans []span) []byte {
	out := make([]byte, 0, len(text)+len(masked))
	from := 0
	for _, s := range spans {
		out = append(append(out, text[from:s.start]...), masked...)
		from = s.end
	}
	return append(out, text[from:]...)
}
