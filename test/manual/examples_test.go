package manual_test

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/mcptest/oauthtest"
	"github.com/toolwicket/toolwicket/internal/state/store/storetest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

// cannotRun has, for each page, the start of each command that is only parsed, and why.
var cannotRun = map[string]map[string]string{
	"clients.md": {
		"grant revoke": "a grant takes a client's sign-in through the console, which test/people makes",
	},
	"install.md": {
		"service install":   "it would start a service on this machine; test/install runs it on another",
		"service uninstall": "the same",
	},
}

// examples has, for each page, what makes its examples real.
var examples = map[string]func(*reader){
	"README.md": func(r *reader) {
		r.replaced["https://mcp.example.com/mcp"] = r.server().URL
	},
	"install.md": func(r *reader) {
		r.write("password.txt", password)
		r.steps["join"] = func() { r.filled["LINK"] = link(r.printed) }
		r.replaced["toolwicket join LINK"] = "toolwicket join LINK --email ada@example.com --password-file password.txt"
		r.replaced["~/.local/share/bash-completion/completions/toolwicket"] = "completions"
		r.replaced["docker exec toolwicket toolwicket person setup"] = "docker exec toolwicket toolwicket --data container person setup"
		r.steps["--data container"] = func() { r.serve(r.command("serve", "--data", "container")) }
	},
	"backup.md": func(r *reader) {
		r.database()
		key := string(testenv.Must(os.ReadFile(filepath.Join(r.gateway.Await(`Data +(.+)\n`), "key")))(r))
		r.write("saved.key", key)
		r.steps["backup move.backup"] = func() { r.serve(r.command("serve")) }
		r.steps["restore move.backup"], r.steps["key rotate"] = r.stop, r.stop
		r.steps["key rotate --database"] = func() { r.env = append(r.env, "TOOLWICKET_KEY="+strings.TrimSpace(key)) }
	},
	"cluster.md": func(r *reader) {
		r.database()
		r.replaced["THE-KEY"] = r.field("key", "key", "new")
	},
	"clients.md": func(r *reader) {
		r.logIn()
		invitation := link(r.must("member", "invite", "grace@example.com"))
		r.join(invitation, "grace@example.com", "TOOLWICKET_LOGIN="+filepath.Join(r.home, "grace"))
		r.connect("wiki", r.server())
		r.connect("crm", r.server())
		r.steps["agent revoke"] = func() { r.filled["TOKEN-ID"] = r.field("token_id", "agent", "token", "claude") }
	},
	"config-as-code.md": func(r *reader) {
		r.connect("tickets", r.server())
		r.steps["apply"] = func() { r.must("agent", "add", "stray") } // So that there is a plan.
	},
	"connecting.md": func(r *reader) {
		r.logIn()
		r.must("agent", "add", "claude")
		r.must("workspace", "add", "data")
		r.write("token.txt", "a-token-for-the-manual\n")
		protected := func() string {
			return mcptest.NewServer(r, mcptest.Options{Intercept: oauthtest.NewServer(r, oauthtest.Options{}).Protect(oauthtest.Protection{})}).URL
		}
		r.replaced["https://mcp.example.com/mcp --token"] = mcptest.NewServer(r, mcptest.Options{Token: "a-token-for-the-manual"}).URL + " --token"
		r.replaced["https://mcp.example.com/mcp --each"] = protected() + " --name personal --each"
		r.must("connector", "add", protected(), "--name", "shared", "--yes")
		r.filled["NAME"] = "shared"
		r.steps["connector accept"] = func() { r.browse(link(r.printed)) }
		r.steps["connector signin NAME --mine"] = func() { r.filled["NAME"] = "personal" }
	},
	"embedding.md": (*reader).logIn,
	"follow-ups.md": func(r *reader) {
		var result atomic.Value
		monitor := mcptest.NewServer(r, mcptest.Options{Call: func(*mcptest.Request) string { return mcptest.Text(result.Load().(string)) }})
		monitor.SetTools(tools(true, "query", "count_events", "list_issues", "event_counts", "unique_users", "funnel", "list_alerts", "get_deployment")...)
		r.connect("metrics", monitor)
		r.connect("errors", monitor, "--category", "error-monitoring")
		r.connect("analytics", monitor, "--category", "product-analytics")
		r.connect("cluster", monitor, "--category", "deploys")
		r.replaced["--args '…'"], r.replaced["--value '…'"], r.replaced["--window 30m"] = "--args '{}'", "--value result.p95", "--window 1s"
		result.Store(`{"p95": 120, "issues": []}`)
		r.must("followup", "bind", "errors", "no-new-errors", "--tool", "list_issues", "--args", `{"project": "{{project}}"}`, "--value", "result.issues", "--yes")
		r.see = func(below block) {
			if below.language == "json" { // The page shows what the tool answers.
				result.Store(below.text)
			}
		}
	},
	"local-servers.md": func(r *reader) {
		for _, program := range []string{"bwrap", "npx", "tar"} {
			if _, err := exec.LookPath(program); err != nil {
				testenv.Missing(r, program, "install it, or run .ci/run as root")
			}
		}
		// Every package is this small server. test/local runs the published ones, which take long to install.
		packages := testenv.Path(r, "test", "install", "testdata")
		tarball := testenv.Must(exec.Command("tar", "-C", packages, "-cz", "probe").Output())(r)
		registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			if req.URL.Path == "/probe.tgz" {
				_, _ = w.Write(tarball)
				return
			}
			_, _ = fmt.Fprintf(w, `{"name": %[1]q, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0":
				{"name": %[1]q, "version": "1.0.0", "bin": {"probe": "probe.js"}, "dist": {"tarball": "http://%[2]s/probe.tgz"}}}}`, req.URL.Path[1:], req.Host)
		}))
		r.Cleanup(registry.Close)
		r.write(".npmrc", "registry="+registry.URL+"/\n")
		r.must("agent", "add", "claude")
		r.replaced["/srv/docs"] = r.TempDir()
		r.write("key.txt", "a-key-for-the-manual\n")
		r.write("mcp.json", `{"mcpServers": {"api": {"command": "npx", "args": ["-y", "probe"]}}}`)
	},
	"policy.md": func(r *reader) {
		r.must("agent", "add", "claude", "--allow", "crm_*,billing_*")
		r.must("agent", "add", "nightly", "--allow", "notion_*")
		r.connect("crm", r.server("find", "delete_contact"))
		r.connect("notion", r.server("append", "delete"))
		r.connect("billing", r.server("refund"))
		r.must("setting", "set", "approval-hold", "0s")
		ask := func(amount string) func() {
			return func() {
				said, _ := r.command("call", "billing_refund", `{"amount": `+amount+`}`, "--agent", "claude").CombinedOutput()
				r.filled["ID"] = regexp.MustCompile(`approvals/(\w+)|$`).FindStringSubmatch(string(said))[1]
			}
		}
		r.steps["approval watch"], r.steps["approval deny"] = ask("100"), ask("200")
		hook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		r.Cleanup(hook.Close)
		r.replaced["https://hooks.slack.com"], r.replaced["https://example.com"] = hook.URL, hook.URL
	},
	"running.md": func(r *reader) {
		r.database()
		site := httptest.NewTLSServer(nil) // For its certificate.
		site.Close()
		key := testenv.Must(x509.MarshalPKCS8PrivateKey(site.TLS.Certificates[0].PrivateKey))(r)
		r.write("fullchain.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: site.Certificate().Raw})))
		r.write("privkey.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	},
	"single-sign-on.md": func(r *reader) {
		r.logIn()
		r.write("secret.txt", "a-secret-for-the-manual\n")
		provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = fmt.Fprintf(w, `{"issuer": "%[1]s", "authorization_endpoint": "%[1]s/authorize", "token_endpoint": "%[1]s/token", "jwks_uri": "%[1]s/keys"}`, "http://"+req.Host)
		}))
		r.Cleanup(provider.Close)
		r.replaced["https://login.example.com"] = provider.URL
	},
}

