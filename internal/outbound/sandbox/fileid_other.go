//go:build !linux

package sandbox

import (
	"errors"

	"github.com/toolwicket/toolwicket/internal/outbound/sandbox/warden"
)

// identify has no answer where sandboxes run on another kernel.
func identify(string) (warden.FileID, error) { return warden.FileID{}, errors.ErrUnsupported }
