package binary_test

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

// TestScripts runs each script in testdata beside a gateway of its own, at $GATEWAY.
func TestScripts(t *testing.T) {
	t.Parallel()
	binary := testenv.Binary(t)
	commands := map[string]func(*testscript.TestScript, bool, []string){}
	for name, run := range map[string]func(script, []string){
		"fails": script.fails, "eventually": script.eventually, "state": script.state, "json": script.json, "capture": script.capture,
		"server": script.server, "offer": script.offer, "seen": script.seen, "agent-list": script.agentList,
		"expand": script.expand, "windows": script.windows,
	} {
		commands[name] = func(ts *testscript.TestScript, negated bool, args []string) {
			if negated {
				ts.Fatalf("%s cannot be negated", name)
			}
			run(script{ts, ts.Value("world").(*world)}, args)
		}
	}
	commands["toolwicket"] = func(ts *testscript.TestScript, negated bool, args []string) {
		if got := exitCode(ts, args); got != 0 && !negated || got != 1 && negated {
			ts.Fatalf("exit code %d", got)
		}
	}
	testscript.Run(t, testscript.Params{Dir: "testdata", Cmds: commands, Setup: func(env *testscript.Env) error {
		t := env.T().(testing.TB)
		child := testenv.Serve(t)
		env.Values["world"] = &world{t, map[string]*mcptest.Server{}}
		env.Setenv("PATH", filepath.Dir(binary)+string(filepath.ListSeparator)+env.Getenv("PATH"))
		env.Setenv("GORACE", "atexit_sleep_ms=0")
		env.Setenv("TOOLWICKET_DATA", child.Dir)
		env.Setenv("GATEWAY", child.URL)
		env.Setenv("OVERRIDE", "\u202e") // A script should not hold these itself.
		env.Setenv("ESCAPE", "\x1b")
		return nil
	}})
}

type world struct {
	t       testing.TB
	servers map[string]*mcptest.Server
}

// A script's methods are the commands that scripts have besides the usual ones.
type script struct {
	*testscript.TestScript
	*world
}

