package backup_test

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/core/secret"
	"github.com/toolwicket/toolwicket/internal/state/datadir"
	"github.com/toolwicket/toolwicket/internal/state/keyring"
	"github.com/toolwicket/toolwicket/internal/state/snapshot"
	"github.com/toolwicket/toolwicket/internal/state/store"
	"github.com/toolwicket/toolwicket/internal/testenv"
	"github.com/toolwicket/toolwicket/internal/work/backup"
)

var update = flag.Bool("update", false, "make the fixture of the current format anew")

const howToUpdate = "If that format has not been released, run: go test ./test/backup -run TestFixtureHasTheCurrentSchema -update\nOtherwise add a migration, and then run it."

// A fixture is one estate as a format keeps it: in a SQLite file, and in a backup.
// No gateway may run on one, since it would probe ports that are no longer the test's.
type fixture struct{ store, backup, keyFile, key string }

func fixtureFiles(format int) fixture {
	dir := filepath.Join("testdata", fmt.Sprint("format-", format))
	return fixture{store: filepath.Join(dir, "toolwicket.db.gz"), backup: filepath.Join(dir, "toolwicket.backup"), keyFile: filepath.Join(dir, "key")}
}

func fixtureOf(t testing.TB, format int) fixture {
	t.Helper()
	f := fixtureFiles(format)
	key, err := os.ReadFile(f.keyFile)
	if err != nil {
		t.Fatalf("format %d has no fixture: %v\n%s", format, err, howToUpdate)
	}
	f.key = strings.TrimSpace(string(key))
	return f
}

func currentFixture(t testing.TB) fixture {
	t.Helper()
	return fixtureOf(t, store.Format())
}

// laidOut returns a data folder as the fixture's gateway left it.
func (f fixture) laidOut(t *testing.T) *site {
	t.Helper()
	s := newSite(t, "sqlite")
	testenv.Check(t, os.Mkdir(s.Child.Dir, 0o700))
	testenv.Check(t, os.WriteFile(s.path(datadir.Database), unpack(t, f.store), 0o600))
	testenv.Check(t, os.WriteFile(s.path(datadir.Key), []byte(f.key), 0o600))
	return s
}

// restored returns a site with the fixture's backup in it.
func (f fixture) restored(t *testing.T, kind string) *site {
	t.Helper()
	s := newSite(t, kind)
	testenv.Contains(t, s.Must("restore", f.backup, "--key-file", f.keyFile, "--database", s.database, "--json"), `"warning":"Tokens that were revoked`)
	return s
}

// open gives f the site's store and keys, as a node would have them.
func (s *site) open(key string, f func(*store.Store, *keyring.Ring)) {
	s.T.Helper()
	where := keyring.Site{Dir: s.Operator.Dir, Database: secret.New(s.database), Key: secret.New(key)}
	db := testenv.Must(where.OpenStore(s.T.Context()))(s.T)
	defer func() { testenv.Check(s.T, db.Close()) }()
	f(db, testenv.Must(keyring.Open(s.T.Context(), db, where))(s.T))
}

func makeFixture(t *testing.T) {
	e, f := furnish(newSite(t, "sqlite")), fixtureFiles(store.Format())
	if !e.local {
		t.Fatal("a fixture has a local server, which needs bwrap")
	}
	e.api(e.person, "GET /workspaces/default/audit", "") // It drains the spool.
	e.Kill()                                             // A clean stop would end the call that hangs.
	var file bytes.Buffer
	e.open("", func(db *store.Store, keys *keyring.Ring) {
		testenv.Check(t, backup.Write(t.Context(), db, keys.Vault, &file))
	})
	testenv.Check(t, os.MkdirAll(filepath.Dir(f.store), 0o750))
	testenv.Check(t, os.WriteFile(f.backup, file.Bytes(), 0o600))
	testenv.Check(t, os.WriteFile(f.store, pack(t, testenv.Must(os.ReadFile(e.path(datadir.Database)))(t)), 0o600))
	testenv.Check(t, os.WriteFile(f.keyFile, []byte(e.key()+"\n"), 0o600))
}

var comment = regexp.MustCompile(`--.*`)

func (s *site) schema() (statements []string) {
	s.T.Helper()
	for _, r := range query(s.T, s.db(), "SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL AND tbl_name <> 'migrations'") {
		statements = append(statements, strings.Join(strings.Fields(comment.ReplaceAllString(r["sql"], "")), " "))
	}
	return statements
}

func TestFixtureHasTheCurrentSchema(t *testing.T) {
	if *update {
		makeFixture(t)
	}
	fresh := newSite(t, "sqlite")
	testenv.Check(t, os.Mkdir(fresh.Child.Dir, 0o700))
	fresh.open("", func(*store.Store, *keyring.Ring) {})
	current, kept := fresh.schema(), currentFixture(t).laidOut(t).schema()
	for _, statement := range slices.Concat(current, kept) {
		if !slices.Contains(kept, statement) {
			t.Errorf("only the migrations have: %s", statement)
		} else if !slices.Contains(current, statement) {
			t.Errorf("only the fixture has: %s", statement)
		}
	}
	if t.Failed() {
		t.Logf("The schema of format %d differs from its fixture's.\n%s", store.Format(), howToUpdate)
	}
}

func TestEveryFormatOpensWhole(t *testing.T) {
	t.Parallel()
	for format := 1; format <= store.Format(); format++ {
		t.Run(fmt.Sprint("format ", format), func(t *testing.T) {
			f := fixtureOf(t, format)
			s := f.laidOut(t)
			wantSame(t, s.content(), contentOf(t, f.backup))
			s.wantEstate(f.key)
			migrated := s.content()
			for table, rows := range contentOf(t, f.backup) {
				if now, still := migrated[table]; still && len(now) < len(rows) {
					t.Errorf("opening the store left %d of the %d rows of %s", len(now), len(rows), table)
				}
			}
			onEachDatabase(t, func(t *testing.T, kind string) {
				restored := f.restored(t, kind)
				wantRestored(t, restored.content(), migrated)
				restored.wantEstate(f.key)
			})
		})
	}
}

// wantEstate loads a fixture's store as a node does, and opens every sealed value in it.
func (s *site) wantEstate(key string) {
	t := s.T
	t.Helper()
	var opened strings.Builder
	count := 1 // The keyring.
	s.open(key, func(db *store.Store, keys *keyring.Ring) {
		spaces := testenv.Must(snapshot.NewSource(t.Context(), db, keys.Vault))(t).Current().Workspaces
		if home := spaces["default"]; len(spaces) != 2 || len(home.Connectors) != 3 || len(home.Agents) != 1 || !home.Settings.AuditArguments {
			t.Errorf("the configuration is %+v, among %d workspaces", home, len(spaces))
		}
		count += eachSealed(t, db, func(sealed []byte, binding ...string) bool {
			plain, err := keys.Vault.Unseal(sealed, binding...)
			opened.Write(plain)
			return err == nil
		})
	})
	testenv.Contains(t, opened.String(), bearerSecret, variableSecret, webhookSecret, ssoSecret, argumentSecret, pending, running, `"tokens":{`)
	sealed := s.content().sealedWith(t, key)
	if total(sealed) != count {
		t.Errorf("%d values open, of %v", count, sealed)
	}
}
