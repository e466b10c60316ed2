package paste

import (
	"errors"
	"strings"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"
	"go.yaml.in/yaml/v4/plugin/tabindent"
)

const (
	// maxGrowth is how many times its own size a text may reach once its
	// aliases or variables are expanded.
	maxGrowth = 16
	// nodeCost is what a node counts towards that size, besides its text.
	nodeCost = 8
)

// parseYAML reads YAML. Several documents come back as a list.
func parseYAML(src source) (*node, error) {
	b := yamlBuilder{start: src.start, budget: maxGrowth * (len(src.text) + nodeCost)}
	var documents []yaml.Node
	err := yaml.Load([]byte(strings.TrimRight(src.text, " \t\n")+"\n"), &documents, yaml.WithAllDocuments(),
		yaml.WithPlugin(tabindent.New(), loaderlimits.New(loaderlimits.DepthValue(maxDepth))))
	if err != nil {
		at := src.start
		if e, ok := errors.AsType[*yaml.LoadError](err); ok && e.Mark.Line > 0 {
			at = b.locate(e.Mark.Line, e.Mark.Column)
		}
		return nil, brokenYAML(at)
	}

	root := &node{kind: list}
	for _, document := range documents {
		if err := b.addItems(root, document.Content, 0); err != nil {
			return nil, err
		}
	}
	if len(root.children) == 1 {
		return root.children[0], nil
	}
	return root, nil
}

// A yamlBuilder copies YAML nodes into a tree, expanding aliases within a budget.
type yamlBuilder struct {
	start  position
	budget int
}

func (b *yamlBuilder) locate(line, column int) position {
	if line == 1 {
		column += b.start.column - 1
	}
	return position{b.start.line + line - 1, max(column, 1)}
}

func (b *yamlBuilder) build(y *yaml.Node, depth int) (*node, error) {
	n := &node{at: b.locate(y.Line, y.Column)}
	if y.Kind == yaml.AliasNode {
		y = y.Alias
	}
	if depth > maxDepth {
		return nil, tooDeep(n.at)
	}
	if b.budget -= nodeCost + len(y.Value); b.budget < 0 {
		return nil, expandsTooFar(n.at)
	}

	switch {
	case y.Kind == yaml.SequenceNode:
		n.kind = list
		return n, b.addItems(n, y.Content, depth+1)
	case y.Kind == yaml.MappingNode:
		n.kind = object
		return n, b.addMembers(n, y, depth+1)
	case y.ShortTag() != "!!null":
		n.kind, n.value = scalar, y.Value
	}
	return n, nil
}

func (b *yamlBuilder) addItems(n *node, items []*yaml.Node, depth int) error {
	for _, item := range items {
		child, err := b.build(item, depth)
		if err != nil {
			return err
		}
		n.children = append(n.children, child)
	}
	return nil
}

func (b *yamlBuilder) addMembers(n *node, mapping *yaml.Node, depth int) error {
	var merged []*node
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		key, err := b.build(mapping.Content[i], depth)
		if err != nil {
			return err
		}
		child, err := b.build(mapping.Content[i+1], depth)
		if err != nil {
			return err
		}
		child.key, child.at = key.value, key.at
		switch {
		case child.key != "<<":
			n.children = append(n.children, child)
		case child.is(list):
			merged = append(merged, child.children...)
		default:
			merged = append(merged, child)
		}
	}
	inherit(n, merged)

	// To YAML, an unquoted {X} or {{X}} is a mapping with one key and no value.
	if mapping.Style&yaml.FlowStyle != 0 && len(n.children) == 1 && n.children[0].is(null) {
		if text := "{" + n.children[0].key + "}"; len(findPlaceholders(text)) > 0 {
			n.kind, n.value, n.children = scalar, text, nil
		}
	}
	return nil
}

// inherit gives n the members of its merge key's mappings that it lacks.
func inherit(n *node, merged []*node) {
	if len(merged) == 0 {
		return
	}
	has := map[string]bool{}
	for _, member := range n.children {
		has[member.key] = true
	}
	for _, mapping := range merged {
		for _, member := range mapping.children {
			if !has[member.key] {
				has[member.key] = true
				n.children = append(n.children, member)
			}
		}
	}
}