func exitCode(ts *testscript.TestScript, args []string) int {
	err := ts.Exec("toolwicket", args...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	ts.Check(err)
	return 0
}

// fails CODE ARG… runs toolwicket, which must fail as the code says: on
// standard error, and with --json on standard output.
func (s script) fails(args []string) {
	code, args := args[0], args[1:]
	if exit := exitCode(s.TestScript, args); exit != 1 || s.ReadFile("stdout") != "" || !strings.Contains(s.ReadFile("stderr"), "Error ("+code+"): ") {
		s.Fatalf("exit code %d, want 1 and the failure %s on standard error", exit, code)
	}
	if exit := exitCode(s.TestScript, slices.Concat(args, []string{"--json"})); exit != 1 || s.ReadFile("stderr") != "" {
		s.Fatalf("with --json: exit code %d, want 1 and nothing on standard error", exit)
	}
	s.json([]string{"code", code, "message", ".+"})
}

// eventually PATTERN ARG… runs toolwicket until its output matches.
func (s script) eventually(args []string) {
	pattern := regexp.MustCompile(args[0])
	testenv.Eventually(s.t, args[0], func() bool { return exitCode(s.TestScript, args[1:]) == 0 && pattern.MatchString(s.ReadFile("stdout")) })
}

// state FILE writes all that is saved, but for the audit log.
func (s script) state(args []string) {
	var all []byte
	for _, noun := range []string{"connector", "tool", "agent", "host", "setting", "notice"} {
		s.Check(s.Exec("toolwicket", noun, "list", "--json"))
		all = append(all, s.ReadFile("stdout")...)
	}
	s.Check(os.WriteFile(s.MkAbs(args[0]), all, 0o600))
}

// field returns what is at a path, such as tools.0.name, in standard output,
// which must be one JSON value. A last step of # is an array's length.
func (s script) field(path string) string {
	var value any
	s.Check(json.Unmarshal([]byte(s.ReadFile("stdout")), &value))
	for step := range strings.SplitSeq(path, ".") {
		switch v := value.(type) {
		case map[string]any:
			value = v[step]
		case []any:
			if i, err := strconv.Atoi(step); step == "#" {
				value = len(v)
			} else if value = nil; err == nil && i < len(v) {
				value = v[i]
			}
		default:
			value = nil
		}
		if value == nil {
			s.Fatalf("there is nothing at %s", path)
		}
	}
	return fmt.Sprint(value)
}

// json PATH PATTERN… checks that each field matches its pattern, whole.
func (s script) json(args []string) {
	for pair := range slices.Chunk(args, 2) {
		if got := s.field(pair[0]); !regexp.MustCompile(`(?s)^(?:` + pair[1] + `)$`).MatchString(got) {
			s.Fatalf("%s is %q, want %s", pair[0], got, pair[1])
		}
	}
}

// capture VARIABLE PATH keeps a field.
func (s script) capture(args []string) { s.Setenv(args[0], s.field(args[1])) }

// server VARIABLE [-name N] [-token T] [-says TEXT] [-status S] starts a server with the tools find and pay, and keeps its address.
func (s script) server(args []string) {
	options := mcptest.Options{Tools: []string{mcptest.Tool("find", true), mcptest.Tool("pay", false)}}
	flags := flag.NewFlagSet("server", flag.ContinueOnError)
	flags.StringVar(&options.Name, "name", "Acme MCP", "")
	flags.StringVar(&options.Token, "token", "", "")
	flags.Func("says", "the result of any call, in place of its arguments", func(text string) error {
		options.Call = func(*mcptest.Request) string { return mcptest.Text(text) }
		return nil
	})
	status := flags.Int("status", 0, "answer with a web page, whose Location is $ELSEWHERE")
	s.Check(flags.Parse(args[1:]))
	if elsewhere := s.Getenv("ELSEWHERE"); *status != 0 {
		options.Intercept = func(w http.ResponseWriter, _ *mcptest.Request) bool {
			w.Header().Set("Location", elsewhere)
			w.Header().Set("Content-Type", "text/html")
			w.WriteHeader(*status)
			_, _ = fmt.Fprint(w, "<html>Welcome</html>")
			return true
		}
	}
	s.servers[args[0]] = mcptest.NewServer(s.t, options)
	s.Setenv(args[0], s.servers[args[0]].URL)
}

// offer SERVER FILE replaces a server's tools with the definitions in a file, one a line.
func (s script) offer(args []string) {
	s.servers[args[0]].SetTools(strings.Split(strings.TrimSpace(s.ReadFile(args[1])), "\n")...)
}

// seen SERVER prints a line for each request that it got: method, tool, arguments and credentials.
func (s script) seen(args []string) {
	out := s.Stdout()
	for _, r := range s.servers[args[0]].Requests("") {
		words := []string{r.HTTP.Method, r.Method, r.Params.Name, string(r.Params.Arguments), r.HTTP.Header.Get("Authorization"), r.HTTP.Header.Get("X-Key")}
		_, _ = fmt.Fprintln(out, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
	}
}

// agent-list TOKEN prints the status and body of an agent's tools/list.
func (s script) agentList(args []string) {
	r := mcptest.NewClient(s.t, s.Getenv("GATEWAY")+"/mcp", args[0], mcptest.Modern).Request("tools/list", "{}")
	_, _ = fmt.Fprintln(s.Stdout(), r.Status, r.Body)
}

// expand FILE… fills in the files' variables, and turns $$ into $.
func (s script) expand(args []string) {
	s.Setenv("$", "$")
	for _, name := range args {
		s.Check(os.WriteFile(s.MkAbs(name), []byte(os.Expand(s.ReadFile(name), s.Getenv)), 0o600))
	}
}

// windows utf-8|utf-16le|utf-16be FROM TO copies a file as Windows editors save it: with a byte order mark and CRLF.
func (s script) windows(args []string) {
	text, err := map[string]encoding.Encoding{
		"utf-8": unicode.UTF8BOM, "utf-16le": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), "utf-16be": unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	}[args[0]].NewEncoder().String(strings.ReplaceAll(s.ReadFile(args[1]), "\n", "\r\n"))
	s.Check(err)
	s.Check(os.WriteFile(s.MkAbs(args[2]), []byte(text), 0o600))
}
