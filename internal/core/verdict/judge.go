package verdict

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A Verdict is how a run ended.
type Verdict string

// The verdicts.
const (
	Pending      Verdict = "pending"
	Passed       Verdict = "passed"
	Failed       Verdict = "failed"
	Inconclusive Verdict = "inconclusive"
)

// A Finding is a verdict and the sentence that says why.
type Finding struct {
	Verdict Verdict
	Why     string
	// Thresholds are the values that the samples are held against.
	Thresholds []float64
}

type evidence struct {
	*Plan
	baseline Sample
	read     []Sample // those that are not missing
	missing  []Sample
	ended    bool
}

// Judge returns the verdict on the samples so far. It is reached before the
// window ends where no later sample could change it.
func (p *Plan) Judge(baseline Sample, samples []Sample) Finding {
	if p.Kind.compares && baseline.Missing != "" {
		return finding(Inconclusive, "There is no baseline to compare with: %s", clause(baseline.Missing))
	}
	e := &evidence{Plan: p, baseline: baseline, ended: len(samples) >= p.Count()}
	for _, s := range samples {
		if s.Missing == "" && p.Kind.cover == wholeWindow && s.Length() != baseline.Length() {
			s.Missing = "It covers another length of time than the baseline."
		}
		if s.Missing == "" {
			e.read = append(e.read, s)
		} else {
			e.missing = append(e.missing, s)
		}
	}
	return p.Kind.judge(e)
}

// atEnd gives a verdict that needs the whole window, and every sample in it.
func (e *evidence) atEnd(conclude func() Finding) Finding {
	switch {
	case !e.ended:
		return Finding{Verdict: Pending}
	case len(e.missing) > 0:
		return finding(Inconclusive, "Data is missing for %d of %s: %s", len(e.missing), samples(e.Count()), clause(e.missing[0].Missing))
	}
	return conclude()
}

func (e *evidence) last() Sample { return e.read[len(e.read)-1] }

func finding(v Verdict, format string, args ...any) Finding {
	return Finding{Verdict: v, Why: fmt.Sprintf(format, args...) + "."}
}

func (f Finding) against(thresholds ...float64) Finding {
	f.Thresholds = thresholds
	return f
}

// clause makes a sentence the end of another.
func clause(sentence string) string {
	if word, _, _ := strings.Cut(sentence, " "); slices.Contains([]string{"A", "An", "It", "The", "This"}, word) {
		sentence = strings.ToLower(word) + sentence[len(word):]
	}
	return strings.TrimSuffix(sentence, ".")
}

func samples(n int) string {
	if n == 1 {
		return "1 sample"
	}
	return strconv.Itoa(n) + " samples"
}

// Format writes a number for a person: with four digits, or all those before the point.
func Format(n float64) string {
	if size := math.Abs(n); size >= 1000 && size < 1e15 {
		return strconv.FormatFloat(n, 'f', 0, 64)
	}
	return strconv.FormatFloat(n, 'g', 4, 64)
}

// quoted names the first few members. They are a server's words.
func quoted(members []string) string {
	const few = 3
	var list []string
	for _, m := range members[:min(few, len(members))] {
		list = append(list, fmt.Sprintf("%.80q", m))
	}
	if len(members) > few {
		return fmt.Sprintf("%s and %d more", strings.Join(list, ", "), len(members)-few)
	}
	return strings.Join(list, ", ")
}
