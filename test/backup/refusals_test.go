package backup_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/secret"
	"github.com/toolwicket/toolwicket/internal/node/nodetest"
	"github.com/toolwicket/toolwicket/internal/state/datadir"
	"github.com/toolwicket/toolwicket/internal/state/vault"
	"github.com/toolwicket/toolwicket/internal/testenv"
	"github.com/toolwicket/toolwicket/internal/work/backup"
)

func keyID(t testing.TB, key string) string {
	t.Helper()
	return testenv.Must(vault.Open(secret.New(key)))(t).KeyID()
}

func names(t testing.TB, dir string) (found []string) {
	t.Helper()
	for _, entry := range testenv.Must(os.ReadDir(dir))(t) {
		found = append(found, entry.Name())
	}
	return found
}

// wantEmpty checks that a restore which failed has left nothing.
func (s *site) wantEmpty(after string) {
	s.T.Helper()
	if _, err := os.Stat(s.Child.Dir); err == nil && !slices.Equal(names(s.T, s.Child.Dir), []string{"lock"}) {
		s.T.Errorf("after %s the folder holds %v", after, names(s.T, s.Child.Dir))
	}
	if s.database != "" && len(query(s.T, s.db(), "SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace")) > 0 {
		s.T.Errorf("after %s the database is not empty", after)
	}
}

// killRestore kills one that has begun to write, and waits for more of its file.
func (s *site) killRestore(plain []byte, keyFile string) {
	s.T.Helper()
	cmd := s.command("restore", "-", "--key-file", keyFile)
	pipe := gzip.NewWriter(testenv.Must(cmd.StdinPipe())(s.T))
	p := testenv.Start(s.T, cmd)
	testenv.Must(pipe.Write(plain))(s.T)
	testenv.Check(s.T, pipe.Flush())
	testenv.Eventually(s.T, "the restore to write", func() bool {
		if s.database == "" {
			return slices.Contains(names(s.T, s.Child.Dir), datadir.Database+".restoring")
		}
		return len(query(s.T, s.db(), "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'INSERT INTO \"%'")) > 0
	})
	p.Kill()
}

func TestABadFileRestoresNothing(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, kind string) {
		f := currentFixture(t)
		whole, plain := testenv.Must(os.ReadFile(f.backup))(t), unpack(t, f.backup)
		edited := func(old, with string) []byte {
			testenv.Contains(t, string(plain), old)
			return pack(t, bytes.Replace(plain, []byte(old), []byte(with), 1))
		}
		flipped := func(at int) []byte { return slices.Concat(whole[:at], []byte{^whole[at]}, whole[at+1:]) }
		lastLine := bytes.LastIndexByte(plain[:len(plain)-1], '\n') + 1
		s := newSite(t, kind)
		for _, tt := range []struct {
			name       string
			file       []byte
			code, says string
		}{
			{"an empty file", nil, "invalid", "not a Toolwicket backup"},
			{"a web page", []byte("<html>Sign in first</html>"), "invalid", "not a Toolwicket backup"},
			{"another archive", pack(t, bytes.Repeat([]byte("tar"), 100)), "invalid", "not a Toolwicket backup"},
			{"half of it", whole[:len(whole)/2], "invalid", "cut off"},
			{"all but a byte", whole[:len(whole)-1], "invalid", "cut off"},
			{"no trailer", pack(t, plain[:lastLine]), "invalid", "cut off"},
			{"a flipped byte", flipped(len(whole) * 3 / 4), "invalid", "The backup is"},
			{"a wrong checksum", flipped(len(whole) - 6), "invalid", "damaged"},
			{"two in one", slices.Concat(whole, whole), "invalid", "damaged"},
			{"an edited value", edited(`"bot"`, `"bod"`), "invalid", "edited"},
			{"a row that the database refuses", edited(`["second",`, `["default",`), "invalid", "edited"},
			{"an edited table's name", edited(`"table":"people"`, `"table":"people\"; --"`), "invalid", "edited"},
			{"a newer store", edited(`"format":`, `"format":9`), "conflict", "newer Toolwicket"},
			{"a newer layout", edited(`"toolwicket_backup":1,"made_at":`, `"toolwicket_backup":2,"made_at":0,"x":`), "conflict", "newer Toolwicket"},
		} {
			testenv.Contains(t, s.Fails(tt.code, "restore", s.File(string(tt.file)), "--key-file", f.keyFile, "--database", s.database), tt.says, `"next"`)
			s.wantEmpty(tt.name)
		}
		testenv.Contains(t, s.refused("invalid", "restore", filepath.Join(shelf, "missing")), "cannot be read")
		testenv.Contains(t, s.refused("invalid", "restore", shelf), "cannot be read")

		// What a killed restore left is no obstacle, and neither is a key file as Notepad saves it.
		s.killRestore(plain[:lastLine], f.keyFile)
		saved := testenv.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(f.key + "\r\n"))(t)
		testenv.Check(t, os.WriteFile(s.path(datadir.Key), []byte(saved), 0o600))
		piped := s.command("restore", "-")
		piped.Stdin = bytes.NewReader(whole)
		testenv.Contains(t, string(testenv.Must(piped.CombinedOutput())(t)), "Restored", "Tokens that were revoked since the backup work again")

		restored := s.content()
		testenv.Contains(t, s.refused("conflict", "restore", f.backup), "not empty")
		wantSame(t, s.content(), restored)
	})
}

