package endpoint

import (
	"crypto/sha256"
	"slices"
	"time"

	"github.com/toolwicket/toolwicket/internal/core/mcp"
	"github.com/toolwicket/toolwicket/internal/state/snapshot"
	"github.com/toolwicket/toolwicket/internal/work/dispatch"
)

// keepAliveEvery is well within the idle limits of common proxies.
const keepAliveEvery = 20 * time.Second

// A notice says that a list has changed, to those who listen with its filter.
type notice struct{ filter, method string }

var notices = []notice{
	{"toolsListChanged", mcp.ToolsListChanged},
	{"promptsListChanged", mcp.PromptsListChanged},
	{"resourcesListChanged", mcp.ResourcesListChanged},
}

type digest = [2][sha256.Size]byte

// digest changes when what the notice is about does.
func (n notice) digest(d *dispatch.Dispatcher, c *snapshot.Caller) digest {
	switch n.method {
	case mcp.PromptsListChanged:
		return digest{d.Granted(c, mcp.ListPrompts).Digest}
	case mcp.ResourcesListChanged:
		return digest{d.Granted(c, mcp.ListResources).Digest, d.Granted(c, mcp.ListTemplates).Digest}
	}
	return digest{d.View(c).Digest}
}

// A stream tells a client of changes to its lists, and to the resources that it has subscribed to.
type stream struct {
	*request

	notices []notice
	digests []digest
	watch   *dispatch.Watch
	wish    func() *wish
	// meta goes into the params of every notification.
	meta mcp.Object
}

// newStream notes the lists as they are. The stream must then be run.
func (q *request) newStream(wanted []notice) *stream {
	s := &stream{request: q, notices: wanted, watch: q.Dispatcher.NewWatch()}
	for _, n := range wanted {
		s.digests = append(s.digests, n.digest(q.Dispatcher, &q.caller))
	}
	return s
}

// run returns when the client leaves, its token lapses, ended is closed or the node stops serving.
func (s *stream) run(ended <-chan struct{}) {
	defer s.watch.Close()
	agent, token, unattended := s.caller.Agent.UID, s.caller.TokenID, s.caller.Unattended
	s.caller = snapshot.Caller{} // A stream may last for days, and must not keep a snapshot.
	tick := time.NewTicker(keepAliveEvery)
	defer tick.Stop()
	for s.out.err == nil {
		snap, replaced := s.Snapshots.Watch()
		caller, valid := snap.Caller(agent, token, unattended, time.Now())
		if !valid || s.Snapshots.Ready() != nil {
			return
		}
		wish := s.wish()
		s.watch.Follow(&caller, wish.uris)
		for i, n := range s.notices {
			if now := n.digest(s.Dispatcher, &caller); now != s.digests[i] {
				s.digests[i] = now
				s.out.notify(n.method, s.meta)
			}
		}
		select {
		case <-replaced:
		case <-wish.replaced:
		case params := <-s.watch.Updates:
			s.out.notify(mcp.ResourceUpdated, slices.Concat(params, s.meta))
		case <-tick.C:
			s.out.keepAlive()
		case <-ended:
			return
		case <-s.http.Context().Done():
			return
		case <-s.Stopping:
			return
		}
	}
}
