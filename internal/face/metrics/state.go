package metrics

import (
	"context"
	"time"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/mcp"
	"github.com/toolwicket/toolwicket/internal/state/change"
	"github.com/toolwicket/toolwicket/internal/state/store"
	"github.com/toolwicket/toolwicket/internal/work/approval"
	"github.com/toolwicket/toolwicket/internal/work/connector"
)

// storeTime is half of Prometheus's default timeout, so a silent database costs only its own figures.
const storeTime = 5 * time.Second

func (c Config) collectNode(out scrape) {
	size, limit := c.Changes.Audit.Backlog()
	out.gauge("build_info", "The version of Toolwicket.", 1, "version", mcp.Version)
	out.gauge("ready", "Whether /healthz answers 200.", oneIf(c.Ready() == nil))
	out.gauge("calls_in_flight", "Calls that this node has sent, and whose answers it awaits.", float64(c.Changes.Audit.InFlight()))
	out.gauge("audit_spool_bytes", "Audit entries that wait for the database.", float64(size))
	out.gauge("audit_spool_limit_bytes", "The backlog at which calls are refused.", float64(limit))
	out.gauge("snapshot_age_seconds", "Time since this node confirmed its configuration with the database.", c.Changes.Snapshots.Age().Seconds())
	if c.Certificate != nil {
		current, _ := c.Certificate.Current() // What is served counts, whatever the files hold.
		out.gauge("tls_certificate_expiry_timestamp_seconds", "When the certificate that is served expires.", float64(current.Leaf.NotAfter.Unix()))
	}
}

func (c Config) collectStore(out scrape) {
	ctx, cancel := context.WithTimeout(context.Background(), storeTime)
	defer cancel()
	var err error
	for _, collect := range []func(context.Context, scrape) error{c.collectApprovals, c.collectJobs, c.collectConnectors} {
		if err = collect(ctx, out); err != nil {
			c.Log.Debug("Could not read metrics from the database", "error", err)
			break
		}
	}
	out.gauge("database_up", "Whether the database answered this scrape.", oneIf(err == nil))
}

func secondsSince(t store.Time) float64 {
	if t == 0 {
		return 0
	}
	return max(time.Since(t.Std()).Seconds(), 0)
}

func (c Config) collectApprovals(ctx context.Context, out scrape) error {
	counts, err := c.Changes.Store.ApprovalCounts(ctx, approval.Pending)
	for _, n := range counts {
		out.gauge("approvals_waiting", "Calls that wait for a yes.", float64(n.Count), "workspace", n.Workspace)
		out.gauge("approval_wait_seconds", "How long the oldest of them has waited.", secondsSince(n.Oldest), "workspace", n.Workspace)
	}
	return err
}

func (c Config) collectJobs(ctx context.Context, out scrape) error {
	counts, err := c.Changes.Store.JobCounts(ctx, store.Now())
	for _, n := range counts {
		for state, count := range map[string]int{"running": n.Running, "due": n.Due, "scheduled": n.Total - n.Running - n.Due} {
			out.gauge("jobs", "Timed work, such as probes, samples and notices.", float64(count), "kind", n.Kind, "state", state)
		}
		out.gauge("job_delay_seconds", "How long the oldest job that is due has waited for a node.", secondsSince(n.DueSince), "kind", n.Kind)
	}
	return err
}

func (c Config) collectConnectors(ctx context.Context, out scrape) error {
	for id := range c.Changes.Snapshots.Current().Workspaces {
		connectors, err := c.Connectors.List(ctx, change.Scope{Actor: change.System, Workspace: id})
		if err != nil && !fault.Is(err, fault.NotFound) { // It may have been removed just now.
			return err
		}
		for _, s := range connectors {
			if s.Status == connector.Disabled {
				continue
			}
			labels := []string{"workspace", id, "connector", s.ID}
			out.gauge("connector_up", "Whether the connector is signed in and its latest probe worked.", oneIf(s.Status != connector.Failing && s.Status != connector.WaitsForSignIn), labels...)
			out.gauge("connector_unreviewed", "Tools and prompts whose changes wait for a review.", float64(s.Counts.Unreviewed()), labels...)
			out.gauge("connector_lapsed_marks", "Marks and follow-up bindings that wait to be confirmed.", float64(s.Counts.Lapsed), labels...)
		}
	}
	return nil
}
