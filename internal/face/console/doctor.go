package console

import (
	"github.com/a-h/templ"

	"github.com/toolwicket/toolwicket/internal/work/doctor"
)

// doctorPage shows an operator the whole installation, and an admin the workspace.
func (q *request) doctorPage() error {
	var (
		report *doctor.Report
		err    error
	)
	if !q.scope.Actor.Operator {
		report, err = q.Doctor.Workspace(q.ctx, q.scope)
	} else if report, err = q.Doctor.Installation(q.ctx, q.scope.Actor); err == nil {
		report.Add(q.Doctor.Arrival(q.r).Findings...)
	}
	return q.settingsPage("Doctor", err, func(f *frame) templ.Component { return doctorTab(f, report) })
}
