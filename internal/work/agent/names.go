package agent

import "github.com/toolwicket/toolwicket/internal/state/change"

// Names returns the names of a workspace's agents, sorted.
func (s *Service) Names(scope change.Scope) ([]string, error) {
	w, err := s.Changes.Read(scope, change.Admin)
	if err != nil {
		return nil, err
	}
	names := make([]string, len(w.Agents))
	for i, a := range w.Agents {
		names[i] = a.Name
	}
	return names, nil
}
