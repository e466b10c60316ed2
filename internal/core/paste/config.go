package paste

import (
	"slices"
	"strings"
)

// sectionKeys are where clients list their servers, in order of precedence.
var sectionKeys = []string{"mcpServers", "servers", "mcp.servers", "mcp", "context_servers", "mcp_servers", "extensions"}

// tellingKeys returns the keys that mark a text as a config, not prose.
func tellingKeys() []string { return slices.Concat(sectionKeys, addressKeys, commandKeys) }

// readConfig finds the servers in a pasted tree.
func readConfig(root *node) ([]draft, error) {
	if root.is(list) {
		return readEach(root.children, readConfig)
	}
	for _, key := range sectionKeys {
		// One that is itself an entry is a server with a name such as "mcp".
		if found := slices.DeleteFunc(sections(root, key), isEntry); len(found) > 0 {
			return readSections(found...)
		}
	}
	if d, ok := readEntry(root); ok {
		return []draft{d}, nil
	}
	if listing := findListing(root); listing != nil {
		return readListing(listing), nil
	}
	return readSections(root)
}

// sections returns the maps and lists under key, in which a dot also stands for nesting.
func sections(root *node, key string) []*node {
	found := root.all(key)
	if outer, inner, dotted := strings.Cut(key, "."); dotted {
		found = append(found, root.get(outer).all(inner)...)
	}
	return slices.DeleteFunc(found, func(n *node) bool { return n.is(scalar) })
}

// readSections reads the entries of maps or lists, among which no key may repeat.
func readSections(sections ...*node) ([]draft, error) {
	var drafts []draft
	first := map[string]position{}
	for _, section := range sections {
		for _, entry := range section.items() {
			if entry.key != "" && entry.is(object) {
				if at, repeated := first[entry.key]; repeated {
					return nil, duplicateServer(at, entry.at)
				}
				first[entry.key] = entry.at
			}
			if d, ok := readEntry(entry); ok {
				drafts = append(drafts, d)
			}
		}
	}
	return drafts, nil
}

// readNamedEntry reads the JSON that a link or a command gives for a server.
func readNamedEntry(name, json string, at position) ([]draft, error) {
	tree, err := parseEmbeddedJSON(json, at)
	if err != nil {
		return nil, err
	}
	drafts, err := readConfig(tree)
	if len(drafts) == 1 && name != "" {
		drafts[0].name = name
	}
	return drafts, err
}

// readEach joins the drafts that read finds in each of parts.
func readEach[T any](parts []T, read func(T) ([]draft, error)) ([]draft, error) {
	var all []draft
	for _, part := range parts {
		drafts, err := read(part)
		if err != nil {
			return nil, err
		}
		all = append(all, drafts...)
	}
	return all, nil
}
