package paste

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A position is a place in the paste as an editor counts it: from 1, in characters.
type position struct{ line, column int }

func (p position) String() string { return fmt.Sprintf("line %d, column %d", p.line, p.column) }

// after returns the position that follows text, which starts at p.
func (p position) after(text string) position {
	if i := strings.LastIndexByte(text, '\n'); i >= 0 {
		p = position{p.line + strings.Count(text, "\n"), 1}
		text = text[i+1:]
	}
	p.column += utf8.RuneCountInString(text)
	return p
}

// A source is a part of the paste that knows where it starts.
type source struct {
	text  string
	start position
	// embedded text was decoded from a link or an argument, so all of it is at start.
	embedded bool
}

var lineEnds = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n")

// decode returns raw as UTF-8 whose lines end in "\n".
func decode(raw []byte, limitMiB int) (source, error) {
	if len(raw) > limitMiB<<20 {
		return source{}, tooLong(limitMiB)
	}
	decoder := transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator)
	text, _, err := transform.Bytes(decoder, raw)
	src := source{text: lineEnds.Replace(string(text)), start: position{1, 1}}
	if err != nil {
		return source{}, notText(src.at(len(src.text)))
	}
	return src, nil
}

// at returns the position of one byte offset. For many, use a [cursor].
func (s source) at(offset int) position { return s.cursor().advance(offset) }

// from returns the part of s that starts at offset.
func (s source) from(offset int) source {
	s.start, s.text = s.at(offset), s.text[offset:]
	return s
}

func (s source) cursor() *cursor { return &cursor{src: s, at: s.start} }

// A cursor finds the positions of rising offsets in one pass over a source.
type cursor struct {
	src    source
	offset int
	at     position
}

func (c *cursor) advance(offset int) position {
	offset = min(offset, len(c.src.text))
	if offset > c.offset && !c.src.embedded {
		c.at, c.offset = c.at.after(c.src.text[c.offset:offset]), offset
	}
	return c.at
}
