package metrics

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/toolwicket/toolwicket/internal/state/audit"
	"github.com/toolwicket/toolwicket/internal/state/snapshot"
	"github.com/toolwicket/toolwicket/internal/state/store"
)

// bounds reach from a local server's answer to the default max-call-time, in seconds.
var bounds = [...]float64{.005, .025, .1, .25, .5, 1, 2.5, 10, 30, 60, 600}

// A source has no connector for calls that named no known tool.
type source struct{ workspace, connector string }

func (s source) existsIn(snap *snapshot.Snapshot) bool {
	w := snap.Workspaces[s.workspace]
	return w != nil && (s.connector == "" || w.ConnectorByID(s.connector) != nil)
}

type series struct {
	outcomes map[string]*uint64
	// took counts forwarded calls by the first bound that they are within, and last those beyond all.
	took    [len(bounds) + 1]uint64
	seconds float64
}

// calls are counted here and not in the library's vectors, which would hash and
// check the labels of each. Strings are copied, since an entry's keep its whole batch alive.
type calls struct {
	snapshots *snapshot.Source

	mu      sync.Mutex
	series  map[source]*series
	version int64 // of the snapshot that series is in step with
}

// follow drops the series of what has been removed.
func (c *calls) follow() *snapshot.Snapshot {
	snap := c.snapshots.Current()
	if snap.Version != c.version {
		c.version = snap.Version
		maps.DeleteFunc(c.series, func(from source, _ *series) bool { return !from.existsIn(snap) })
	}
	return snap
}

func (c *calls) add(ended iter.Seq[*store.AuditEntry]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	snap := c.follow()
	for e := range ended {
		from := source{e.Workspace, e.Connector}
		s := c.series[from]
		if s == nil {
			if !from.existsIn(snap) {
				continue
			}
			s = &series{outcomes: map[string]*uint64{}}
			c.series[source{strings.Clone(e.Workspace), strings.Clone(e.Connector)}] = s
		}
		count := s.outcomes[e.Outcome]
		if count == nil {
			count = new(uint64)
			s.outcomes[strings.Clone(e.Outcome)] = count
		}
		if *count++; audit.Forwarded(e) {
			seconds := float64(e.Duration) / 1e6
			bucket, _ := slices.BinarySearch(bounds[:], seconds)
			s.took[bucket]++
			s.seconds += seconds
		}
	}
}

func (c *calls) collect(out scrape) {
	total := describe("calls_total", "Calls that this node has recorded, by their outcome in the audit log.", "workspace", "connector", "outcome")
	duration := describe("call_duration_seconds", "How long the calls that were sent to a server took.", "workspace", "connector")
	c.mu.Lock()
	defer c.mu.Unlock()
	c.follow()
	for from, s := range c.series {
		for outcome, count := range s.outcomes {
			out <- prometheus.MustNewConstMetric(total, prometheus.CounterValue, float64(*count), from.workspace, from.connector, outcome)
		}
		if from.connector == "" {
			continue
		}
		var within uint64
		buckets := make(map[float64]uint64, len(bounds))
		for i, bound := range bounds {
			within += s.took[i]
			buckets[bound] = within
		}
		out <- prometheus.MustNewConstHistogram(duration, within+s.took[len(bounds)], s.seconds, buckets, from.workspace, from.connector)
	}
}
