//go:build linux

package running_test

import (
	"database/sql"
	"fmt"
	"testing"
	"time"

	"github.com/toolwicket/toolwicket/internal/state/datadir"
	"github.com/toolwicket/toolwicket/internal/state/store/storetest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

// openStore opens the database of a site that was given the flags of [onEachStore].
func openStore(t *testing.T, s site, flags []string) *sql.DB {
	t.Helper()
	if flags == nil {
		return testenv.Must(sql.Open("sqlite", "file:"+s.Operator.Dir.Path(datadir.Database)+"?_pragma=busy_timeout(60000)"))(t)
	}
	return testenv.Must(sql.Open("pgx", flags[1]))(t)
}

func execute(t *testing.T, s site, flags []string, statement string) {
	t.Helper()
	db := openStore(t, s, flags)
	testenv.Must(db.Exec(statement))(t)
	testenv.Check(t, db.Close())
}

func TestOldAuditEntriesGo(t *testing.T) {
	t.Parallel()
	storetest.EachAsFlags(t, func(t *testing.T, flags ...string) {
		const day = 24 * time.Hour
		s := serve(t, flags...)
		s.Must("workspace", "add", "shop")
		add := func(workspace string, count int, age time.Duration) {
			execute(t, s, flags, fmt.Sprintf(`WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d)
				INSERT INTO audit (workspace_id, at, run, action, actor, token, connector, target, decision, reason, outcome, duration, detail)
				SELECT '%s', %d + i, 0, 'call', '', '', '', '', '', '', '', 0, '' FROM n`, count, workspace, time.Now().Add(-age).UnixMicro()))
		}
		add("default", 5001, 31*day) // More than one batch.
		add("default", 2, 29*day)
		add("shop", 3, 31*day)

		s.Must("setting", "set", "audit-retention", "30d")

		left := func(workspace string) int {
			var page []any
			s.JSON(&page, "audit", "list", "--action", "call", "--workspace", workspace)
			return len(page)
		}
		testenv.Eventually(t, "the old entries to go", func() bool { return left("default") == 2 })
		if n := left("shop"); n != 3 {
			t.Errorf("a workspace that keeps its entries for longer has %d", n)
		}
	})
}
