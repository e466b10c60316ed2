package store

import "slices"

// AddMigration makes this the Toolwicket of a further format, until undo is
// called. A test that uses it cannot run in parallel.
func AddMigration(script string) (undo func()) {
	before := history
	history = append(slices.Clone(history), script)
	return func() { history = before }
}
