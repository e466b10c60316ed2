package paste

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/tailscale/hujson"
)

// parseJSON reads JSON that may have comments, trailing commas or no outer
// braces. src starts at its first token.
func parseJSON(src source) (*node, error) {
	if offset, found := excessNesting(src.text); found {
		return nil, tooDeep(src.at(offset))
	}

	// Brackets of our own make a fragment whole, and allow a comma after a value.
	opening, closing := "[", "\n]"
	if strings.HasPrefix(src.text, `"`) {
		opening, closing = "{", "\n}"
	}
	value, err := hujson.Parse([]byte(opening + src.text + closing))
	if err != nil {
		offset := errorOffset(opening+src.text, err) - len(opening)
		if end := len(strings.TrimRight(src.text, " \t\n")); offset >= end || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, unfinishedJSON(src.at(end))
		}
		return nil, brokenJSON(src.at(offset))
	}

	places := src.cursor()
	root := fromJSON(value, func(offset int) position { return places.advance(offset - len(opening)) })
	if root.is(list) && len(root.children) == 1 {
		return root.children[0], nil
	}
	return root, nil
}

// parseEmbeddedJSON reads the JSON in a link or an argument found at a position.
func parseEmbeddedJSON(text string, at position) (*node, error) {
	src := source{text: strings.TrimSpace(text), start: at, embedded: true}
	return parseJSON(src.straighten(inConfig))
}

func fromJSON(v hujson.Value, locate func(offset int) position) *node {
	n := &node{at: locate(v.StartOffset)}
	switch v := v.Value.(type) {
	case *hujson.Object:
		n.kind = object
		for _, member := range v.Members {
			name, child := fromJSON(member.Name, locate), fromJSON(member.Value, locate)
			child.key, child.at = name.value, name.at
			n.children = append(n.children, child)
		}
	case *hujson.Array:
		n.kind = list
		for _, element := range v.Elements {
			n.children = append(n.children, fromJSON(element, locate))
		}
	case hujson.Literal:
		if v.Kind() != 'n' {
			n.kind, n.value = scalar, v.String()
		}
	}
	return n
}

// errorOffset recovers the offset that hujson gives only in its message.
func errorOffset(text string, err error) int {
	var line, column int
	if _, err := fmt.Sscanf(err.Error(), "hujson: line %d, column %d", &line, &column); err != nil {
		return 0
	}
	offset := 0
	for l := range strings.Lines(text) {
		if line--; line == 0 {
			break
		}
		offset += len(l)
	}
	return offset + column - 1
}

// excessNesting finds the first bracket beyond maxDepth. It runs before hujson,
// which recurses without a limit.
func excessNesting(text string) (offset int, found bool) {
	depth := 0
	until := "" // What ends the string or comment being skipped.
	for i := 0; i < len(text); i++ {
		switch rest := text[i:]; {
		case until == `"` && rest[0] == '\\':
			i++
		case until != "":
			if strings.HasPrefix(rest, until) {
				i, until = i+len(until)-1, ""
			}
		case rest[0] == '"':
			until = `"`
		case strings.HasPrefix(rest, "//"):
			until = "\n"
		case strings.HasPrefix(rest, "/*"):
			i, until = i+1, "*/"
		case rest[0] == '}' || rest[0] == ']':
			depth--
		case rest[0] == '{' || rest[0] == '[':
			if depth++; depth > maxDepth {
				return i, true
			}
		}
	}
	return 0, false
}
