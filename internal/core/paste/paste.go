// Package paste finds the MCP servers in whatever a person copied from a
// provider's docs, or keeps in a client's config file.
//
// It reads no file, network or environment, runs nothing and sets no policy.
// Time and memory are linear in the input. A failure says where the text is
// broken and never quotes it, because any part of it may be a secret.
//
// JSON, YAML and TOML become one ordered tree. Entries of that tree, command
// lines and links all become drafts, and one set of rules turns a draft into
// a [Server], so every shape of a config gives the same answer.
package paste

import "strings"

// maxPasteMiB is the most that the max-paste setting, which callers apply, can be.
const maxPasteMiB = 4

// Parse returns the servers in text, in its order: at least one, or a
// [fault.Failure]. One broken part fails the whole paste.
func Parse(text []byte) ([]Server, error) {
	whole, err := decode(text, maxPasteMiB)
	if err != nil {
		return nil, err
	}
	if strings.TrimFunc(whole.text, isBlank) == "" {
		return nil, emptyPaste()
	}

	var found collection
	for _, block := range codeBlocks(whole) {
		drafts, err := readBlock(block)
		if err != nil {
			return nil, err
		}
		if err := found.add(drafts); err != nil {
			return nil, err
		}
	}
	if len(found.servers) == 0 {
		return nil, noServer()
	}
	if err := found.checkNames(); err != nil {
		return nil, err
	}
	return found.servers, nil
}
