package console

import (
	"encoding/csv"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolwicket/toolwicket/internal/core/settings"
	"github.com/toolwicket/toolwicket/internal/face/api"
	"github.com/toolwicket/toolwicket/internal/state/audit"
)

const (
	activityPageSize = 100
	maxCharts        = 8
)

func (q *request) auditFilter() audit.Filter {
	f := audit.Filter{Action: q.form("action"), Agent: q.form("agent"), Connector: q.form("connector"), Tool: q.form("tool"), Outcome: q.form("outcome")}
	if ago, err := settings.ParseDuration(q.form("since")); err == nil {
		f.Since = time.Now().Add(-ago)
	}
	return f
}

// An activityView is what the activity page shows.
type activityView struct {
	*frame

	Usage      []*audit.Usage
	MoreUsage  int
	Entries    []*audit.Entry
	Next       string
	Agents     []string
	Connectors []string
}

func (q *request) activityPage() error {
	filter := q.auditFilter()
	filter.After, filter.Limit = q.form("after"), activityPageSize
	v := new(activityView)
	var errs [5]error
	v.Usage, errs[0] = q.Workspaces.Usage(q.ctx, q.scope)
	v.Entries, v.Next, errs[1] = q.Workspaces.AuditPage(q.ctx, q.scope, filter)
	v.Agents, errs[2] = q.Agents.Names(q.scope)
	v.frame, errs[3] = q.frame("activity", "Activity")
	connectors, err := q.Connectors.List(q.ctx, q.scope)
	if errs[4] = err; errors.Join(errs[:]...) != nil {
		return errors.Join(errs[:]...)
	}
	for _, c := range connectors {
		v.Connectors = append(v.Connectors, c.ID)
	}
	v.Usage = slices.DeleteFunc(v.Usage, func(u *audit.Usage) bool { return filter.Connector != "" && u.Connector != filter.Connector })
	v.Usage, v.MoreUsage = v.Usage[:min(len(v.Usage), maxCharts)], max(len(v.Usage)-maxCharts, 0)
	return q.page(v.frame, activityPage(v))
}

// entryFacts returns what an entry has to say, ready to show.
func entryFacts(e *audit.Entry) []option {
	facts := slices.DeleteFunc([]option{
		{e.Time.Format("2006-01-02 15:04:05.000 UTC"), "Time"}, {e.Actor, "Actor"}, {e.Person, "For"}, {e.TokenID, "Token"}, {e.Connector, "Connector"}, {e.Target, "Target"},
		{e.Decision, "Decision"}, {e.Reason, "Reason"}, {e.Approver, "Approver"}, {e.Detail, "Detail"}, {string(e.Arguments), "Arguments"},
	}, func(fact option) bool { return fact.Value == "" })
	for i, fact := range facts {
		const most = 4000
		if len(fact.Value) > most {
			fact.Value = strings.ToValidUTF8(fact.Value[:most], "") + "… (the export has all of it)"
		}
		facts[i].Value = shown(fact.Value)
	}
	return facts
}

var csvTitles = []string{
	"time", "action", "actor", "person", "token_id", "connector", "tool", "target", "decision", "reason", "approval", "approver", "outcome", "duration_ms", "detail", "arguments",
}

// cell keeps a spreadsheet from reading text as a formula, also where it splits
// cells at semicolons, tabs or line breaks.
func cell(text string) string {
	var safe strings.Builder
	starts := true
	for _, r := range shown(text) {
		if starts && strings.ContainsRune("=+-@＝＋－＠", r) {
			safe.WriteByte('\'')
		}
		starts = strings.ContainsRune(";\t\n", r) || starts && strings.ContainsRune(" \"\u00a0", r)
		safe.WriteRune(r)
	}
	return safe.String()
}

func (q *request) exportActivity() error {
	// A first look finds any refusal while a page can still show it.
	if _, _, err := q.Workspaces.AuditPage(q.ctx, q.scope, audit.Filter{Limit: 1}); err != nil {
		return err
	}
	asCSV := q.form("format") == "csv"
	q.w.Header().Set("Content-Type", either(asCSV, "text/csv; charset=utf-8", "application/x-ndjson"))
	q.w.Header().Set("Content-Disposition", `attachment; filename="toolwicket-audit.`+either(asCSV, "csv", "jsonl")+`"`)
	rows, lines := csv.NewWriter(q.w), jsontext.NewEncoder(q.w, api.Verbatim)
	write := func(e *audit.Entry) error { return json.MarshalEncode(lines, e) }
	if asCSV {
		_, _ = q.w.Write([]byte("\uFEFF")) // Excel reads UTF-8 only after it. A failure shows at the next write.
		_ = rows.Write(csvTitles)
		write = func(e *audit.Entry) error {
			row := []string{
				e.Time.Format(time.RFC3339Nano), e.Action, e.Actor, e.Person, e.TokenID, e.Connector, e.Tool, e.Target, e.Decision, e.Reason,
				e.Approval, e.Approver, e.Outcome, strconv.FormatFloat(e.DurationMS, 'f', -1, 64), e.Detail, string(e.Arguments),
			}
			for i := range row {
				row[i] = cell(row[i])
			}
			return rows.Write(row)
		}
	}
	err := q.Workspaces.Audit(q.ctx, q.scope, q.auditFilter(), write)
	if rows.Flush(); err != nil || rows.Error() != nil {
		panic(http.ErrAbortHandler) // A clean end would pass for a whole export.
	}
	return nil
}
