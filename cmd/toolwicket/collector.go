package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// By default the collector runs whenever the heap has doubled: hundreds of
// times a second in a busy gateway, whose heap is small, and too late when many
// calls are waiting. We leave room for the garbage of one period instead.
const (
	collectEvery = 200 * time.Millisecond
	// The room is at least this share of what is in use, and at most mostRoom or as much as is in use.
	leastPercent = 15
	mostRoom     = 48 << 20
)

// A pacer remembers the collector's last run.
type pacer struct {
	ran       time.Time
	allocated uint64
}

// pace sets the collector's pace, now and after each of its runs.
func (p pacer) pace() {
	// The runtime takes the percentage of the last three together.
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	metrics.Read(samples)
	var inUse float64
	for _, s := range samples[1:] {
		inUse += float64(s.Value.Uint64())
	}
	next := pacer{time.Now(), samples[0].Value.Uint64()}
	garbage := float64(next.allocated-p.allocated) * collectEvery.Seconds() / next.ran.Sub(p.ran).Seconds()
	debug.SetGCPercent(percentFor(garbage, inUse))
	runtime.AddCleanup(new(*byte), pacer.pace, next)
}

func percentFor(garbage, inUse float64) int {
	inUse = max(inUse, 4<<20) // The runtime's least heap grows with the percentage, from this.
	return max(leastPercent, int(100*min(garbage, max(mostRoom, inUse))/inUse))
}
