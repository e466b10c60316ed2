package configfile

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/toolwicket/toolwicket/internal/core/tooldef"
	"github.com/toolwicket/toolwicket/internal/core/tooldef/rawjson"
)

// An encoder builds YAML nodes from Go values.
type encoder struct {
	// blocks are put in afterwards, in order: the library would write one with an emoji on one line.
	blocks []string
}

// blockMark holds a block's place. Being invisible, it has a line to itself nowhere else.
const blockMark = "\uE000\n"

// encode writes v as YAML. Equal values give equal text.
func encode(v any) (string, error) {
	e := new(encoder)
	text, err := yaml.Dump(e.node(reflect.ValueOf(v)), yaml.WithV4Defaults(), yaml.WithCompactSeqIndent(false), yaml.WithLineWidth(-1))
	if err != nil {
		return "", fmt.Errorf("writing YAML: %w", err)
	}
	var out strings.Builder
	for line := range strings.Lines(string(text)) {
		switch {
		case strings.TrimLeft(line, " ") == blockMark:
			for blockLine := range strings.Lines(e.blocks[0]) {
				out.WriteString(strings.TrimSuffix(line, blockMark))
				out.WriteString(blockLine)
			}
			e.blocks = e.blocks[1:]
		case isVisible(line):
			out.WriteString(line)
		default:
			escapeHidden(&out, line)
		}
	}
	return out.String(), nil
}

// escapeHidden escapes what the library does not. That is between double quotes, thanks to [scalar].
func escapeHidden(out *strings.Builder, line string) {
	for _, r := range line {
		if isVisible(string(r)) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
}

// isVisible reports whether text has nothing that whoever reviews the file would miss, or that [parse] refuses.
func isVisible(text string) bool {
	return tooldef.Visible(text) == text && !strings.ContainsRune(text, utf8.RuneError)
}

func (e *encoder) node(v reflect.Value) *yaml.Node {
	switch v.Kind() {
	case reflect.Pointer:
		return e.node(v.Elem())
	case reflect.Struct:
		return e.structNode(v)
	case reflect.Map:
		n, keys := &yaml.Node{Kind: yaml.MappingNode}, v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for _, key := range keys {
			n.Content = append(n.Content, e.node(key), e.node(v.MapIndex(key)))
		}
		return n
	case reflect.Slice:
		n, key := &yaml.Node{Kind: yaml.SequenceNode}, shapeOf(v.Type().Elem()).key
		if key != nil {
			n.Kind = yaml.MappingNode
		}
		for _, element := range v.Seq2() {
			if key != nil {
				n.Content = append(n.Content, e.node(element.FieldByIndex(key)))
			}
			n.Content = append(n.Content, e.node(element))
		}
		return n
	case reflect.String:
		return scalar(v.String())
	}
	return scalar(fmt.Sprint(v))
}

func (e *encoder) structNode(v reflect.Value) *yaml.Node {
	s, n := shapeOf(v.Type()), &yaml.Node{Kind: yaml.MappingNode}
	for _, f := range s.fields {
		value := v.FieldByIndex(f.index)
		switch empty := (value.Kind() == reflect.Map || value.Kind() == reflect.Slice) && value.Len() == 0; {
		case value.IsZero(), empty && f.option != "always":
		case f.option == "json":
			n.Content = append(n.Content, scalar(f.name), e.block(value.String()))
		default:
			n.Content = append(n.Content, scalar(f.name), e.node(value))
		}
	}
	if s.scalar != nil {
		if n.Style = yaml.FlowStyle; n.Content == nil {
			return e.node(v.FieldByIndex(s.scalar))
		}
	}
	return n
}

// Values are read as text, so these need no quotes, and no other program changes them.
var survivesUnquoted = regexp.MustCompile(`^(?:true|false|0|[1-9][0-9]{0,14})$`)

func scalar(text string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: strings.ToValidUTF8(text, "\uFFFD")}
	switch {
	case survivesUnquoted.MatchString(text):
		n.Tag = ""
	case text == mergeKey, strings.ContainsAny(text, "\n\t"), !isVisible(text):
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}

// layoutDepth gives each property of a definition's schemas a line, which reads and compares well.
const layoutDepth = 3

// block lays out compact JSON. Only spacing is added, so every token stays as it is.
func (e *encoder) block(compact string) *yaml.Node {
	if !isVisible(compact) {
		return scalar(compact)
	}
	e.blocks = append(e.blocks, string(layOut(nil, rawjson.Value(compact), 0))+"\n")
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Style: yaml.LiteralStyle, Value: blockMark}
}

func layOut(dst []byte, v rawjson.Value, depth int) []byte {
	if v.Kind() != '{' || depth == layoutDepth || len(v) == len("{}") {
		return append(dst, v...)
	}
	const indent = "\n      "
	separator := byte('{')
	for name, value := range v.Members() {
		dst = append(append(append(append(dst, separator), indent[:3+2*depth]...), name...), ": "...)
		dst, separator = layOut(dst, value, depth+1), ','
	}
	return append(append(dst, indent[:1+2*depth]...), '}')
}
