package main

import (
	"slices"
	"time"
)

// A metric is one of the things that every measurement finds.
type metric int

const (
	cpuPerCall metric = iota
	callsPerSecond
	p50
	p99
	peakRSS
	metricCount
)

var metricLabels = [metricCount]string{
	cpuPerCall:     "CPU µs/call",
	callsPerSecond: "calls/s",
	p50:            "p50 ms",
	p99:            "p99 ms",
	peakRSS:        "peak MiB",
}

func (m metric) String() string { return metricLabels[m] }

// subject says what a ratio of m compares.
func (m metric) subject() string {
	return [metricCount]string{cpuPerCall: "CPU", callsPerSecond: "rate", p50: "p50", p99: "p99", peakRSS: "memory"}[m]
}

// figures are one measurement, in the units that the labels name.
type figures [metricCount]float64

// medians takes the median of each metric by itself.
func medians(samples []figures) figures {
	var f figures
	values := make([]float64, len(samples))
	for m := range metricCount {
		for i, sample := range samples {
			values[i] = sample[m]
		}
		f[m] = median(values)
	}
	return f
}

func median(values []float64) float64 {
	sorted, n := slices.Sorted(slices.Values(values)), len(values)
	return (sorted[(n-1)/2] + sorted[n/2]) / 2
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func mebibytes(bytes int64) float64 { return float64(bytes) / (1 << 20) }