func TestAWrongKeyIsRefusedBeforeAnythingIsWritten(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, kind string) {
		f, s, other := currentFixture(t), newSite(t, kind), vault.NewKey().Reveal()
		mistyped := []byte(f.key)
		if at := len(mistyped) - 30; mistyped[at] == 'A' {
			mistyped[at] = 'B'
		} else {
			mistyped[at] = 'A'
		}
		testenv.Contains(t, s.refused("invalid", "restore", f.backup), keyID(t, f.key), "--key-file", "TOOLWICKET_KEY")
		testenv.Contains(t, s.refused("invalid", "restore", f.backup, "--key-file", s.File(other)), keyID(t, f.key), keyID(t, other))
		testenv.Contains(t, s.refused("invalid", "restore", f.backup, "--key-file", s.File(string(mistyped))), "not copied exactly")
		testenv.Contains(t, s.refused("invalid", "restore", f.backup, "--key-file", s.File(f.key[:40])), "incomplete")
		s.Env = append(s.Env, "TOOLWICKET_KEY="+other)
		testenv.Contains(t, s.refused("invalid", "restore", f.backup), keyID(t, other))
		if _, err := os.Stat(s.Child.Dir); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("the data folder was made: %v", err)
		}
		s.wantEmpty("wrong keys")

		s.Env = append(s.Env, "TOOLWICKET_KEY="+f.key)
		if s.typed("restore", f.backup); slices.Contains(names(t, s.Child.Dir), datadir.Key) {
			t.Error("the key from the environment was written to the folder")
		}
	})
}

func TestRestoreLeavesWhatIsThere(t *testing.T) {
	t.Parallel()
	f := currentFixture(t)
	g := nodetest.StartBare(t)
	testenv.Contains(t, g.Fails("conflict", "restore", f.backup, "--key-file", f.keyFile), "another key")
	testenv.Check(t, os.Remove(g.Dir.Path(datadir.Key)))
	testenv.Contains(t, g.Fails("conflict", "restore", f.backup, "--key-file", f.keyFile), "is serving")

	s := newSite(t, "sqlite")
	testenv.Check(t, os.Mkdir(s.Child.Dir, 0o700))
	testenv.Check(t, os.WriteFile(s.path(datadir.Database+"-wal"), []byte("of another store"), 0o600))
	testenv.Contains(t, s.Fails("conflict", "restore", f.backup, "--key-file", f.keyFile), "not empty")

	s = newSite(t, "postgres")
	testenv.Must(s.db().ExecContext(t.Context(), "CREATE TABLE invoices (id TEXT)"))(t)
	testenv.Contains(t, s.refused("conflict", "restore", f.backup, "--key-file", f.keyFile), "invoices")

	missing := testenv.Must(url.Parse(s.database))(t)
	missing.Path += "_missing"
	testenv.Contains(t, s.refused("unavailable", "restore", f.backup, "--key-file", f.keyFile, "--database", missing.String()), "does not exist", "has been created")
}

func TestABackupReplacesOnlyABackupAndOnlyWhole(t *testing.T) {
	t.Parallel()
	s, folder := newSite(t, "sqlite"), t.TempDir()
	file := filepath.Join(folder, "nightly")
	s.refused("unavailable", "backup", file)
	s.Start()
	key := s.key()
	for _, taken := range []string{s.path(datadir.Key), s.path(datadir.Database), folder, s.File("1234\n"), s.File(string(pack(t, []byte("notes"))[:12]))} {
		testenv.Contains(t, s.Fails("conflict", "backup", taken), "is not a backup")
	}
	testenv.Contains(t, s.Fails("invalid", "backup", filepath.Join(folder, "missing", "nightly")), "cannot be written")
	s.Must("backup", file)
	s.AddAgent("bot")
	var made struct {
		File  string
		KeyID string `json:"key_id"`
		Rows  int
	}
	s.JSON(&made, "backup", file)
	rows, second := 0, contentOf(t, file)
	for _, table := range second {
		rows += len(table)
	}
	if len(second["agents"]) != 1 || made.File != file || made.KeyID != keyID(t, key) || made.Rows != rows || s.key() != key {
		t.Errorf("the second backup has %d rows and the agents %v, and is described as %+v", rows, second["agents"], made)
	}
	testenv.Must(backup.Inspect(bytes.NewReader(testenv.Must(s.command("backup", "-").Output())(t))))(t)

	// A proxy may end half an answer as if it were whole.
	whole := testenv.Must(os.ReadFile(file))(t)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(whole[:len(whole)-20]) }))
	defer proxy.Close()
	s.Env = append(s.Env, "TOOLWICKET_URL="+proxy.URL, "TOOLWICKET_TOKEN=any")
	testenv.Contains(t, s.refused("unavailable", "backup", file), "did not arrive whole")
	if left := names(t, folder); len(left) != 1 || !bytes.Equal(testenv.Must(os.ReadFile(file))(t), whole) {
		t.Errorf("after a backup that failed, the folder holds %v, or the last one has changed", left)
	}
}

func TestNoPartOfABackupPassesForIt(t *testing.T) {
	t.Parallel()
	whole := testenv.Must(os.ReadFile(currentFixture(t).backup))(t)
	testenv.Must(backup.Inspect(bytes.NewReader(whole)))(t)
	for n := 0; n < len(whole); n += 1 + min(n, len(whole)-n)/16 {
		if _, err := backup.Inspect(bytes.NewReader(whole[:n])); !fault.Is(err, fault.Invalid) || n > 2 && !strings.Contains(err.Error(), "cut off") {
			t.Fatalf("the first %d of %d bytes: %v", n, len(whole), err)
		}
	}
}
