package paste

import "slices"

// maxDepth bounds the nesting of a config, and so every recursion over one.
const maxDepth = 64

type kind uint8

const (
	null kind = iota
	scalar
	list
	object
)

// A node is a JSON, YAML or TOML value. Unlike a decoded map it keeps the order
// of keys, their repeats and the spelling of numbers. A nil node is an absent
// value, so look-ups can be chained.
type node struct {
	kind     kind
	key      string   // In the parent, if that is an object.
	at       position // Of the key, if there is one.
	value    string   // Of a scalar.
	children []*node
}

func (n *node) is(k kind) bool { return n != nil && n.kind == k }

// text returns the value of a scalar, and "" for anything else.
func (n *node) text() string {
	if n == nil {
		return ""
	}
	return n.value
}

// items returns the elements of a list or the members of an object.
func (n *node) items() []*node {
	if n == nil {
		return nil
	}
	return n.children
}

// all returns every member with the given key.
func (n *node) all(key string) []*node {
	var found []*node
	for _, child := range n.items() {
		if child.key == key {
			found = append(found, child)
		}
	}
	return found
}

// get returns the member for the first of keys that holds anything. Of a
// repeated key the last counts, as it does in clients.
func (n *node) get(keys ...string) *node {
	for _, key := range keys {
		for _, child := range slices.Backward(n.items()) {
			if child.key == key && (child.value != "" || len(child.children) > 0) {
				return child
			}
		}
	}
	return nil
}

// words returns a scalar, or the scalars of a list.
func (n *node) words() []string {
	if n.is(scalar) {
		return []string{n.value}
	}
	var words []string
	for _, item := range n.items() {
		if n.is(list) && item.is(scalar) {
			words = append(words, item.value)
		}
	}
	return words
}
