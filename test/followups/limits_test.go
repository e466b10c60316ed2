package followups_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/state/datadir"
	"github.com/toolwicket/toolwicket/internal/state/store"
)

// whileStopped edits the database of a gateway between a stop and a start.
func (g gateway) whileStopped(edit func(context.Context, *store.Tx) error) {
	g.T.Helper()
	g.Signal(syscall.SIGTERM)
	g.Wait()
	ctx := g.T.Context()
	s, err := store.OpenSQLite(ctx, g.Operator.Dir.Path(datadir.Database))
	if err == nil {
		err = errors.Join(s.Write(ctx, func(tx *store.Tx) error { return edit(ctx, tx) }), s.Close())
	}
	if err != nil {
		g.T.Fatal(err)
	}
	g.Start()
}

func TestRunsAfterALongStop(t *testing.T) {
	t.Parallel()
	const day = 24 * time.Hour
	g, now, past := serve(t), newMonitor(t, `{"p95":80}`, mcptest.Options{}), newMonitor(t, `{"p95":80}`, mcptest.Options{})
	g.bindLatency("now", now)
	g.bindLatency("past", past, "--args", `{"to":"{{end}}"}`)
	g.bindLatency("relative", past, "--args", `{"last":"{{duration}}"}`)
	plan := func(connector string) string {
		return g.run("start", connector, latency, "--set", "budget=200", "--window", "3h", "--every", "1h", "--wait-for-ship").ID
	}
	undated, relative, dated, forgotten, recent := plan("now"), plan("relative"), plan("past"), plan("past"), plan("past")
	g.whileStopped(func(ctx context.Context, tx *store.Tx) error {
		// The last sample is 20 minutes late, which is less than half an interval.
		const shipped = 3*time.Hour + 20*time.Minute
		for id, age := range map[string]time.Duration{undated: shipped, relative: shipped, dated: shipped, forgotten: 31 * day, recent: 29 * day} {
			r, err := tx.LockRun(ctx, id)
			if err != nil {
				return err
			}
			if r.CreatedAt = store.Now().Add(-age); age == shipped {
				r.ShippedAt = r.CreatedAt
			}
			if err := errors.Join(tx.SaveRun(ctx, r), tx.ScheduleJob(ctx, "followup", id, []byte(r.ConnectorUID), r.CreatedAt)); err != nil {
				return err
			}
		}
		return nil
	})

	if g.gate("inconclusive", "missing for 2 of 3 samples: Toolwicket could not take it in time", "wait", undated); len(now.Calls()) != 2 {
		t.Errorf("the server got %d calls, want the baseline and the last sample", len(now.Calls()))
	}
	g.gate("inconclusive", "missing for 3 of 3 samples", "wait", relative)
	g.gate("passed", "in 3 samples", "wait", dated)
	g.gate("inconclusive", "Nobody said within 30 days", "wait", forgotten)
	g.ship(forgotten, "inconclusive", "Nobody said within 30 days")
	if r := g.run("ship", recent); r.State != "sampling" {
		t.Errorf("after 29 days, shipping gave %+v", r)
	}
}

func TestActiveRunsAreCapped(t *testing.T) {
	t.Parallel()
	g, m := serve(t), newMonitor(t, `{"p95":80}`, mcptest.Options{})
	g.bindLatency("metrics", m)
	tokens := [...]string{g.AddAgent("bot", "--allow", "metrics_*"), g.AddAgent("other", "--allow", "metrics_*")}
	client := func(i int) *mcptest.Client { return mcptest.NewClient(t, g.URL+"/mcp", tokens[i], mcptest.Modern) }
	byPerson := []string{"metrics", latency, "--set", "budget=200"}
	persons, bots := g.plan(byPerson...), planAs(t, client(0))
	g.whileStopped(func(ctx context.Context, tx *store.Tx) error {
		for id, limit := range map[string]int{persons: 5000, bots: 100} {
			r, err := tx.LockRun(ctx, id)
			for i := 1; err == nil && i < limit; i++ {
				r.ID = fmt.Sprint(id, "_", i)
				err = tx.SaveRun(ctx, r)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	mcptest.CloseIdleConnections()

	if out := g.Fails("busy", "followup", "start", "metrics", latency, "--set", "budget=200", "--window", "1h"); !strings.Contains(out, "at most 5000") {
		t.Errorf("a person at the cap got %s", out)
	}
	if got := client(0).Call("toolwicket_start_followup", waitingRun); got.Code() != "busy" || !strings.Contains(got.Text(), "at most 100 ") {
		t.Errorf("an agent at the cap got %s", got.Text())
	}
	if len(m.Calls()) != 2 {
		t.Errorf("the server got %d calls, want no baseline for a refused run", len(m.Calls()))
	}
	planAs(t, client(1))
	g.run("cancel", persons)
	g.run("cancel", bots)
	g.plan(byPerson...)
	planAs(t, client(0))
}
