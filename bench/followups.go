package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"
)

// Active follow-up runs, and how punctual they must be.
const (
	activeRuns   = 1000
	sampleEvery  = time.Minute
	allowedDelay = time.Second
)

// startRuns spreads the starts over one interval, so that samples fall due
// steadily from the moment it returns.
func startRuns(ctx context.Context, op *operator) error {
	const kind = "hold-latency-budget"
	err := errors.Join(
		op.run(ctx, "connector", "set", provider, "--category", "observability"),
		op.run(ctx, "followup", "bind", provider, kind, "--tool", "echo", "--args", `{"text":"{{seconds}} seconds"}`, "--value", `result.split(" ")[0]`, "--yes"))
	began := time.Now()
	for i := 0; err == nil && i < activeRuns; i++ {
		time.Sleep(time.Until(began.Add(time.Duration(i) * sampleEvery / activeRuns)))
		err = op.run(ctx, "followup", "start", provider, kind, "--set", "budget=200", "--window", "12h", "--every", sampleEvery.String())
	}
	return err
}

type followupRun struct {
	ID        string
	ShippedAt time.Time `json:"shipped_at"`
	Taken     int       `json:"samples_taken"`
	Samples   []struct {
		To      time.Time
		TakenAt time.Time `json:"taken_at"`
		Missing string
	}
}

// checkRuns shows that every sample that fell due under load was taken on time.
func checkRuns(ctx context.Context, op *operator) error {
	read := func(v any, args ...string) error {
		out, err := op.output(ctx, append([]string{"followup", "--json"}, args...)...)
		if err != nil {
			return err
		}
		return json.Unmarshal(out, v)
	}
	var runs []followupRun
	dueBy, taken := time.Now().Add(-allowedDelay), 0
	if err := read(&runs, "runs", "--verdict", "pending", "--limit", strconv.Itoa(activeRuns)); err != nil {
		return err
	}
	for _, r := range runs {
		if due := int(dueBy.Sub(r.ShippedAt) / sampleEvery); r.Taken < due {
			return fmt.Errorf("%s has %d of the %d samples that are due", r.ID, r.Taken, due)
		} else if r.Taken == 0 {
			continue
		}
		if err := read(&r, "show", r.ID); err != nil {
			return err
		}
		for _, s := range r.Samples {
			if taken++; s.Missing != "" || s.TakenAt.Sub(s.To) > allowedDelay {
				return fmt.Errorf("%s took a sample after %s. %s", r.ID, s.TakenAt.Sub(s.To), s.Missing)
			}
		}
	}
	if len(runs) != activeRuns || taken == 0 {
		return fmt.Errorf("%d of %d runs are active, with %d samples", len(runs), activeRuns, taken)
	}
	return nil
}
