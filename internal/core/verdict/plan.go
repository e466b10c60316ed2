package verdict

import (
	"math"
	"slices"
	"time"

	"github.com/toolwicket/toolwicket/internal/core/expr"
	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/settings"
)

// Limits of a schedule.
const (
	MaxSamples = 1000
	maxWindow  = 90 * 24 * time.Hour
	minEvery   = 100 * time.Millisecond
)

// maxValue keeps every threshold finite.
const maxValue = 1e100

// A Plan is what a run was asked to check.
type Plan struct {
	Kind *Kind
	// Params have passed [Fill].
	Params        map[string]string
	Window, Every time.Duration
	// Spanned is set if the binding asks about each sample's span. Otherwise a
	// sample is whatever the server says at that moment.
	Spanned bool
}

// Schedule reads a window and the time between its samples, which may be empty.
func Schedule(windowText, everyText string) (window, every time.Duration, err error) {
	if window, err = settings.ParseDuration(windowText); err != nil || window < time.Second || window > maxWindow || window%time.Second != 0 {
		return 0, 0, fault.New(fault.Invalid, "The window must be a whole number of seconds, from 1s to %s.", settings.Duration(maxWindow)).Then("Give it as in 30m or 24h.")
	}
	least := max(minEvery, window/MaxSamples)
	if everyText == "" {
		return window, max(least, min(window/12, 15*time.Minute), time.Second), nil
	}
	if every, err = settings.ParseDuration(everyText); err != nil || every < least {
		return 0, 0, fault.New(fault.Invalid, "In this window, samples must be at least %s apart.", least).Then("Give the time between them as in 15m.")
	}
	return window, min(every, window), nil
}

// Count is how many samples follow the baseline.
func (p *Plan) Count() int { return min(int((p.Window+p.Every-1)/p.Every), MaxSamples) }

// A Span is the stretch of time that a sample asks about.
type Span struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// Length is how long the span is.
func (s Span) Length() time.Duration { return s.To.Sub(s.From) }

// BaselineSpan returns the span of a baseline that is taken now.
func (p *Plan) BaselineSpan(now time.Time) Span {
	length := p.Window
	if lookback, err := settings.ParseDuration(p.Params["lookback"]); err == nil && p.Kind.compares && p.Kind.cover == sinceStart {
		length = lookback
	} else if p.Kind.cover == sinceLast {
		length = p.Every
	}
	return Span{now.Add(-length), now}
}

// Span returns that of sample n, counted from 1, which is due at its end.
// Samples are spread evenly, and the last is due when the window ends.
func (p *Plan) Span(start time.Time, n int) Span {
	due := func(n int) time.Time {
		return start.Add(time.Duration(p.Window.Milliseconds()*int64(n)/int64(p.Count())) * time.Millisecond)
	}
	switch p.Kind.cover {
	case sinceLast:
		return Span{due(n - 1), due(n)}
	case wholeWindow:
		return Span{due(n).Add(-p.Window), due(n)}
	}
	return Span{start, due(n)}
}

// A Sample is one piece of evidence.
type Sample struct {
	Span
	// Value is the number read, 1 or 0 for a truth value, or how many Members there are.
	Value float64 `json:"value"`
	// Members are all of a baseline's set, and those of a later one that bear on the verdict.
	Members []string `json:"members,omitempty"`
	// Missing says why there is no value.
	Missing string `json:"missing,omitempty"`
}

// Observe makes a sample of a value. baseline is nil for the baseline itself.
func (p *Plan) Observe(baseline *Sample, span Span, v expr.Value) Sample {
	switch {
	case v.Number < 0 && !p.Kind.signed:
		return Sample{Span: span, Missing: "The value is " + Format(v.Number) + ", and " + p.Kind.Reads + " cannot be below 0."}
	case math.Abs(v.Number) > maxValue:
		return Sample{Span: span, Missing: "The value is " + Format(v.Number) + ", which is too large to be a measurement."}
	case p.Kind.Shape != expr.Set:
		return Sample{Span: span, Value: v.Number}
	}
	members := slices.Clone(v.Members)
	if wanted := p.wanted(); wanted != nil {
		members = slices.DeleteFunc(members, func(m string) bool { return !slices.Contains(wanted, m) })
	} else if baseline != nil && p.Kind.compares {
		members = slices.DeleteFunc(members, func(m string) bool { _, known := slices.BinarySearch(baseline.Members, m); return known })
	}
	return Sample{Span: span, Value: float64(len(members)), Members: members}
}

// wanted returns the members that must appear, if the kind has any.
func (p *Plan) wanted() []string {
	for _, param := range p.Kind.Params {
		if param.Type == Names {
			return names(p.Params[param.Name])
		}
	}
	return nil
}
