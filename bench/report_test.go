package main

import (
	"strings"
	"testing"
)

func TestReportJudgesTheMedianOfEachRoundsRatio(t *testing.T) {
	small := row{name: "small", against: forwarder, targets: []target{{cpuPerCall, 1.25}, {p99, 1.5}}}
	large := row{name: "large", against: sdk, targets: cpu(0)}
	rep := newReport()
	rep.rows, rep.checks, rep.skipped = []row{small, large}, []check{{name: "scale"}}, []string{"nginx"}
	for _, round := range [][2]float64{{50, 40}, {90, 75}, {75, 50}} {
		rep.add(small, toolwicket, figures{round[0], 20, 1, 4, 30})
		rep.add(small, forwarder, figures{round[1], 20, 1, 2, 10})
		rep.add(small, sdk, figures{10 * round[1], 20, 1, 8, 10})
	}
	rep.add(large, toolwicket, figures{75, 20, 1, 2, 30})
	rep.add(large, sdk, figures{750, 20, 1, 2, 30})
	rep.readings["scale"] = []reading{{"change, ms", 42, 100}, {"MiB", 301, 300}, {"rate", 7, 0}}
	want := strings.TrimPrefix(`
| Row | Gateway | CPU µs/call | calls/s | p50 ms | p99 ms | peak MiB | Ratio |
|---|---|---|---|---|---|---|---|
| small | toolwicket | 75.0 | 20.0 | 1.00 | 4.00 | 30.0 | 1.25x CPU, within 1.25; 2x p99, **misses 1.5** |
| small | forwarder | 50.0 | 20.0 | 1.00 | 2.00 | 10.0 |  |
| small | sdk | 500 | 20.0 | 1.00 | 8.00 | 10.0 | 10x CPU; 4x p99 |
| large | toolwicket | 75.0 | 20.0 | 1.00 | 2.00 | 30.0 | 0.1x CPU |
| large | sdk | 750 | 20.0 | 1.00 | 2.00 | 30.0 |  |

| Row | Measure | Value |
|---|---|---|
| scale | change, ms | 42.0, within 100 |
| scale | MiB | 301, **misses 300** |
| scale | rate | 7.00 |

Skipped nginx.
`, "\n")
	if got, missed := rep.markdown(); got != want || missed != 2 {
		t.Errorf("got %d missed in\n%s\nwant 2 in\n%s", missed, got, want)
	}
}
