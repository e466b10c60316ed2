package main

import (
	"strings"
	"testing"
)

func TestReportJudgesMedians(t *testing.T) {
	rep := report{
		rows: []row{
			{name: "small", metric: cpuPerCall, limit: 1.25},
			{name: "rule", metric: cpuPerCall, limit: 1.3, plain: "small"},
			{name: "memory", metric: peakRSS, limit: 1.5},
			{name: "latency", metric: p50},
			{name: "alone", metric: cpuPerCall, limit: 3},
		},
		samples: map[cell][]figures{
			{"small", toolwicket}:   {{900, 10, 1, 2, 30}, {75, 20, 1, 2, 30}, {70, 30, 1, 2, 30}},
			{"small", forwarder}:    {{50, 20, 1, 2, 10}, {70, 20, 1, 2, 10}},
			{"small", sdk}:          {{600, 20, 1, 2, 10}},
			{"rule", toolwicket}:    {{105, 20, 1, 2, 30}},
			{"memory", toolwicket}:  {{900, 20, 1, 2, 70}},
			{"memory", forwarder}:   {{100, 20, 1, 2, 50}},
			{"latency", toolwicket}: {{75, 20, 0.2, 2, 30}},
			{"latency", forwarder}:  {{60, 20, 0.1, 2, 10}},
			{"alone", toolwicket}:   {{75, 20, 1, 2, 30}},
		},
		scale:   []scaleResult{{name: "scale", modeChangeMS: 42, peakRSSMiB: 301}},
		skipped: []*gateway{nginx},
	}
	want := strings.TrimPrefix(`
| Row | Gateway | CPU µs/call | calls/s | p50 ms | p99 ms | peak MiB | Ratio | Target | Result |
|---|---|---|---|---|---|---|---|---|---|
| small | toolwicket | 75.0 | 20.0 | 1.00 | 2.00 | 30.0 | 1.25x CPU | ≤ 1.25x forwarder | met |
| small | forwarder | 60.0 | 20.0 | 1.00 | 2.00 | 10.0 | 1.00x CPU |  |  |
| small | sdk | 600 | 20.0 | 1.00 | 2.00 | 10.0 | 10.00x CPU |  |  |
| rule | toolwicket | 105 | 20.0 | 1.00 | 2.00 | 30.0 | 1.40x CPU | ≤ 1.3x small | **missed** |
| memory | toolwicket | 900 | 20.0 | 1.00 | 2.00 | 70.0 | 1.40x memory | ≤ 1.5x forwarder | met |
| memory | forwarder | 100 | 20.0 | 1.00 | 2.00 | 50.0 | 1.00x memory |  |  |
| latency | toolwicket | 75.0 | 20.0 | 0.200 | 2.00 | 30.0 | 2.00x p50 |  |  |
| latency | forwarder | 60.0 | 20.0 | 0.100 | 2.00 | 10.0 | 1.00x p50 |  |  |
| alone | toolwicket | 75.0 | 20.0 | 1.00 | 2.00 | 30.0 |  | ≤ 3x forwarder | not compared |

| Row | Measure | Value | Target | Result |
|---|---|---|---|---|
| scale | change of mode, ms | 42.0 | < 100 | met |
| scale | peak MiB | 301 | < 300 | **missed** |

Skipped nginx: not installed.
`, "\n")
	if got, missed := rep.markdown(); got != want || missed != 2 {
		t.Errorf("got %d missed in\n%s\nwant 2 in\n%s", missed, got, want)
	}
}
