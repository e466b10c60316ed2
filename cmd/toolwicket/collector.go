package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// By default the collector runs whenever the heap has doubled: hundreds of
// times a second while a gateway's heap is small, and too late when many calls
// are in flight. We let it reach leastHeap or grow by leastPercent, whichever is more.
const (
	leastHeap    = 32 << 20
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
	debug.SetGCPercent(max(leastPercent, int(100*leastHeap/max(live, 4<<20))-100)) //nolint:gosec // At most 700.
	runtime.AddCleanup(new(*byte), func(struct{}) { paceCollector() }, struct{}{})
}
