// Package verdict knows the follow-ups that each category grants, and judges
// a run by its samples.
//
// [Plan.Judge] is a pure function of the evidence, so any node reaches the same
// verdict for the same reason. Missing data is never a pass.
package verdict

import (
	"slices"
	"strings"

	"github.com/toolwicket/toolwicket/internal/core/expr"
	"github.com/toolwicket/toolwicket/internal/core/fault"
)

// A Category says what sort of service a connector is.
type Category struct {
	ID, Name string
	Kinds    []*Kind
}

// A Kind is one of the follow-ups.
type Kind struct {
	ID, Name string
	// Condition ends the sentence "It passes when".
	Condition string
	// Shape is what a binding must take from a result, and Reads what that stands for.
	Shape expr.Shape
	Reads string
	// Keywords find the tools that are likely to have it.
	Keywords string
	Params   []Param

	cover cover
	// compares is set if no verdict can be reached without the baseline.
	compares bool
	// signed is set if a number below zero makes sense.
	signed bool
	judge  func(*evidence) Finding
}

// A cover says which stretch of time a sample asks about. Each ends when the sample is due.
type cover int

const (
	sinceLast  cover = iota
	sinceStart       // which also catches what a service is slow to take in
	// wholeWindow is as long as the baseline, so that counts compare as well as rates.
	wholeWindow
)

// Categories are all that there are.
var Categories = []*Category{
	{"error-monitoring", "Error monitoring", []*Kind{
		{
			ID: "reduce-error-rate", Name: "Reduce error rate", Condition: "the rate fell against the baseline by the asked share",
			Shape: expr.Number, Reads: "the number or rate of errors", Keywords: "error event count stats rate",
			Params: []Param{{Name: "drop", Type: Percent, Default: "50", Help: "By how many percent the errors must fall."}},
			cover:  wholeWindow, compares: true, judge: errorsFell,
		},
		{
			ID: "no-new-errors", Name: "No new errors", Condition: "no error group appears that the baseline lacked",
			Shape: expr.Set, Reads: "the error groups that occurred", Keywords: "list search issues errors groups",
			Params: []Param{{Name: "lookback", Type: Duration, Default: "168h", Help: "How far back the baseline looks for known errors."}},
			cover:  sinceStart, compares: true, judge: noneAppear("No error group appeared that the baseline lacked", "Error groups appeared that the baseline lacked"),
		},
		{
			ID: "no-regression", Name: "No regression", Condition: "no resolved error is back",
			Shape: expr.Set, Reads: "the resolved errors that are back", Keywords: "list search issues regressed resolved errors",
			cover: sinceStart, judge: noneAppear("No resolved error came back", "Resolved errors are back"),
		},
	}},
	{"product-analytics", "Product analytics", []*Kind{
		{
			ID: "verify-event-tracking", Name: "Verify event tracking", Condition: "each named event has arrived",
			Shape: expr.Set, Reads: "the names of the events that arrived", Keywords: "list events names definitions",
			Params: []Param{{Name: "events", Type: Names, Required: true, Help: "The events that must arrive, with commas between them."}},
			cover:  sinceStart, judge: eventsArrived,
		},
		{
			ID: "measure-feature-adoption", Name: "Measure feature adoption", Condition: "usage is reported, and meets the target if one is set",
			Shape: expr.Number, Reads: "the feature's usage", Keywords: "query usage users count trends insight feature",
			Params: []Param{{Name: "target", Type: Positive, Help: "The usage to reach by the end of the window."}},
			cover:  sinceStart, judge: featureAdopted,
		},
		{
			ID: "no-metric-regression", Name: "No metric regression", Condition: "the metric stays within tolerance of the baseline",
			Shape: expr.Number, Reads: "the metric", Keywords: "query metric insight trends funnel conversion",
			Params: []Param{
				{Name: "tolerance", Type: Percent, Default: "5", Help: "By how many percent the metric may differ from the baseline."},
				{Name: "worse", Type: Choice, Choices: []string{"either", "lower", "higher"}, Default: "either", Help: "The direction that counts as a regression."},
			},
			cover: wholeWindow, compares: true, signed: true, judge: metricHeld,
		},
	}},
	{"observability", "Observability", []*Kind{
		{
			ID: "hold-latency-budget", Name: "Hold latency budget", Condition: "every sample is under the budget",
			Shape: expr.Number, Reads: "the latency", Keywords: "query metrics latency duration percentile",
			Params: []Param{{Name: "budget", Type: Positive, Required: true, Help: "The latency to stay under, in the unit of the bound value."}},
			cover:  sinceLast, judge: budgetHeld,
		},
		{
			ID: "no-new-alerts", Name: "No new alerts", Condition: "no monitor fires that was quiet in the baseline",
			Shape: expr.Set, Reads: "the monitors that fire", Keywords: "list alerts monitors firing incidents",
			cover: sinceLast, compares: true, judge: noneAppear("No monitor fired that was quiet in the baseline", "Monitors fired that were quiet in the baseline"),
		},
	}},
	{"deploys", "Deploys and infrastructure", []*Kind{
		{
			ID: "verify-deploy-health", Name: "Verify deploy health", Condition: "the named release is live and healthy",
			Shape: expr.Truth, Reads: "whether the release is live and healthy", Keywords: "get deployment release status health rollout",
			Params: []Param{{Name: "release", Type: Text, Required: true, Help: "The release that must be live."}},
			cover:  sinceLast, judge: releaseHealthy,
		},
	}},
}

// NoCategory is what a person gives to take a connector's category away.
const NoCategory = "none"

// ParseCategory returns a category's id as it is stored: empty for none.
func ParseCategory(id string) (string, error) {
	if id == "" || id == NoCategory {
		return "", nil
	}
	var ids []string
	for _, c := range Categories {
		ids = append(ids, c.ID)
	}
	if !slices.Contains(ids, id) {
		return "", fault.New(fault.Invalid, "%.40q is not a category.", id).Then("Give one of %s, or %s.", strings.Join(ids, ", "), NoCategory)
	}
	return id, nil
}

// Granted returns the follow-ups of a category, which may be empty.
func Granted(category string) []*Kind {
	for _, c := range Categories {
		if c.ID == category {
			return c.Kinds
		}
	}
	return nil
}

// Find returns the kind with an id and the category that grants it, or nil.
func Find(id string) (*Kind, *Category) {
	for _, c := range Categories {
		for _, k := range c.Kinds {
			if k.ID == id {
				return k, c
			}
		}
	}
	return nil, nil
}

// NameOn returns the follow-up's name on a connector.
func (k *Kind) NameOn(connector string) string { return k.Name + " (" + connector + ")" }
