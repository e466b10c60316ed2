package console

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/toolwicket/toolwicket/internal/core/expr"
	"github.com/toolwicket/toolwicket/internal/core/verdict"
	"github.com/toolwicket/toolwicket/internal/work/followup"
)

// A chart is a run's samples against its baseline and thresholds. Places are percentages.
type chart struct {
	Ticks, Levels, Legend []level
	Points                []point
	From, To              string
}

// A level is a horizontal line.
type level struct{ Y, Class, Text string }

type point struct {
	X, Y, Title string
	Missing     bool
}

func percent(share float64) string { return fmt.Sprintf("%.2f%%", 100*share) }

func newChart(r *followup.Run) *chart {
	c := &chart{From: "Shipped", To: "+" + r.Window, Legend: []level{{Class: "series", Text: either(r.Shape == expr.Set, "Found in each sample", "Samples")}}}
	if !r.ShippedAt.IsZero() {
		c.From = stamp(r.ShippedAt) + " UTC"
	}
	// A set's baseline counts all its members, and its samples only those that matter.
	hasBaseline := r.Shape == expr.Number && r.Baseline.Missing == ""
	values := append([]float64{0}, r.Thresholds...)
	if hasBaseline {
		values = append(values, r.Baseline.Value)
	}
	for _, s := range r.Samples {
		values = append(values, s.Value)
	}
	ticks := axis(slices.Min(values), slices.Max(values), r.Shape != expr.Number)
	low, high := ticks[0], ticks[len(ticks)-1]
	y := func(v float64) string { return percent((high - v) / (high - low)) }
	for _, tick := range ticks {
		c.Ticks = append(c.Ticks, level{Y: y(tick), Text: reading(r.Shape, tick)})
	}
	if hasBaseline {
		c.Levels = append(c.Levels, level{y(r.Baseline.Value), "baseline", "Baseline " + reading(r.Shape, r.Baseline.Value)})
	}
	for _, threshold := range r.Thresholds {
		c.Levels = append(c.Levels, level{y(threshold), "threshold", "Threshold " + reading(r.Shape, threshold)})
	}
	c.Legend = append(c.Legend, c.Levels...)
	for i, s := range r.Samples {
		p := point{X: percent(float64(i+1) / float64(r.Planned)), Y: y(s.Value), Missing: s.Missing != ""}
		p.Title = stamp(s.To) + ": " + either(p.Missing, "missing", reading(r.Shape, s.Value))
		c.Points = append(c.Points, p)
	}
	if slices.ContainsFunc(c.Points, func(p point) bool { return p.Missing }) {
		c.Legend = append(c.Legend, level{Class: "gap", Text: "Missing"})
	}
	return c
}

// axis returns at least two round numbers, evenly spaced, that reach from low to high.
func axis(low, high float64, whole bool) (ticks []float64) {
	const steps = 4
	rough := high/steps - low/steps
	if rough < 1e-300 || whole && rough < 1 {
		rough = 1
	}
	step := math.Pow(10, math.Floor(math.Log10(rough)))
	for _, factor := range []float64{1, 2, 5, 10} {
		if step*factor >= rough {
			step *= factor
			break
		}
	}
	first := math.Floor(low / step)
	for n := first; n <= max(math.Ceil(high/step), first+1); n++ {
		ticks = append(ticks, n*step)
	}
	return ticks
}

func reading(shape expr.Shape, value float64) string {
	if shape == expr.Truth {
		return either(value != 0, "Yes", "No")
	}
	return verdict.Format(value)
}

func members(e *followup.Evidence) string { return brief(strings.Join(e.Members, ", ")) }

func stamp(t time.Time) string { return t.UTC().Format("2 Jan 15:04:05") }