const password = "a password for the manual"

func link(text string) string { return regexp.MustCompile(`http://\S+`).FindString(text) }

func tools(readOnly bool, names ...string) (definitions []string) {
	for _, name := range names {
		definitions = append(definitions, mcptest.Tool(name, readOnly))
	}
	return definitions
}

// server starts one whose tools ask first.
func (r *reader) server(names ...string) *mcptest.Server {
	return mcptest.NewServer(r, mcptest.Options{Tools: tools(false, names...)})
}

func (r *reader) connect(name string, server *mcptest.Server, flags ...string) {
	r.Helper()
	r.must(append([]string{"connector", "add", server.URL, "--name", name, "--provider", name, "--yes"}, flags...)...)
}

func (r *reader) database() {
	address := "'" + storetest.PostgresURL(r) + "'"
	r.replaced["postgres://toolwicket@db.internal/toolwicket"], r.replaced["postgres://toolwicket:PASSWORD@db.internal/toolwicket"] = address, address
}

func (r *reader) write(name, content string) {
	r.Helper()
	testenv.Check(r, os.WriteFile(filepath.Join(r.home, name), []byte(content), 0o600))
}

// field returns one of what a command prints with --json.
func (r *reader) field(name string, args ...string) string {
	r.Helper()
	var object map[string]any
	testenv.Check(r, json.Unmarshal([]byte(r.must(append(args, "--json")...)), &object))
	return fmt.Sprint(object[name])
}

// logIn makes the reader the first person, ada@example.com.
func (r *reader) logIn() { r.join(link(r.must("person", "setup")), "ada@example.com") }

func (r *reader) join(link, email string, env ...string) {
	r.Helper()
	cmd := r.command("join", link, "--email", email, "--password-file", "-")
	cmd.Stdin, cmd.Env = strings.NewReader(password), append(cmd.Env, env...)
	if output, err := cmd.CombinedOutput(); err != nil {
		r.Fatalf("%s could not join: %s", email, output)
	}
}

// browse opens a link as a browser would, through every redirect.
func (r *reader) browse(link string) {
	r.Helper()
	jar, _ := cookiejar.New(nil) // It fails on no options.
	resp, err := (&http.Client{Jar: jar}).Get(link)
	testenv.Check(r, err)
	testenv.Check(r, resp.Body.Close())
}
