package cli

import (
	"bufio"
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolwicket/toolwicket/internal/core/catalog"
	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/settings"
	"github.com/toolwicket/toolwicket/internal/core/tooldef"
	"github.com/toolwicket/toolwicket/internal/state/audit"
)

func (a *App) auditCommands() *cobra.Command {
	var limit int
	var installation bool
	log := func(path ...string) route {
		r := get(path...)
		r.global = installation
		return r
	}
	filters := map[string]*string{}
	query := func() (pairs []string, err error) {
		for name, given := range filters {
			value := *given
			if value != "" && (name == "since" || name == "until") {
				if value, err = moment(value); err != nil {
					return nil, err
				}
			}
			if name == "connector" {
				value = cmp.Or(catalog.Slug(value), value)
			}
			pairs = append(pairs, name, value)
		}
		return pairs, nil
	}
	listCmd := a.Command("list", "List the newest entries", 0, 0, func(ctx context.Context, _ []string) error {
		pairs, err := query()
		if err != nil {
			return err
		}
		return show(ctx, a, log("audit").where(append(pairs, "limit", strconv.Itoa(limit))...), renderAudit)
	})
	listCmd.Flags().IntVar(&limit, "limit", 50, "list at most this `many`")
	export := a.Command("export", "Print every entry as JSON Lines, oldest first", 0, 0, func(ctx context.Context, _ []string) error {
		pairs, err := query()
		if err != nil {
			return err
		}
		out, terminal := bufio.NewWriterSize(a.stdout, 64<<10), isTerminal(a.stdout)
		err = a.eachLine(ctx, log("audit", "export").where(pairs...), func(line []byte) error {
			if terminal {
				line = []byte(tooldef.Visible(string(line)))
			}
			_, err := out.Write(append(line, '\n'))
			return err
		})
		return cmp.Or(err, out.Flush())
	})
	cmd := group("audit", "Read the record of calls and changes", listCmd, export)
	cmd.PersistentFlags().BoolVar(&installation, "installation", false, "read the log of sign-ins, accounts and workspaces, as an operator")
	for name, usage := range map[string]string{
		"agent": "only the calls of the agent of this `name`", "connector": "only those about the connector of this `name`",
		"tool": "only the calls of the tool that agents know by this `name`", "action": "only this `action`, such as call or connector.add",
		"outcome": "only this `outcome`, such as ok or outcome_unknown", "after": "go on after the entry with this `id`",
		"since": "from this `time` on: 2h for two hours ago, a date, or RFC 3339", "until": "before this `time`",
	} {
		filters[name] = cmd.PersistentFlags().String(name, "", usage)
	}
	return cmd
}

// moment turns what a person typed for a time into RFC 3339.
func moment(text string) (string, error) {
	if ago, err := settings.ParseDuration(text); err == nil {
		return time.Now().Add(-ago).Format(time.RFC3339Nano), nil
	}
	for _, layout := range []string{time.RFC3339Nano, time.DateTime, time.DateOnly} {
		if t, err := time.ParseInLocation(layout, text, time.Local); err == nil { //nolint:gosmopolitan // The person's own time is meant.
			return t.Format(time.RFC3339Nano), nil
		}
	}
	return "", fault.New(fault.Invalid, "%q is not a time.", text).Then("Give a duration such as 2h or 7d, a date such as 2027-01-31, or RFC 3339.")
}

func renderAudit(p *page, entries []audit.Entry) {
	list(p, entries, "No entries.", "TIME\tWHO\tWHAT\tON\tOUTCOME\tDETAIL", func(e audit.Entry) []any {
		detail := strings.TrimSpace(e.Decision + " " + e.Reason + either(e.Approver == "", "", " by "+e.Approver))
		if e.Action == audit.ActionCall {
			detail += " " + time.Duration(e.DurationMS*float64(time.Millisecond)).Round(100*time.Microsecond).String()
		}
		return []any{when(e.Time), e.Actor, e.Action, cmp.Or(e.Tool, strings.TrimSpace(e.Connector+" "+brief(e.Target))), e.Outcome, brief(cmp.Or(detail, e.Detail))}
	})
}
