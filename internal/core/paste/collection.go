package paste

import "fmt"

// A collection gathers servers in order. Docs repeat a server for each client,
// and clients for each project, so it keeps one of those that are equal.
type collection struct {
	servers []Server
	places  []position // Of each server.
	seen    map[string]bool
}

func (c *collection) add(drafts []draft) error {
	if c.seen == nil {
		c.seen = map[string]bool{}
	}
	for _, d := range drafts {
		s, err := d.server()
		if err != nil {
			return err
		}
		if key := fmt.Sprintf("%q", s); !c.seen[key] {
			c.seen[key] = true
			c.servers = append(c.servers, s)
			c.places = append(c.places, d.at)
		}
	}
	return nil
}

// checkNames fails if different servers share a name.
func (c *collection) checkNames() error {
	first := map[string]position{}
	for i, s := range c.servers {
		if at, taken := first[s.Name]; taken && s.Name != "" {
			return duplicateServer(at, c.places[i])
		}
		first[s.Name] = c.places[i]
	}
	return nil
}
