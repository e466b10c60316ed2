package main

import (
	"context"
	"fmt"
	"time"

	"github.com/toolwicket/toolwicket/bench/internal/load"
	"github.com/toolwicket/toolwicket/bench/internal/proc"
)

const (
	warmUp = 500 * time.Millisecond

	// settleTime outlasts the 250 ms between Toolwicket's batches of audit rows.
	settleTime = 400 * time.Millisecond
)

// measure takes one sample of r on a fresh process of g.
func (b *bench) measure(ctx context.Context, r row, g *gateway, round int) (f figures, err error) {
	err = b.withInstance(ctx, g, r.name, r.upstream, func(in *instance) error {
		endpoint, work := load.Endpoint{URL: in.url("/mcp")}, r.work
		op := &operator{instance: in}
		if g == toolwicket {
			if err := op.apply(ctx, allowLoopback, connectAgent, r.prepare); err != nil {
				return err
			}
			endpoint, work = op.agent, work.Prefixed(provider+"_")
			if r.through != "" {
				work = work.Through(r.through)
			}
		}

		driver, err := load.Open(endpoint, work, r.conns)
		if err != nil {
			return err
		}
		defer driver.Close()
		warm, before, err := drive(ctx, driver, in.process, warmUp)
		if err != nil {
			return err
		}
		stats, after, err := drive(ctx, driver, in.process, b.duration)
		if err != nil {
			return err
		}
		f = figures{
			cpuPerCall:     float64((after.CPU - before.CPU).Microseconds()) / float64(stats.Calls),
			callsPerSecond: float64(stats.Calls) / stats.Elapsed.Seconds(),
			p50:            milliseconds(stats.P50),
			p99:            milliseconds(stats.P99),
			peakRSS:        mebibytes(after.PeakRSS),
		}

		// A gateway that queued calls would seem to need less memory for them.
		if peak := in.upstream.PeakSleepers(); peak < r.inFlight {
			return fmt.Errorf("only %d of %d calls were in flight at once", peak, r.inFlight)
		}
		if g == toolwicket && r.audited && round == 0 {
			return op.checkAudit(ctx, warm.Calls+stats.Calls)
		}
		return op.apply(ctx, r.verify)
	})
	return f, err
}

// drive applies load for d, and reads the gateway's usage once it has settled,
// so that work it puts off is charged to the calls that caused it.
func drive(ctx context.Context, driver *load.Driver, p *proc.Process, d time.Duration) (load.Stats, proc.Usage, error) {
	stats, err := driver.Run(ctx, d)
	if err != nil {
		return load.Stats{}, proc.Usage{}, err
	}
	time.Sleep(settleTime)
	used, err := p.Usage()
	return stats, used, err
}
