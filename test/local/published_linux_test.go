package local

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/testenv"
)

// newRegistry serves the packages that are installed in test/node, as npm's registry would.
func newRegistry(t *testing.T) *httptest.Server {
	t.Helper()
	testenv.Program(t, "npx")
	root := testenv.Path(t, "test", "node")
	var lock struct{ Packages map[string]any }
	text, err := os.ReadFile(root + "/package-lock.json")
	testenv.Check(t, err)
	testenv.Check(t, json.Unmarshal(text, &lock))
	if _, err := os.Stat(root + "/node_modules/@modelcontextprotocol/server-memory"); err != nil {
		testenv.Missing(t, "the packages of test/node", "run npm ci there")
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if folder, ok := strings.CutPrefix(strings.TrimSuffix(r.URL.Path, ".tgz"), "/-/"); ok && lock.Packages[folder] != nil {
			if err := pack(w, filepath.Join(root, folder)); err != nil && r.Context().Err() == nil {
				t.Error(err)
			}
			return
		}
		versions, tags := map[string]any{}, map[string]any{}
		for folder := range lock.Packages {
			var manifest map[string]any
			if !strings.HasSuffix(folder, "node_modules"+r.URL.Path) {
				continue
			}
			if text, _ := os.ReadFile(filepath.Join(root, folder, "package.json")); json.Unmarshal(text, &manifest) == nil {
				manifest["dist"] = map[string]string{"tarball": "http://" + r.Host + "/-/" + folder + ".tgz"}
				versions[manifest["version"].(string)], tags["latest"] = manifest, manifest["version"]
			}
		}
		if len(versions) == 0 {
			w.WriteHeader(http.StatusNotFound)
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"name": r.URL.Path[1:], "versions": versions, "dist-tags": tags})
	}))
	t.Cleanup(server.Close)
	return server
}

// pack writes a package's tarball, less what Node never loads.
func pack(w http.ResponseWriter, folder string) error {
	zipped, _ := gzip.NewWriterLevel(w, gzip.NoCompression)
	archive := tar.NewWriter(zipped)
	files := os.DirFS(folder)
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case name == "node_modules":
			return fs.SkipDir
		case err != nil, entry.IsDir(), strings.HasSuffix(name, "ts"), strings.HasSuffix(name, ".map"):
			return err
		}
		content, err := fs.ReadFile(files, name)
		if err == nil {
			err = archive.WriteHeader(&tar.Header{Name: "package/" + name, Mode: 0o755, Size: int64(len(content))})
		}
		if err == nil {
			_, err = archive.Write(content)
		}
		return err
	})
	return errors.Join(err, archive.Close(), zipped.Close())
}

// npmSite is a site whose user has configured npm for a registry of the test's own.
func npmSite(t *testing.T, k kind) (s *site, registry string) {
	t.Helper()
	address := newRegistry(t).URL
	s = newSite(t, k, "npm_config_registry=", "NPM_CONFIG_REGISTRY=", "NPM_CONFIG_USERCONFIG=")
	s.write(s.home, ".npmrc", "registry="+address+"/\n")
	s.Must("host", "allow", address)
	return s, strings.TrimPrefix(address, "http://")
}

func published(name string, args ...string) string {
	line, _ := json.Marshal(append([]string{"-y", "@modelcontextprotocol/server-" + name}, args...))
	return fmt.Sprintf(`{"mcpServers": {%q: {"command": "npx", "args": %s}}}`, name, line)
}

func (s *site) text(tool, arguments string) string {
	s.t.Helper()
	return s.client().Call(tool, arguments).Text()
}

func TestServerMemoryKeepsItsData(t *testing.T) {
	inEach(t, func(t *testing.T, k kind) {
		s, registry := npmSite(t, k)
		testenv.Contains(t, s.Must("connector", "add", published("memory"), "--yes"), "npx -y @modelcontextprotocol/server-memory", registry)
		testenv.Contains(t, s.text("memory_create_entities", `{"entities":[{"name":"Ada","entityType":"person","observations":["counts"]}]}`), "Ada")
		s.stop()
		s.start()
		testenv.Contains(t, s.text("memory_read_graph", `{}`), "counts")
	})
}

func TestARefusedDownloadNamesTheHost(t *testing.T) {
	t.Parallel()
	s, registry := npmSite(t, bubblewrap)
	unlisted := s.Fails("host_not_allowed", "connector", "check", published("memory"), "--no-registry", "--env", "NPM_CONFIG_REGISTRY=https://registry.example.test/")
	testenv.Contains(t, unlisted, "--host registry.example.test")
	s.Must("host", "remove", registry)
	testenv.Contains(t, s.Fails("host_not_allowed", "connector", "check", published("memory")), "toolwicket host allow "+registry)
}

func TestServerFilesystemAndEverything(t *testing.T) {
	t.Parallel()
	for _, k := range []kind{bubblewrap, podman} {
		t.Run(k.name, func(t *testing.T) {
			t.Parallel()
			s, _ := npmSite(t, k)
			s.Must("connector", "add", published("everything"), "--provider", "all", "--yes")
			testenv.Contains(t, s.text("all_echo", `{"message":"hello"}`), "hello")

			docs, private := s.folder("docs"), s.folder("private")
			at := func(path string) string { return fmt.Sprintf(`{"path":%q,"content":"written"}`, path) }
			said := s.Must("connector", "add", published("filesystem", docs, private), "--provider", "fs", "--share", docs, "--yes")
			testenv.Contains(t, said, fmt.Sprintf("%q, which it sees only with --share", private))
			testenv.Contains(t, s.text("fs_read_text_file", at(s.write(docs, "note", "shared"))), "shared")
			testenv.Lacks(t, s.text("fs_read_text_file", at(s.write(private, "file", "canary"))), "canary")
			testenv.Contains(t, s.text("fs_write_file", at(docs+"/new")), "read-only file system")
			s.Must("connector", "set", "filesystem", "--share-writable", docs)
			s.text("fs_write_file", at(docs+"/new"))
			if got, _ := os.ReadFile(docs + "/new"); string(got) != "written" {
				t.Errorf("a writable folder got %q", got)
			}
		})
	}
}
