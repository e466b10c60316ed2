package verdict

import (
	"math"
	"slices"
)

// rounding keeps a value that is exactly on a computed threshold from missing it.
const rounding = 1e-12

func errorsFell(e *evidence) Finding {
	before, drop := e.baseline.Value, number(e.Params["drop"])
	if before == 0 {
		return finding(Inconclusive, "The baseline has no errors, so they cannot fall")
	}
	limit := before * (1 - drop/100)
	return e.atEnd(func() Finding {
		after := e.last().Value // It covers exactly the window.
		if !e.Spanned {
			after = 0
			for _, s := range e.read {
				after += s.Value / float64(len(e.read))
			}
		}
		fell := 100 * (before - after) / before
		switch {
		case after >= before*(1-rounding):
			return finding(Failed, "Errors did not fall: they went from %s to %s", Format(before), Format(after))
		case after > limit*(1+rounding):
			return finding(Failed, "Errors fell by %s%%, from %s to %s, short of the %s%% asked", Format(fell), Format(before), Format(after), Format(drop))
		}
		return finding(Passed, "Errors fell by %s%%, from %s to %s, and %s%% was asked", Format(fell), Format(before), Format(after), Format(drop))
	}).against(limit)
}

func noneAppear(none, some string) func(*evidence) Finding {
	return func(e *evidence) Finding {
		for _, s := range e.read {
			if len(s.Members) > 0 {
				return finding(Failed, "%s: %s", some, quoted(s.Members)).against(0)
			}
		}
		return e.atEnd(func() Finding { return finding(Passed, "%s, in %s", none, samples(len(e.read))) }).against(0)
	}
}

func eventsArrived(e *evidence) Finding {
	wanted := e.wanted()
	absent := slices.DeleteFunc(slices.Clone(wanted), func(event string) bool {
		return slices.ContainsFunc(e.read, func(s Sample) bool { return slices.Contains(s.Members, event) })
	})
	all := float64(len(wanted))
	if len(absent) == 0 {
		return finding(Passed, "Each named event has arrived: %s", quoted(wanted)).against(all)
	}
	return e.atEnd(func() Finding { return finding(Failed, "Named events did not arrive: %s", quoted(absent)) }).against(all)
}

func featureAdopted(e *evidence) Finding {
	if e.Params["target"] == "" {
		return e.atEnd(func() Finding {
			if usage := e.last().Value; usage > 0 {
				return finding(Passed, "Usage reached %s, and no target was set", Format(usage))
			}
			return finding(Failed, "No usage was reported")
		})
	}
	target := number(e.Params["target"])
	return e.atEnd(func() Finding {
		if usage := e.last().Value; usage < target {
			return finding(Failed, "Usage reached %s, short of the target of %s", Format(usage), Format(target))
		}
		return finding(Passed, "Usage reached %s, which meets the target of %s", Format(e.last().Value), Format(target))
	}).against(target)
}

func metricHeld(e *evidence) Finding {
	before, tolerance := e.baseline.Value, number(e.Params["tolerance"])
	if before == 0 {
		return finding(Inconclusive, "The baseline is 0, so a tolerance in percent means nothing")
	}
	margin := math.Abs(before) * tolerance / 100
	var limits []float64
	lower, higher := e.Params["worse"] != "higher", e.Params["worse"] != "lower"
	if lower {
		limits = append(limits, before-margin)
	}
	if higher {
		limits = append(limits, before+margin)
	}
	for _, s := range e.read {
		if off := s.Value - before; math.Abs(off) > margin*(1+rounding) && (lower && off < 0 || higher && off > 0) {
			return finding(Failed, "The metric went from %s to %s, a change of %s%% where %s%% is tolerated",
				Format(before), Format(s.Value), Format(100*math.Abs(off/before)), Format(tolerance)).against(limits...)
		}
	}
	return e.atEnd(func() Finding {
		return finding(Passed, "The metric was never more than %s%% worse than its baseline of %s, in %s", Format(tolerance), Format(before), samples(len(e.read)))
	}).against(limits...)
}

func budgetHeld(e *evidence) Finding {
	budget, worst := number(e.Params["budget"]), 0.0
	for _, s := range e.read {
		worst = max(worst, s.Value)
	}
	if worst >= budget {
		return finding(Failed, "Latency reached %s, which is not under the budget of %s", Format(worst), Format(budget)).against(budget)
	}
	return e.atEnd(func() Finding {
		return finding(Passed, "Latency stayed under the budget of %s in %s, and was %s at most", Format(budget), samples(len(e.read)), Format(worst))
	}).against(budget)
}

// releaseHealthy gives a release the window to come up, and then has it stay up.
func releaseHealthy(e *evidence) Finding {
	release, up := e.Params["release"], false
	for _, s := range e.read {
		if up && s.Value == 0 {
			return finding(Failed, "Release %.80q was live and healthy, and then was not", release).against(1)
		}
		up = s.Value != 0
	}
	return e.atEnd(func() Finding {
		if !up {
			return finding(Failed, "Release %.80q was not live and healthy in any sample", release)
		}
		return finding(Passed, "Release %.80q became live and healthy, and stayed so", release)
	}).against(1)
}
