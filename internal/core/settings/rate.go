package settings

import (
	"strconv"
	"strings"
	"time"

	"github.com/toolwicket/toolwicket/internal/core/fault"
)

// A Rate is a number of calls in a period. The zero Rate is no limit.
type Rate struct {
	Calls int
	Per   time.Duration
}

var periods = map[string]time.Duration{
	"s": time.Second, "sec": time.Second, "second": time.Second,
	"m": time.Minute, "min": time.Minute, "minute": time.Minute,
	"h": time.Hour, "hour": time.Hour,
	"d": day, "day": day,
}

// ParseRate reads a rate such as 60/m or 100/10s. Empty text and "off" are no limit.
func ParseRate(text string) (Rate, error) {
	if text == "" || text == "off" {
		return Rate{}, nil
	}
	calls, period, _ := strings.Cut(strings.ReplaceAll(text, " ", ""), "/")
	n, err := strconv.Atoi(calls)
	r := Rate{n, periods[period]}
	if r.Per == 0 {
		r.Per, _ = ParseDuration(period)
	}
	if err != nil || r.Calls <= 0 || r.Per <= 0 {
		return Rate{}, fault.New(fault.Invalid, "%.40q is not a rate.", text).Then("Give calls per period, such as 60/m or 100/10s, or the word off.")
	}
	return r, nil
}

func (r Rate) String() string {
	if r.Calls == 0 {
		return ""
	}
	return strconv.Itoa(r.Calls) + "/" + Duration(r.Per)
}
