package policy

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/toolwicket/toolwicket/internal/core/catalog"
	"github.com/toolwicket/toolwicket/internal/core/fault"
)

// A Written is an entry as a configuration file has it. A file outlasts its
// tools, so a word is always an exact name there, and never turns into an ending.
type Written struct {
	// Text is a name, or a glob that the table pins as usual.
	Text   string `yaml:",scalar"`
	Ending string `yaml:"ending"`
	// Glob keeps to Provider, which the table alone would not tell.
	Glob     string `yaml:"glob"`
	Provider string `yaml:"provider"`
}

// Write returns the entries, exceptions aside, so that [Entries.Read] gives them back.
func (e Entries) Write(table *catalog.Table) []Written {
	written := make([]Written, 0, len(e.Patterns)+len(e.Names))
	for _, p := range e.Patterns {
		switch {
		case !isGlob(p.Text):
			written = append(written, Written{Ending: p.Text})
		case p.Provider == "" || p.Provider == providerOf(table, p.Text):
			written = append(written, Written{Text: p.Text})
		default:
			written = append(written, Written{Glob: p.Text, Provider: p.Provider})
		}
	}
	for _, name := range e.Names {
		written = append(written, Written{Text: name})
	}
	return written
}

// Read returns the list that was written. A glob that e keeps to a provider stays so.
func (e Entries) Read(table *catalog.Table, written []Written) (read Entries, _ error) {
	seen := map[string]bool{}
	for i, w := range written {
		if err := w.check(); err != nil {
			return read, fault.At(err, strconv.Itoa(i))
		}
		p := Pattern{cmp.Or(w.Text, w.Ending, w.Glob), w.Provider}
		switch {
		case w.Text != "" && !isGlob(w.Text):
			read.Names = append(read.Names, w.Text)
		case !seen[p.Text]:
			if isGlob(w.Text) {
				p.Provider = cmp.Or(providerOf(table, p.Text), e.providerPinned(p.Text))
			}
			read.Patterns, seen[p.Text] = append(read.Patterns, p), true
		}
	}
	read.Names = union(nil, read.Names)
	return read, nil
}

func (e Entries) providerPinned(glob string) string {
	if i := e.patternIndex(glob); i >= 0 {
		return e.Patterns[i].Provider
	}
	return ""
}

func (w Written) check() error {
	ending := w == Written{Ending: w.Ending} && !isGlob(w.Ending)
	pinned := w.Ending == "" && isGlob(w.Glob) && w.Provider != "" && strings.HasPrefix(w.Glob, w.Provider+"_")
	if w.Text == "" && !ending && !pinned {
		return fault.New(fault.Invalid, "That is not an allowlist entry.").Then("Give a name, a glob, {ending: search} or {glob: notion_*, provider: notion}.")
	}
	return checkEntry(cmp.Or(w.Text, w.Ending, w.Glob))
}

// WithExceptions returns the list with these exceptions alone.
func (e Entries) WithExceptions(names []string) (Entries, error) {
	if i := slices.IndexFunc(names, func(name string) bool { return isGlob(name) || checkEntry(name) != nil }); i >= 0 {
		return e, fault.At(fault.New(fault.Invalid, "%.130q is not the name of a tool.", names[i]).Then("An exception is one whole name."), strconv.Itoa(i))
	}
	e.Except = union(nil, names)
	return e, nil
}
