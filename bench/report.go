package main

import (
	"fmt"
	"slices"
	"strings"
)

// A report holds what a run measured.
type report struct {
	rows     []row
	gateways map[string][]*gateway // of each row
	samples  map[cell][]figures    // one for each round
	checks   []check
	readings map[string][]reading
	skipped  []string
}

type cell struct {
	row     string
	gateway *gateway
}

func (rep *report) add(r row, g *gateway, f figures) {
	c := cell{r.name, g}
	if rep.samples[c] = append(rep.samples[c], f); len(rep.samples[c]) == 1 {
		rep.gateways[r.name] = append(rep.gateways[r.name], g)
	}
}

func newReport() *report {
	return &report{gateways: map[string][]*gateway{}, samples: map[cell][]figures{}, readings: map[string][]reading{}}
}

// markdown renders the report and counts the targets that it shows as missed.
func (rep *report) markdown() (text string, missed int) {
	var p page
	if len(rep.rows) > 0 {
		p.table(slices.Concat([]string{"Row", "Gateway"}, metricLabels[:], []string{"Ratio"})...)
		for _, r := range rep.rows {
			for _, g := range rep.gateways[r.name] {
				rep.writeCell(&p, r, g)
			}
		}
	}
	if len(rep.checks) > 0 {
		p.table("Row", "Measure", "Value")
		for _, c := range rep.checks {
			for _, r := range rep.readings[c.name] {
				p.line(c.name, r.what, number(r.value)+p.verdict(r.value, r.limit))
			}
		}
	}
	for _, what := range rep.skipped {
		fmt.Fprintf(&p.text, "\nSkipped %s.\n", what)
	}
	return p.text.String(), p.missed
}

func (rep *report) writeCell(p *page, r row, g *gateway) {
	samples := rep.samples[cell{r.name, g}]
	line := []string{r.name, g.name}
	for _, value := range medians(samples) {
		line = append(line, number(value))
	}
	var ratios []string
	for _, t := range r.targets {
		if g == r.against {
			break
		}
		// Each round has a ratio of its own, since the machine's speed differs between rounds.
		var rounds []float64
		for round, base := range rep.samples[cell{r.name, r.against}] {
			rounds = append(rounds, samples[round][t.metric]/base[t.metric])
		}
		text := fmt.Sprintf("%.3gx %s", median(rounds), t.metric.subject())
		if g == toolwicket {
			text += p.verdict(median(rounds), t.limit)
		}
		ratios = append(ratios, text)
	}
	p.line(append(line, strings.Join(ratios, "; "))...)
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

// verdict says how a value stands to its limit, if it has one.
func (p *page) verdict(value, limit float64) string {
	switch {
	case limit == 0:
		return ""
	case value <= limit:
		return fmt.Sprintf(", within %g", limit)
	}
	p.missed++
	return fmt.Sprintf(", **misses %g**", limit)
}

// number shows three significant digits, or all of a larger number's whole part.
func number(x float64) string {
	if x >= 99.95 {
		return fmt.Sprintf("%.0f", x)
	}
	return fmt.Sprintf("%#.3g", x)
}
