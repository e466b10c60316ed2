package backup_test

import (
	"bytes"
	"compress/gzip"
	"database/sql"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/state/datadir"
	"github.com/toolwicket/toolwicket/internal/state/vault"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

// A content is every row of every table, read with none of Toolwicket's code.
// Bytes are in base64, and truth values are 0 and 1.
type content map[string][]row

type row map[string]string

func text(value any) string {
	switch v := value.(type) {
	case []byte:
		return base64.StdEncoding.EncodeToString(v)
	case bool:
		return map[bool]string{false: "0", true: "1"}[v]
	}
	return fmt.Sprint(value)
}

// db opens the site's database.
func (s *site) db() *sql.DB {
	s.T.Helper()
	driver, address := "pgx", s.database
	if address == "" {
		driver, address = "sqlite", s.path(datadir.Database)
	}
	db := testenv.Must(sql.Open(driver, address))(s.T)
	s.T.Cleanup(func() { _ = db.Close() })
	db.SetMaxIdleConns(0)
	return db
}

func query(t testing.TB, db *sql.DB, statement string) (all []row) {
	t.Helper()
	rows, err := db.QueryContext(t.Context(), statement)
	testenv.Check(t, err)
	defer rows.Close() //nolint:errcheck // Err reports it.
	columns := testenv.Must(rows.Columns())(t)
	for rows.Next() {
		values, r := make([]any, len(columns)), row{}
		for i := range values {
			values[i] = new(any)
		}
		testenv.Check(t, rows.Scan(values...))
		for i, name := range columns {
			r[name] = text(*values[i].(*any))
		}
		all = append(all, r)
	}
	testenv.Check(t, rows.Err())
	return all
}

func (s *site) content() content {
	s.T.Helper()
	tables := "SELECT tablename AS name FROM pg_tables WHERE schemaname = 'public'"
	if s.database == "" {
		tables = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name <> 'sqlite_sequence'"
	}
	db, c := s.db(), content{}
	for _, table := range query(s.T, db, tables) {
		c[table["name"]] = query(s.T, db, "SELECT * FROM "+table["name"])
	}
	delete(c, "migrations")
	return c
}

func unpack(t testing.TB, file string) []byte {
	t.Helper()
	return testenv.Must(io.ReadAll(testenv.Must(gzip.NewReader(bytes.NewReader(testenv.Must(os.ReadFile(file))(t))))(t)))(t)
}

func pack(t testing.TB, plain []byte) []byte {
	t.Helper()
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	testenv.Must(w.Write(plain))(t)
	testenv.Check(t, w.Close())
	return packed.Bytes()
}

func contentOf(t testing.TB, backupFile string) content {
	t.Helper()
	var heading struct {
		Table   string
		Columns []string
	}
	c := content{}
	for line := range bytes.Lines(unpack(t, backupFile)) {
		if bytes.HasPrefix(line, []byte(`{"table"`)) {
			testenv.Check(t, json.Unmarshal(line, &heading))
			c[heading.Table] = nil
		} else if line[0] == '[' {
			var values []any
			decoder, r := json.NewDecoder(bytes.NewReader(line)), row{}
			decoder.UseNumber()
			testenv.Check(t, decoder.Decode(&values))
			for i, name := range heading.Columns {
				r[name] = text(values[i])
			}
			c[heading.Table] = append(c[heading.Table], r)
		}
	}
	return c
}

// wantSame compares two contents, but for some tables and "table.column"s.
func wantSame(t testing.TB, got, want content, except ...string) {
	t.Helper()
	if got, want := slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)); !slices.Equal(got, want) {
		t.Fatalf("the tables are %v, want %v", got, want)
	}
	for table := range want {
		counts := map[string]int{}
		for step, rows := range map[int][]row{1: got[table], -1: want[table]} {
			for _, r := range rows {
				r = maps.Clone(r)
				maps.DeleteFunc(r, func(column, _ string) bool { return slices.Contains(except, table+"."+column) })
				counts[fmt.Sprint(r)] += step
			}
		}
		for r, n := range counts {
			if n != 0 && !slices.Contains(except, table) {
				t.Errorf("%s has %+d of the row %.1000s", table, n, r)
			}
		}
	}
}

// wantRestored compares a store with the backup that it was made of.
func wantRestored(t testing.TB, got, backup content) {
	t.Helper()
	got = maps.Clone(got)
	var ended, recorded []string
	for _, a := range backup["approvals"] {
		if slices.Contains([]string{"pending", "approved", "running"}, a["state"]) {
			ended = append(ended, a["id"])
		}
	}
	got["approvals"] = slices.Clone(got["approvals"])
	for i, a := range got["approvals"] {
		if slices.Contains(ended, a["id"]) {
			if a["state"] != "outcome_unknown" {
				t.Errorf("an unfinished approval is restored as %s", a["state"])
			}
			was, undone := backup.where("approvals", "id", a["id"])[0], maps.Clone(a)
			for _, column := range []string{"state", "note", "finished_at", "expires_at"} {
				undone[column] = was[column]
			}
			got["approvals"][i] = undone
		}
	}
	for _, entry := range got.where("audit", "action", "approval.interrupt") {
		recorded = append(recorded, testenv.Find(t, `"approval":"(.*?)"`, entry["detail"]))
	}
	if slices.Sort(ended); !slices.Equal(ended, slices.Sorted(slices.Values(recorded))) || len(got.where("audit", "action", "backup.restore")) != 1 {
		t.Errorf("the approvals %v were unfinished, and the restore recorded %v and %v", ended, recorded, got.where("audit", "action", "backup.restore"))
	}
	for _, table := range []string{"audit", "audit_spans"} {
		got[table] = slices.DeleteFunc(slices.Clone(got[table]), func(r row) bool { return r["action"] == "approval.interrupt" || r["action"] == "backup.restore" })
	}
	if free := got.where("jobs", "leased_until", "0"); len(free) != len(got["jobs"]) {
		t.Errorf("jobs are still leased: %v", got["jobs"])
	}
	wantSame(t, got, backup, "jobs.lease", "jobs.leased_until", "grants.leased_until")
}

func (c content) where(table, column, value string) []row {
	return slices.DeleteFunc(slices.Clone(c[table]), func(r row) bool { return r[column] != value })
}

var base64Run = regexp.MustCompile(`[A-Za-z0-9+/]{40,}=*`)

// sealedWith counts, by "table.column", the values that name a key: whole ones, and those within a text.
func (c content) sealedWith(t testing.TB, key string) map[string]int {
	t.Helper()
	id, found := keyID(t, key), map[string]int{}
	for table, rows := range c {
		for _, r := range rows {
			for column, value := range r {
				for _, encoded := range base64Run.FindAllString(value, -1) {
					if sealed, _ := base64.StdEncoding.DecodeString(encoded); vault.KeyIDOf(sealed) == id {
						found[table+"."+column]++
					}
				}
			}
		}
	}
	return found
}

// revealed is all of the content, with its bytes decoded too.
func (c content) revealed() string {
	var all strings.Builder
	for _, rows := range c {
		for _, r := range rows {
			for _, value := range r {
				decoded, _ := base64.StdEncoding.DecodeString(value)
				all.WriteString(value + "\n" + string(decoded) + "\n")
			}
		}
	}
	return all.String()
}
