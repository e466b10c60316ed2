package binary_test

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"io/fs"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/toolwicket/toolwicket/internal/face/console"
	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

// A hunt knows the secrets that a gateway has been given or has made, and all else that it has shown.
type hunt struct {
	gateway

	t       *testing.T
	secrets []string
	shown   map[string]string
	browser http.Client
}

func newHunt(t *testing.T, g gateway) *hunt {
	return &hunt{gateway: g, t: t, shown: map[string]string{}, browser: http.Client{Jar: testenv.Must(cookiejar.New(nil))(t)}}
}

// plant returns a new canary.
func (h *hunt) plant(kind string) string {
	return h.keep("canary-" + kind + "-" + strings.ToLower(rand.Text()[:12]))
}

// keep notes a secret, which may have been shown this once.
func (h *hunt) keep(secret string) string {
	h.t.Helper()
	if len(secret) < 12 {
		h.t.Fatalf("%q is no secret", secret)
	}
	h.secrets = append(h.secrets, secret)
	return secret
}

func (h *hunt) see(place, text string) string {
	h.shown[place] += text + "\n"
	return text
}

// run runs a command that must succeed, and try one that need not.
func (h *hunt) run(args ...string) string {
	h.t.Helper()
	return h.see(fmt.Sprintf("the output of %.20q", args), h.operator.Must(args...))
}

func (h *hunt) try(args ...string) {
	text, _ := h.operator.Run(args...)
	asJSON, _ := h.operator.Run(append(args, "--json")...)
	h.see(fmt.Sprintf("the output of %.20q", args), text+asJSON)
}

// field returns a string in a JSON text.
func (h *hunt) field(text, name string) string {
	h.t.Helper()
	return testenv.Find(h.t, `"`+name+`":\s*"(.*?)"`, text)
}

func (h *hunt) read(resp *http.Response, err error) string {
	h.t.Helper()
	testenv.Check(h.t, err)
	defer resp.Body.Close()
	return string(testenv.Must(io.ReadAll(resp.Body))(h.t))
}

func (h *hunt) open(address string) string {
	h.t.Helper()
	return h.see("the page "+address, h.read(h.browser.Get(address))) //nolint:bodyclose // read does.
}

// submit posts a form, given as names and values in turn.
func (h *hunt) submit(path string, fields ...string) string {
	h.t.Helper()
	form := url.Values{}
	for pair := range slices.Chunk(fields, 2) {
		form.Set(pair[0], pair[1])
	}
	return h.read(h.browser.PostForm(h.URL+path, form)) //nolint:bodyclose // read does.
}

// api sends a request such as "GET /me".
func (h *hunt) api(token, request, body string) string {
	h.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	return h.read(mcptest.NewClient(h.t, h.URL+"/api/v1"+path, token, mcptest.Modern).Open(h.t.Context(), method, body)) //nolint:bodyclose // read does.
}

// readAPI sees the answer to every GET in the OpenAPI document, so a route that is added is covered.
func (h *hunt) readAPI(token string, connectors []string, approval, run string) {
	h.t.Helper()
	var document struct{ Paths map[string]struct{ Get any } }
	testenv.Check(h.t, json.Unmarshal([]byte(h.api(token, "GET /openapi.json", "")), &document))
	for _, name := range connectors {
		fill := strings.NewReplacer("{workspace}", "default", "connectors/{name}/tool", "connectors/"+name+"/tool?name=write", "agents/{name}", "agents/bot",
			"{name}", name, "{kind}", latency, "approvals/{id}", "approvals/"+approval, "runs/{id}", "runs/"+run)
		for path, methods := range document.Paths {
			if request := "GET " + fill.Replace(path); methods.Get != nil && h.shown[request] == "" && !strings.HasSuffix(path, "/watch") { // That one never ends.
				h.see(request, h.api(token, request, ""))
			}
		}
	}
	testenv.Contains(h.t, h.shown["GET /workspaces/default/connectors/fake"], "fake_write")
}

var links = regexp.MustCompile(`(?:href|hx-get)="(/[^"#]*)`)

// readConsole follows every link from some pages, and checks that this has led to each kind of page.
func (h *hunt) readConsole(paths ...string) {
	h.t.Helper()
	unseen, routes := map[string]bool{}, http.NewServeMux()
	for _, route := range console.Routes() {
		routes.Handle(route.Pattern, http.NotFoundHandler())
		unseen[route.Pattern] = strings.HasPrefix(route.Pattern, "GET /w/") && !strings.HasSuffix(route.Pattern, "/live")
	}
	for seen := map[string]bool{}; len(paths) > 0; paths = paths[1:] {
		request := testenv.Must(http.NewRequest(http.MethodGet, h.URL+paths[0], nil))(h.t)
		_, pattern := routes.Handler(request)
		// Of a page's filters, one is enough.
		if key := fmt.Sprint(request.URL.Path, len(request.URL.Query()) > 0); !seen[key] && !strings.HasSuffix(pattern, "/live") {
			seen[key], unseen[pattern] = true, false
			for _, link := range links.FindAllStringSubmatch(h.open(request.URL.String()), -1) {
				paths = append(paths, html.UnescapeString(link[1]))
			}
		}
	}
	for pattern, missed := range unseen {
		if missed {
			h.t.Errorf("no link has led to %s", pattern)
		}
	}
}

func checkAbsent(t *testing.T, places map[string]string, secrets []string) {
	t.Helper()
	for _, secret := range secrets {
		forms := []string{secret, fmt.Sprintf("%x", secret), fmt.Sprintf("%X", secret)}
		for skip := range 3 { // Within a longer value, Base64 may take it up at any of three places.
			rest := secret[skip:]
			forms = append(forms, base64.StdEncoding.EncodeToString([]byte(rest[:len(rest)/3*3])))
		}
		for place, text := range places {
			for _, form := range forms {
				if strings.Contains(text, form) {
					t.Errorf("%s shows %q as %q", place, secret, form)
				}
			}
		}
	}
}

func readLine(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	testenv.Check(t, err)
	return strings.TrimSpace(string(content))
}

// readFolder returns each file's content, and checks that it is its owner's alone.
func readFolder(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	testenv.Check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		testenv.Check(t, err)
		info, err := entry.Info()
		testenv.Check(t, err)
		if info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s has the mode %v", name, info.Mode())
		}
		if !entry.IsDir() {
			files[name] = readLine(t, filepath.Join(dir, name))
		}
		return nil
	}))
	return files
}

func dumpPostgres(t *testing.T, url string) string {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	testenv.Check(t, err)
	defer conn.Close(t.Context()) //nolint:errcheck // Nothing was written.
	_, err = conn.Exec(t.Context(), "SET xmlbinary = hex")
	testenv.Check(t, err)
	var dump string
	testenv.Check(t, conn.QueryRow(t.Context(), "SELECT schema_to_xml('public', false, false, '')::text").Scan(&dump))
	return dump
}
