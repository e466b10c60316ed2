package paste

import (
	"errors"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/toolwicket/toolwicket/internal/core/fault"
)

// parseTOML reads TOML, and fails with the given code if it is broken. It takes
// go-toml's expressions one by one, because its decoder loses the order of keys.
func parseTOML(src source, ifBroken fault.Code) (*node, error) {
	var parser unstable.Parser
	parser.Reset([]byte(src.text))
	b := tomlBuilder{places: src.cursor(), latest: map[tomlKey]*node{}, implied: map[*node]bool{}}

	root := tomlTable{node: &node{kind: object, at: src.start}}
	current := root
	for parser.NextExpression() {
		var err error
		if expression := parser.Expression(); expression.Kind == unstable.KeyValue {
			err = b.assign(current, expression)
		} else {
			current, err = b.open(root, expression)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := parser.Error(); err != nil {
		offset := len(src.text)
		if e, ok := errors.AsType[*unstable.ParserError](err); ok && len(e.Highlight) > 0 {
			offset = cap(parser.Data()) - cap(e.Highlight)
		}
		return nil, brokenTOML(ifBroken, src.at(offset))
	}
	return root.node, nil
}

type tomlTable struct {
	*node
	depth int
}

type tomlKey struct {
	table *node
	key   string
}

// A tomlBuilder builds a tree from TOML expressions. What is defined twice
// appears twice, as it would in JSON.
type tomlBuilder struct {
	places  *cursor
	latest  map[tomlKey]*node
	implied map[*node]bool // Tables that so far only a longer key has named.
}

func (b *tomlBuilder) add(table, child *node) *node {
	table.children = append(table.children, child)
	b.latest[tomlKey{table, child.key}] = child
	return child
}

// descend follows a dotted key. It returns the table that holds the last part,
// and an empty node for that part.
func (b *tomlBuilder) descend(table tomlTable, key unstable.Iterator) (tomlTable, *node, error) {
	var part *node
	for key.Next() {
		if part != nil {
			next := b.latest[tomlKey{table.node, part.key}]
			if next.is(list) && len(next.children) > 0 {
				next = next.children[len(next.children)-1]
			}
			if !next.is(object) {
				next = b.add(table.node, part)
				b.implied[next] = true
			}
			table = tomlTable{next, table.depth + 1}
		}
		part = &node{kind: object, key: string(key.Node().Data), at: b.places.advance(int(key.Node().Raw.Offset))}
		if table.depth >= maxDepth {
			return table, nil, tooDeep(part.at)
		}
	}
	return table, part, nil
}

// open returns the table that a [header] or [[header]] starts.
func (b *tomlBuilder) open(root tomlTable, header *unstable.Node) (tomlTable, error) {
	parent, table, err := b.descend(root, header.Key())
	if err != nil {
		return root, err
	}
	switch earlier := b.latest[tomlKey{parent.node, table.key}]; {
	case header.Kind == unstable.ArrayTable:
		if !earlier.is(list) {
			earlier = b.add(parent.node, &node{kind: list, key: table.key, at: table.at})
		}
		table.key = ""
		earlier.children = append(earlier.children, table)
	case b.implied[earlier]:
		delete(b.implied, earlier)
		table = earlier
	default:
		b.add(parent.node, table)
	}
	return tomlTable{table, parent.depth + 1}, nil
}

func (b *tomlBuilder) assign(table tomlTable, pair *unstable.Node) error {
	parent, child, err := b.descend(table, pair.Key())
	if err != nil {
		return err
	}
	return b.setValue(b.add(parent.node, child), pair.Value(), parent.depth+1)
}

func (b *tomlBuilder) setValue(n *node, value *unstable.Node, depth int) error {
	if depth > maxDepth {
		return tooDeep(n.at)
	}
	switch children := value.Children(); value.Kind {
	case unstable.InlineTable:
		n.kind = object
		for children.Next() {
			if err := b.assign(tomlTable{n, depth}, children.Node()); err != nil {
				return err
			}
		}
	case unstable.Array:
		n.kind = list
		for children.Next() {
			item := &node{at: b.places.advance(int(children.Node().Raw.Offset))}
			n.children = append(n.children, item)
			if err := b.setValue(item, children.Node(), depth+1); err != nil {
				return err
			}
		}
	default:
		n.kind, n.value = scalar, string(value.Data)
	}
	return nil
}
