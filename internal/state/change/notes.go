package change

import "fmt"

// Notes are what the steps of a change tell the person who plans it, beyond
// what comparing the configuration before and after would show.
type Notes struct {
	// Effects count as changes, though no file shows them.
	Effects map[Subject][]string
	// Warnings are about the configuration that results.
	Warnings []string
}

// A Subject is one thing in a workspace, such as the connector notion.
type Subject struct{ Kind, Name string }

// Effect notes a sentence about what the change does to something.
func (n *Notes) Effect(kind, name, format string, args ...any) {
	if n.Effects == nil {
		n.Effects = map[Subject][]string{}
	}
	s := Subject{kind, name}
	n.Effects[s] = append(n.Effects[s], fmt.Sprintf(format, args...))
}

// Warn notes a sentence about the result.
func (n *Notes) Warn(format string, args ...any) {
	n.Warnings = append(n.Warnings, fmt.Sprintf(format, args...))
}
