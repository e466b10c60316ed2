// Package doctor finds what is wrong with an installation, and says how to fix it.
//
// It changes nothing and calls no server. What needs no running Toolwicket is a
// function, which the command line runs itself; the rest is the [Service]'s.
package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/toolwicket/toolwicket/internal/core/fault"
)

// The levels of a finding.
const (
	// Problem is for what does not work now, or exposes secrets.
	Problem = "problem"
	// Warning is for what will stop working, waits for a person, or may be meant.
	Warning = "warning"
	OK      = "ok"
)

// A Finding is one result of a check.
type Finding struct {
	Check     string `json:"check" doc:"Stable: scripts match on it."`
	Level     string `json:"level" enum:"problem,warning,ok"`
	Workspace string `json:"workspace,omitempty"`
	Message   string `json:"message" doc:"It may quote a server."`
	Fix       string `json:"fix,omitempty" doc:"One step a line."`
	Page      string `json:"page,omitempty" doc:"The path of the console's page for it."`
}

// A Report holds findings, the gravest first.
type Report struct {
	Time      time.Time `json:"time,omitzero" doc:"By the server's clock."`
	PublicURL string    `json:"public_url,omitempty" doc:"If the server has one besides where it listens."`
	Problems  int       `json:"problems"`
	Warnings  int       `json:"warnings"`
	Findings  []Finding `json:"findings"`
}

var levels = []string{Problem, Warning, OK}

// Add adds findings. A check that has found fault has not also passed.
func (r *Report) Add(findings ...Finding) {
	all := append(r.Findings, findings...) //nolint:gocritic // It is assigned below.
	slices.SortStableFunc(all, func(a, b Finding) int { return slices.Index(levels, a.Level) - slices.Index(levels, b.Level) })
	r.Findings, r.Problems, r.Warnings = nil, 0, 0
	seen := map[string]bool{}
	for _, f := range all {
		switch {
		case f.Level == Problem:
			r.Problems++
		case f.Level == Warning:
			r.Warnings++
		case seen[f.Check]:
			continue
		}
		r.Findings, seen[f.Check] = append(r.Findings, f), true
	}
}

// A Check names what findings are about.
type Check string

// The checks.
const (
	folderCheck     Check = "data_folder"
	diskCheck       Check = "disk"
	spoolCheck      Check = "audit_spool"
	keyCheck        Check = "key"
	DatabaseCheck   Check = "database"
	ServerCheck     Check = "server"
	clockCheck      Check = "clock"
	jobsCheck       Check = "jobs"
	AddressCheck    Check = "public_url"
	tlsCheck        Check = "certificate"
	proxyCheck      Check = "proxy"
	sandboxCheck    Check = "sandbox"
	connectorsCheck Check = "connectors"
	signInsCheck    Check = "sign_ins"
	reviewCheck     Check = "review"
	marksCheck      Check = "marks"
	noticesCheck    Check = "notices"
	tokensCheck     Check = "tokens"
	agentsCheck     Check = "agents"
)

// Found returns a finding whose message is a whole sentence.
func (c Check) Found(level, format string, args ...any) Finding {
	return Finding{Check: string(c), Level: level, Message: fmt.Sprintf(format, args...)}
}

// Failed returns an error as a problem, with its next step if it has one.
func (c Check) Failed(err error) Finding {
	if f, ok := errors.AsType[*fault.Failure](err); ok {
		return c.Found(Problem, "%s", f.Message).Then("%s", f.Next)
	}
	return c.Found(Problem, "%v.", err)
}

// Then returns f with a fix, unless it has one.
func (f Finding) Then(format string, args ...any) Finding {
	f.Fix = cmp.Or(f.Fix, strings.TrimSpace(fmt.Sprintf(format, args...)))
	return f
}

func date(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 MST") }
