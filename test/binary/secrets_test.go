package binary_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/state/datadir"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

const (
	bearerSecret   = "canary-bearer-4f9c2e71"
	headerSecret   = "canary-header-b83d05aa"
	addressSecret  = "canary-address-19e7c6d2"
	rejectedSecret = "canary-rejected-70ab31fe"
	webhookSecret  = "canary-webhook-c2d84b07"
	argumentSecret = "canary-argument-5e16f9b3"
)

// echoingServer repeats every credential that it gets, wherever a server can.
func echoingServer(t *testing.T) *mcptest.Server {
	t.Helper()
	echo := func(r *mcptest.Request) string {
		return fmt.Sprint("you sent ", r.HTTP.Header.Get("Authorization"), " ", r.HTTP.Header.Get("X-Key"), " ", r.HTTP.URL)
	}
	return mcptest.NewServer(t, mcptest.Options{
		Tools: []string{
			mcptest.Tool("echo", true), mcptest.Tool("crash", true), mcptest.Tool("object", true),
			`{"name":"write","description":"Uses ` + bearerSecret + `.","inputSchema":{"type":"object"}}`,
		},
		Call: func(r *mcptest.Request) string { return mcptest.Text(echo(r)) },
		Intercept: func(w http.ResponseWriter, r *mcptest.Request) bool {
			switch {
			case r.HTTP.Header.Get("Authorization") != "Bearer "+bearerSecret:
				http.Error(w, echo(r), http.StatusUnauthorized)
			case r.Params.Name == "crash":
				http.Error(w, echo(r), http.StatusInternalServerError)
			case r.Params.Name == "object":
				mcptest.Event(w, fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":-32000,"message":%q}}`, r.ID, echo(r)))
			default:
				return false
			}
			return true
		},
	})
}

func TestNoSecretIsReadable(t *testing.T) {
	t.Parallel()
	onEachStore(t, func(t *testing.T, g gateway) {
		o, server := g.operator, echoingServer(t)
		address, credential := server.URL+"?api_key="+addressSecret, []string{"--header", "X-Key: " + headerSecret, "--token-file"}
		token := g.connect(address, append(credential, o.File(bearerSecret))...)
		o.Must("setting", "set", "approval-hold", "0s")
		o.Must("setting", "set", "audit-arguments", "on")
		var webhook struct {
			SigningSecret string `json:"signing_secret"`
		}
		o.JSON(&webhook, "notice", "add", "hook", server.URL+"/"+webhookSecret)

		shown := map[string]string{}
		for _, tool := range []string{"fake_echo", "fake_crash", "fake_object"} {
			shown["the answer of "+tool] = g.client(token, mcptest.Legacy).Call(tool, "{}").Body
		}
		if !strings.Contains(shown["the answer of fake_echo"], "you sent") {
			t.Fatalf("the server echoed nothing: %v", shown)
		}
		client := g.client(token, mcptest.Modern)
		shown["tools/list"] = client.Request("tools/list", "{}").Body
		write := func() *mcptest.Response { return client.Call("fake_write", `{"note":"`+argumentSecret+`"}`) }
		id, _ := write().Result.Meta["toolwicket/approval"].(string)
		o.Must("approval", "approve", id)
		shown["the approved call's result"] = write().Body
		shown["the answer to a wrong token"] = mcptest.NewClient(t, client.URL, rejectedSecret, mcptest.Modern).Call("fake_echo", "{}").Body

		rejected := slices.Concat(credential, []string{o.File(rejectedSecret)})
		for _, command := range [][]string{
			append([]string{"connector", "check", address}, rejected...), append([]string{"connector", "set", "fake"}, rejected...),
			{"connector", "check", address + "\x7f"}, {"connector", "check", `{"url": "` + address + `", oops}`}, {"connector", "parse", address},
			{"connector", "set", "fake", "--token-file", bearerSecret}, {"agent", "revoke", "bot", token},
			{"connector", "test", "fake"}, {"connector", "reprobe", "fake"}, {"tool", "try", "fake/echo", "{}"}, {"call", "fake_echo"}, {"notice", "test", "hook"},
		} {
			shown[fmt.Sprintf("the output of %.20q", command)], _ = o.Run(append(command, "--json")...)
		}
		operatorToken, key := readLine(t, g.path(datadir.OperatorToken)), readLine(t, g.path(datadir.Key))
		for path, answer := range readAPI(t, g, operatorToken, id) {
			shown["GET "+path] = answer
		}
		g.Kill() // What a crash leaves in the write-ahead log and the spool counts too.
		shown["the log"] = g.Output()
		kept := readFolder(t, g.Dir)
		if i := slices.Index(g.Flags, "--database"); i >= 0 {
			kept["the database"] = dumpPostgres(t, g.Flags[i+1])
		}
		delete(kept, datadir.OperatorToken)
		delete(kept, datadir.Key)
		if !strings.Contains(fmt.Sprint(kept), "fake_write") {
			t.Fatal("what was read lacks even the tools' names")
		}

		secrets := []string{bearerSecret, headerSecret, addressSecret, rejectedSecret, webhookSecret, webhook.SigningSecret, token, operatorToken, key}
		checkAbsent(t, shown, secrets)
		checkAbsent(t, kept, append(secrets, argumentSecret)) // Approvers may read arguments; a disk may not.
	})
}

func checkAbsent(t *testing.T, places map[string]string, secrets []string) {
	t.Helper()
	for place, text := range places {
		for _, secret := range secrets {
			for _, form := range []string{secret, fmt.Sprintf("%x", secret), fmt.Sprintf("%X", secret), base64.StdEncoding.EncodeToString([]byte(secret[:len(secret)/3*3]))} {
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
	check(t, err)
	return strings.TrimSpace(string(content))
}

// readAPI returns the answer to every GET in the OpenAPI document, so a route that is added is covered.
func readAPI(t *testing.T, g gateway, token, approval string) map[string]string {
	t.Helper()
	answers := map[string]string{}
	get := func(path string) string {
		resp, err := mcptest.NewClient(t, g.URL+"/api/v1"+path, token, mcptest.Modern).Open(t.Context(), http.MethodGet, "")
		check(t, err)
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		check(t, err)
		answers[path] = string(body)
		return string(body)
	}
	var document struct{ Paths map[string]struct{ Get any } }
	check(t, json.Unmarshal([]byte(get("/openapi.json")), &document))
	fill := strings.NewReplacer("{workspace}", "default", "connectors/{name}/tool", "connectors/fake/tool?name=write",
		"connectors/{name}", "connectors/fake", "agents/{name}", "agents/bot", "approvals/{id}", "approvals/"+approval)
	for path, methods := range document.Paths {
		if methods.Get != nil && !strings.HasSuffix(path, "/watch") { // That one never ends.
			get(fill.Replace(path))
		}
	}
	if detail := answers["/workspaces/default/connectors/fake"]; !strings.Contains(detail, "fake_write") {
		t.Fatalf("the connector is shown as %q", detail)
	}
	return answers
}

// readFolder returns each file's content, and checks that it is its owner's alone.
func readFolder(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		check(t, err)
		info, err := entry.Info()
		check(t, err)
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
	check(t, err)
	defer conn.Close(t.Context()) //nolint:errcheck // Nothing was written.
	_, err = conn.Exec(t.Context(), "SET xmlbinary = hex")
	check(t, err)
	var dump string
	check(t, conn.QueryRow(t.Context(), "SELECT schema_to_xml('public', false, false, '')::text").Scan(&dump))
	return dump
}

func TestADatabasePasswordIsNotRepeated(t *testing.T) {
	t.Parallel()
	const password = "canary-password-8d21"
	notPostgres := strings.TrimPrefix(strings.TrimSuffix(mcptest.NewServer(t, mcptest.Options{}).URL, "/mcp"), "http://")
	for _, url := range []string{
		"postgres://me:" + password + "@" + notPostgres + "/db?connect_timeout=1",
		"postgres://me:" + password + "@" + notPostgres + "/db?sslmode=maybe",
		"postgres://me:" + password + "%zz@" + notPostgres + "/db",
	} {
		child := testenv.NewChild(t, "--database", url)
		if refuses(t, child, "Error ("); strings.Contains(child.Output(), password) {
			t.Errorf("it said: %s", child.Output())
		}
	}
}
