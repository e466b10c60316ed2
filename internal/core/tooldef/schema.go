package tooldef

import (
	"bytes"
	"net/url"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolwicket/toolwicket/internal/core/tooldef/rawjson"
)

// A role says what a JSON Schema keyword's value is. Knowing it is what tells
// the keyword "required" from a property, or a default, of that name.
type role int

const (
	unknown      role = iota
	data              // Any value, null included.
	setting           // A constraint or annotation, for which null means nothing.
	schemas           // A schema, or an array of them.
	namedSchemas      // An object whose values are schemas.
)

func roleOf(keyword rawjson.Value) role {
	switch string(keyword.Text()) {
	case "default", "const":
		return data
	case "properties", "patternProperties", "$defs", "definitions", "dependentSchemas", "dependencies":
		return namedSchemas
	case "items", "prefixItems", "additionalItems", "unevaluatedItems", "contains",
		"additionalProperties", "unevaluatedProperties", "propertyNames",
		"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "contentSchema":
		return schemas
	case "type", "enum", "required", "dependentRequired", "nullable", "format", "pattern",
		"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf",
		"minLength", "maxLength", "minItems", "maxItems", "uniqueItems",
		"minContains", "maxContains", "minProperties", "maxProperties",
		"title", "description", "examples", "deprecated", "readOnly", "writeOnly",
		"contentEncoding", "contentMediaType", headerKeyword,
		"$schema", "$id", "$ref", "$anchor", "$dynamicRef", "$dynamicAnchor", "$comment", "$vocabulary":
		return setting
	}
	return unknown
}

var combinators = []string{"allOf", "anyOf", "oneOf"}

// A path leads from a root to a value, by quoted names and bare array positions.
type path []rawjson.Value

// pathFrom leaves room to descend without allocating.
func pathFrom(root string) path { return append(make(path, 0, 16), rawjson.Value(root)) }

func position(i int) rawjson.Value { return strconv.AppendInt(nil, int64(i), 10) }

// String is safe to show to a person.
func (p path) String() string {
	steps := make([]string, len(p))
	for i, step := range p {
		if step.Kind() == '"' {
			step = step.Text()
		}
		steps[i] = shown(string(step))
	}
	return strings.Join(steps, ".")
}

// shown makes a name from outside fit to stand in one of our sentences.
func shown(name string) string {
	const longest = 80
	if len(name) > longest {
		name = strings.ToValidUTF8(name[:longest], "") + "…"
	}
	return strings.ReplaceAll(Visible(name), "\n", "<U+000A>")
}

func quote(name string) string { return `"` + shown(name) + `"` }

// walk calls visit for each keyword of schema and of every schema within it.
// The path is that of the keyword's schema, and is valid only during the call.
func walk(schema rawjson.Value, at path, visit func(at path, schema, keyword, value rawjson.Value)) {
	for keyword, value := range schema.Members() {
		visit(at, schema, keyword, value)
		switch roleOf(keyword) {
		case schemas:
			walk(value, append(at, keyword), visit)
			i := 0
			for element := range value.Elements() {
				walk(element, append(at, keyword, position(i)), visit)
				i++
			}
		case namedSchemas:
			for name, member := range value.Members() {
				walk(member, append(at, keyword, name), visit)
			}
		}
	}
}

// A document follows the references within one root schema.
type document struct {
	root rawjson.Value
	// children indexes the containers that references have passed through, by
	// their first byte, so that many references do not mean many scans.
	children map[*byte]map[string]rawjson.Value
}

// resolve returns what a reference such as "#/$defs/page" points at, or nil.
func (d *document) resolve(ref rawjson.Value) rawjson.Value {
	base, fragment, _ := bytes.Cut(ref.Text(), []byte("#"))
	if ref.Kind() != '"' || len(base) > 0 && !bytes.Equal(base, bytes.TrimSuffix(d.child(d.root, "$id").Text(), []byte("#"))) {
		return nil
	}
	pointer, err := url.PathUnescape(string(fragment))
	if err != nil || !jsontext.Pointer(pointer).IsValid() {
		return nil
	}
	target := d.root
	for name := range jsontext.Pointer(pointer).Tokens() {
		target = d.child(target, name)
	}
	return target
}

func (d *document) child(parent rawjson.Value, name string) rawjson.Value {
	if parent == nil {
		return nil
	}
	children, ok := d.children[&parent[0]]
	if !ok {
		children = map[string]rawjson.Value{}
		for key, value := range parent.Members() {
			children[string(key.Text())] = value
		}
		for element := range parent.Elements() {
			children[strconv.Itoa(len(children))] = element
		}
		if d.children == nil {
			d.children = map[*byte]map[string]rawjson.Value{}
		}
		d.children[&parent[0]] = children
	}
	return children[name]
}

// branches returns the schemas that describe the same value as schema does.
func (d *document) branches(schema rawjson.Value) (found []rawjson.Value) {
	for keyword, value := range schema.Members() {
		switch string(keyword.Text()) {
		case "$ref":
			if target := d.resolve(value); target != nil {
				found = append(found, target)
			}
		case "allOf", "anyOf", "oneOf":
			for branch := range value.Elements() {
				found = append(found, branch)
			}
		}
	}
	return found
}

// withBranches returns root and every schema that describes the same value.
func withBranches(root rawjson.Value) []rawjson.Value {
	if root == nil {
		return nil
	}
	doc := document{root: root}
	all := []rawjson.Value{root}
	seen := map[*byte]bool{&root[0]: true}
	for i := 0; i < len(all); i++ {
		for _, branch := range doc.branches(all[i]) {
			if !seen[&branch[0]] {
				seen[&branch[0]] = true
				all = append(all, branch)
			}
		}
	}
	return all
}
