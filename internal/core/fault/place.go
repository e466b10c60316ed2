package fault

import (
	"errors"
	"slices"
)

type placed struct {
	error
	path []string
}

func (p *placed) Unwrap() error { return p.error }

// At says which part of a document err is about, by its keys and indexes. An
// error that already has a place has it below path. Nil stays nil.
func At(err error, path ...string) error {
	if err == nil {
		return nil
	}
	return &placed{err, slices.Concat(path, Place(err))}
}

// Place returns the path that [At] gave err, if any.
func Place(err error) []string {
	if p, ok := errors.AsType[*placed](err); ok {
		return p.path
	}
	return nil
}
