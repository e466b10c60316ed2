package store_test

import (
	"bytes"
	"database/sql"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/jmoiron/sqlx"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/secret"
	"github.com/toolwicket/toolwicket/internal/state/datadir"
	"github.com/toolwicket/toolwicket/internal/state/keyring"
	"github.com/toolwicket/toolwicket/internal/state/store"
	"github.com/toolwicket/toolwicket/internal/state/store/storetest"
	"github.com/toolwicket/toolwicket/internal/state/vault"
	"github.com/toolwicket/toolwicket/internal/testenv"
	"github.com/toolwicket/toolwicket/internal/work/backup"
)

var siteKey = vault.NewKey()

func newSite(t *testing.T, postgres bool) keyring.Site {
	t.Helper()
	site := keyring.Site{Dir: datadir.Dir(t.TempDir()), Key: siteKey}
	if postgres {
		site.Database = secret.New(storetest.PostgresURL(t))
	}
	return site
}

// openSite migrates a site's store, and returns it with a way around it.
func openSite(t *testing.T, site keyring.Site) (*store.Store, *sqlx.DB) {
	t.Helper()
	s := testenv.Must(site.OpenStore(t.Context()))(t)
	driver, address := "sqlite", site.Dir.Path(datadir.Database)
	if site.Shared() {
		driver, address = "pgx", site.Database.Reveal()
	}
	db := testenv.Must(sqlx.Open(driver, address))(t)
	t.Cleanup(func() { _, _ = s.Close(), db.Close() })
	return s, db
}

func backupOf(t *testing.T, s *store.Store) *bytes.Buffer {
	t.Helper()
	file := new(bytes.Buffer)
	if err := backup.Write(t.Context(), s, testenv.Must(vault.Open(siteKey))(t), file); err != nil {
		t.Fatal(err)
	}
	return file
}

func column[T any](t *testing.T, db *sqlx.DB, query string) (values []T) {
	t.Helper()
	if err := db.SelectContext(t.Context(), &values, query); err != nil {
		t.Fatal(err)
	}
	return values
}

type novelty struct {
	ID     int64
	Parent string
	Words  sql.Null[string]
	Data   sql.Null[[]byte]
	Flag   sql.Null[bool]
}

// The child's name sorts before its parent's, and nothing but this script names either.
const novelties = `
	CREATE TABLE zones (id TEXT PRIMARY KEY, workspace_id TEXT NOT NULL REFERENCES workspaces);
	INSERT INTO zones SELECT 'zone of ' || id, id FROM workspaces;
	CREATE TABLE a_novelty (id INTEGER PRIMARY KEY, parent TEXT NOT NULL REFERENCES zones, words TEXT, data BLOB, flag BOOLEAN);`

func TestANewTableIsBackedUpUnasked(t *testing.T) {
	defer store.AddMigration(novelties)()
	some := func(words string, data []byte, flag bool) novelty {
		return novelty{Words: sql.Null[string]{V: words, Valid: true}, Data: sql.Null[[]byte]{V: data, Valid: true}, Flag: sql.Null[bool]{V: flag, Valid: true}}
	}
	want := []novelty{{}, some("", []byte{}, false), some("null", []byte("null"), true), some("\"a\\\r\n\t\u2028é🙂?$1", []byte{0, 0xff, '\n'}, true),
		some(strings.Repeat("long", 100_000), bytes.Repeat([]byte{7}, 1<<20), false)}
	want = append(want, slices.Repeat(want[:4], 50)...)
	for i := range want {
		want[i].ID, want[i].Parent = math.MinInt64+int64(i), "zone of default"
	}
	want[len(want)-1].ID = math.MaxInt64

	site := newSite(t, false)
	s, db := openSite(t, site)
	testenv.Must(db.NamedExecContext(t.Context(), "INSERT INTO a_novelty (id, parent, words, data, flag) VALUES (:id, :parent, :words, :data, :flag)", want))(t)
	for _, postgres := range []bool{false, true, true, false} {
		site = newSite(t, postgres)
		testenv.Must(backup.Restore(t.Context(), backupOf(t, s), backup.Target{Site: site}))(t)
		s, db = openSite(t, site)
		if got := column[novelty](t, db, "SELECT * FROM a_novelty ORDER BY id"); !reflect.DeepEqual(got, want) {
			t.Fatalf("on %s, %d rows came back as %d that differ", db.DriverName(), len(want), len(got))
		}
	}
}

