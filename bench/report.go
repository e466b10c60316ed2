package main

import (
	"fmt"
	"slices"
	"strings"
)

// A report holds what a run measured.
type report struct {
	rows    []row
	samples map[cell][]figures // one for each round
	scale   []scaleResult
	pages   []pageResult
	skipped []*gateway

	started bool // whether startMS was measured
	startMS float64
}

type cell struct {
	row     string
	gateway *gateway
}

// markdown renders the report and counts the targets that it shows as missed.
func (rep *report) markdown() (text string, missed int) {
	var p page
	if len(rep.rows) > 0 {
		p.table(slices.Concat([]string{"Row", "Gateway"}, metricLabels[:], []string{"Ratio", "Target", "Result"})...)
		for _, r := range rep.rows {
			for _, g := range allGateways {
				rep.writeCell(&p, r, g)
			}
		}
	}
	if len(rep.scale)+len(rep.pages) > 0 || rep.started {
		p.table("Row", "Measure", "Value", "Target", "Result")
		if rep.started {
			p.underLimit(startRow, "added by the sandbox, ms", rep.startMS, startLimitMS)
		}
		for _, s := range rep.scale {
			p.underLimit(s.name, "change of mode, ms", s.modeChangeMS, modeChangeLimitMS)
			p.underLimit(s.name, peakRSS.String(), s.peakRSSMiB, scaleRSSLimitMiB)
		}
		for _, page := range rep.pages {
			p.underLimit(consoleRow, page.path+", ms", page.ms, pageLimitMS)
		}
	}
	for _, g := range rep.skipped {
		fmt.Fprintf(&p.text, "\nSkipped %s: %v.\n", g.name, errNotInstalled)
	}
	return p.text.String(), p.missed
}

func (rep *report) writeCell(p *page, r row, g *gateway) {
	samples := rep.samples[cell{r.name, g}]
	if samples == nil {
		return
	}
	f := medians(samples)
	line := []string{r.name, g.name}
	for _, value := range f {
		line = append(line, number(value))
	}

	base, baseName := cell{r.name, forwarder}, forwarder.name
	if r.plain != "" {
		base, baseName = cell{r.plain, toolwicket}, r.plain
	}
	var ratio float64
	var ratioText, target, result string
	baseSamples, compared := rep.samples[base]
	if compared {
		ratio = f[r.metric] / medians(baseSamples)[r.metric]
		ratioText = fmt.Sprintf("%.2fx %s", ratio, r.metric.subject())
	}
	if g == toolwicket && r.limit > 0 {
		target, result = fmt.Sprintf("≤ %gx %s", r.limit, baseName), "not compared"
		if compared {
			result = p.verdict(ratio <= r.limit)
		}
	}
	p.line(append(line, ratioText, target, result)...)
}

// A page is Markdown that counts its verdicts, so the exit status agrees with it.
type page struct {
	text   strings.Builder
	missed int
}

func (p *page) table(columns ...string) {
	if p.text.Len() > 0 {
		p.text.WriteByte('\n')
	}
	p.line(columns...)
	p.text.WriteString(strings.Repeat("|---", len(columns)) + "|\n")
}

func (p *page) line(cells ...string) {
	p.text.WriteString("| " + strings.Join(cells, " | ") + " |\n")
}

func (p *page) underLimit(row, measure string, value, limit float64) {
	p.line(row, measure, number(value), fmt.Sprintf("< %g", limit), p.verdict(value < limit))
}

func (p *page) verdict(met bool) string {
	if met {
		return "met"
	}
	p.missed++
	return "**missed**"
}

// number shows three significant digits, or all of a larger number's whole part.
func number(x float64) string {
	if x >= 99.95 {
		return fmt.Sprintf("%.0f", x)
	}
	return fmt.Sprintf("%#.3g", x)
}
