package audit

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/toolwicket/toolwicket/internal/state/store"
)

// sumUsage adds up the forwarded calls that have ended.
func sumUsage(entries []store.AuditEntry) []*store.Usage {
	sums := map[store.Usage]*store.Usage{}
	sum := new(store.Usage)
	for i := range entries {
		e := &entries[i]
		if !Forwarded(e) {
			continue
		}
		hour := store.Time(e.At / time.Hour.Microseconds() * time.Hour.Milliseconds())
		if sum.Hour != hour || sum.Connector != e.Connector || sum.Workspace != e.Workspace {
			key := store.Usage{Workspace: e.Workspace, Hour: hour, Connector: e.Connector}
			if sum = sums[key]; sum == nil {
				sum = new(key)
				sums[key] = sum
			}
		}
		if sum.Calls, sum.Duration = sum.Calls+1, sum.Duration+e.Duration; e.Outcome != OK && e.Outcome != Cancelled && e.Outcome != InputRequired {
			sum.Errors++
		}
	}
	// In one order on every node, so that two cannot deadlock over the rows.
	return slices.SortedFunc(maps.Values(sums), func(a, b *store.Usage) int {
		return cmp.Or(cmp.Compare(a.Hour, b.Hour), cmp.Compare(a.Workspace, b.Workspace), cmp.Compare(a.Connector, b.Connector))
	})
}

// Usage is one connector's forwarded calls over the last day.
type Usage struct {
	Connector string `json:"connector"`
	Sum
	Hours []Sum `json:"hours" doc:"Oldest first. The last is the hour now running."`
}

// A Sum is the calls of some time.
type Sum struct {
	Calls  int64   `json:"calls"`
	Errors int64   `json:"errors"`
	MeanMS float64 `json:"mean_ms"`
}

func (s *Sum) add(u *store.Usage) {
	total := s.MeanMS*float64(s.Calls) + float64(u.Duration)/1000
	s.Calls, s.Errors = s.Calls+u.Calls, s.Errors+u.Errors
	s.MeanMS = total / float64(s.Calls)
}

// Usage returns that of each connector that was called in the last 24 hours, busiest first.
func (l *Log) Usage(ctx context.Context, workspace string) ([]*Usage, error) {
	const hours = 24
	if err := l.Drain(ctx); err != nil {
		return nil, err
	}
	first := time.Now().Truncate(time.Hour).Add(-(hours - 1) * time.Hour)
	rows, err := l.store.Usage(ctx, workspace, store.At(first))
	byConnector := map[string]*Usage{}
	for i, row := range rows {
		u := byConnector[row.Connector]
		if u == nil {
			u = &Usage{Connector: row.Connector, Hours: make([]Sum, hours)}
			byConnector[row.Connector] = u
		}
		u.add(&rows[i])
		u.Hours[min(int(row.Hour.Std().Sub(first).Hours()), hours-1)].add(&rows[i])
	}
	return slices.SortedFunc(maps.Values(byConnector), func(a, b *Usage) int {
		return cmp.Or(cmp.Compare(b.Calls, a.Calls), cmp.Compare(a.Connector, b.Connector))
	}), err
}