func TestAnOlderBackupIsMigratedAndANewerOneRefused(t *testing.T) {
	s, db := openSite(t, newSite(t, false))
	testenv.Must(db.ExecContext(t.Context(), "INSERT INTO workspaces VALUES ('older', '{}')"))(t)
	older := backupOf(t, s).Bytes()
	for _, postgres := range []bool{false, true} {
		site := newSite(t, postgres)
		restore := func(migration string) error {
			defer store.AddMigration(migration)()
			_, err := backup.Restore(t.Context(), bytes.NewReader(older), backup.Target{Site: site})
			return err
		}
		// A migration that fails takes the rows with it, or the next try would find the target in use.
		if failed, err := restore(novelties+"SELECT nonsense"), restore(novelties); failed == nil || err != nil {
			t.Fatalf("with a broken migration: %v; with a sound one: %v", failed, err)
		}
		var newer *bytes.Buffer
		func() {
			defer store.AddMigration(novelties)()
			s, db := openSite(t, site)
			if zones := column[string](t, db, "SELECT id FROM zones ORDER BY id"); !slices.Equal(zones, []string{"zone of default", "zone of older"}) {
				t.Errorf("the migration made %q of the restored rows", zones)
			}
			newer = backupOf(t, s)
		}()
		if _, err := backup.Restore(t.Context(), newer, backup.Target{Site: newSite(t, false)}); !fault.Is(err, fault.Conflict) {
			t.Errorf("restoring a newer backup: %v", err)
		}
		// The store goes on from there as any other does.
		func() {
			defer store.AddMigration(novelties)()
			defer store.AddMigration("DELETE FROM zones")()
			if _, db := openSite(t, site); len(column[string](t, db, "SELECT id FROM zones")) != 0 {
				t.Error("a later migration did not run")
			}
		}()
	}
}

func TestTextThatOnlySQLiteTakesStillMoves(t *testing.T) {
	t.Parallel()
	s, db := openSite(t, newSite(t, false))
	testenv.Must(db.ExecContext(t.Context(), "INSERT INTO return_addresses VALUES (?)", "a\x00b\xffc"))(t)
	site := newSite(t, true)
	testenv.Must(backup.Restore(t.Context(), backupOf(t, s), backup.Target{Site: site}))(t)
	if _, db = openSite(t, site); !slices.Equal(column[string](t, db, "SELECT url FROM return_addresses"), []string{"a\uFFFDb\uFFFDc"}) {
		t.Errorf("it became %q", column[string](t, db, "SELECT url FROM return_addresses"))
	}
}

func TestPostgreSQLHoldsNothingThatABackupLacks(t *testing.T) {
	t.Parallel()
	_, db := openSite(t, newSite(t, true))
	var want []string
	for _, table := range testenv.Must(store.Schema(t.Context(), store.Format()))(t) {
		for _, name := range table.ColumnNames() {
			want = append(want, table.Name+"."+name)
		}
	}
	got := column[string](t, db, "SELECT table_name || '.' || column_name FROM information_schema.columns WHERE table_schema = 'public' AND table_name <> 'migrations'")
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("PostgreSQL has the columns %v, and a backup %v", got, want)
	}
	// Every counter is a column, which a restore brings back. It would have to advance a sequence.
	if sequences := column[string](t, db, "SELECT sequencename FROM pg_sequences WHERE sequencename NOT LIKE 'migrations%'"); len(sequences) > 0 {
		t.Errorf("a restore would start %v anew", sequences)
	}
}
