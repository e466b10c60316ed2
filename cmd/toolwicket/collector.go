package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// By default the collector runs whenever the heap has doubled: hundreds of
// times a second while a gateway's heap is small, and too late when many calls
// are in flight. We let the larger of these two build up instead.
const (
	leastGarbage = 14 << 20
	leastPercent = 30
)

// paceCollector sets the collector's pace, now and after each of its runs.
func paceCollector() {
	// The runtime takes the percentage of these together, and of 4 MiB at the least.
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	metrics.Read(samples)
	var live uint64
	for _, s := range samples {
		live += s.Value.Uint64()
	}
	debug.SetGCPercent(int(max(leastPercent, 100*leastGarbage/max(live, 4<<20)))) //nolint:gosec // At most 350.
	runtime.AddCleanup(new(*byte), func(struct{}) { paceCollector() }, struct{}{})
}
