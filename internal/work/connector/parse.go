package connector

import (
	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/paste"
	"github.com/toolwicket/toolwicket/internal/core/settings"
	"github.com/toolwicket/toolwicket/internal/state/change"
)

// Parse reads a pasted address or config, within the workspace's limit. The
// servers hold the paste's secrets.
func (s *Service) Parse(scope change.Scope, text string) ([]paste.Server, error) {
	w, err := s.Changes.Read(scope, change.Admin)
	if err != nil {
		return nil, err
	}
	if limit := w.Settings.MaxPaste; int64(len(text)) > limit {
		return nil, settings.Exceeded(fault.TooLarge, "The paste is larger than", "max-paste", settings.Size(limit))
	}
	return paste.Parse([]byte(text))
}
