package manual_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"

	"github.com/toolwicket/toolwicket/internal/face/cli"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

const anyPort = "127.0.0.1:0"

// A reader follows one page, in a home folder of their own, where a gateway is serving.
type reader struct {
	*testing.T

	home string
	env  []string
	// gateway is the latest toolwicket serve, which listens at listen and calls itself url.
	gateway     *testenv.Process
	listen, url string

	// see, if set, is shown the block below each, before that runs.
	see func(below block)
	// replaced holds what stands in for text of the page, before the shell reads it.
	replaced map[string]string
	// filled holds what stands in for a whole argument, such as ID.
	filled map[string]string
	// steps holds what happens before the first command that starts with the key.
	steps map[string]func()
	// excused holds the entries of cannotRun that have not been needed yet.
	excused map[string]string
	// printed is what the latest command printed.
	printed string
}

func TestTheCommandsRun(t *testing.T) {
	t.Parallel()
	for _, p := range manual(t) {
		if !slices.ContainsFunc(p.blocks, func(b block) bool { return strings.Contains(b.script(), "toolwicket ") }) {
			continue
		}
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			r := newReader(t)
			r.excused = maps.Clone(cannotRun[p.name])
			if prepare := examples[p.name]; prepare != nil {
				prepare(r)
			}
			r.follow(p)
			for _, start := range slices.Concat(slices.Collect(maps.Keys(r.steps)), slices.Collect(maps.Keys(r.excused))) {
				t.Errorf("examples_test.go names %q, which the page does not run", start)
			}
		})
	}
}

func newReader(t *testing.T) *reader {
	t.Helper()
	home, err := filepath.EvalSymlinks(t.TempDir())
	testenv.Check(t, err)
	r := &reader{T: t, home: home, listen: anyPort, replaced: map[string]string{}, filled: map[string]string{}, steps: map[string]func(){}}
	r.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "AppData=" + home, "GORACE=atexit_sleep_ms=0"}
	r.serve(r.command("serve"))
	r.must("host", "allow", "127.0.0.1")
	r.replaced["https://tools.example.com"] = r.url
	return r
}

func (r *reader) command(args ...string) *exec.Cmd {
	cmd := testenv.Toolwicket(r, args...)
	cmd.Dir, cmd.Env = r.home, slices.Clone(r.env)
	return cmd
}

// must runs a command that the page takes for granted.
func (r *reader) must(args ...string) string {
	r.Helper()
	output, err := r.command(args...).CombinedOutput()
	if err != nil {
		r.Fatalf("toolwicket %q: %v\n%s", args, err, output)
	}
	return string(output)
}

func (r *reader) stop() {
	r.gateway.Signal(os.Interrupt)
	r.gateway.Wait()
}

// serve starts a gateway in place of the one before, at the same address.
func (r *reader) serve(cmd *exec.Cmd) {
	r.Helper()
	if r.gateway != nil {
		r.stop()
	}
	for i, arg := range cmd.Args {
		if strings.HasPrefix(arg, "--") && strings.HasSuffix(arg, "listen") {
			cmd.Args[i+1] = anyPort
		}
	}
	cmd.Args = append(cmd.Args, "--listen", r.listen)
	r.gateway = testenv.Start(r, cmd)
	r.url = r.gateway.Await(`Toolwicket is serving at (\S+)\n`)
	if r.listen == anyPort {
		r.listen = strings.TrimPrefix(r.url, "http://")
	}
}

func (r *reader) follow(p page) {
	var said bytes.Buffer
	shell, err := interp.New(interp.Dir(r.home), interp.Env(expand.ListEnviron(r.env...)), interp.Params("-euo", "pipefail"),
		interp.StdIO(nil, io.Discard, &said), interp.OpenHandler(r.open),
		interp.ExecHandlers(func(interp.ExecHandlerFunc) interp.ExecHandlerFunc { return r.exec }))
	testenv.Check(r, err)
	for i, b := range p.blocks {
		if r.see != nil && i+1 < len(p.blocks) {
			r.see(p.blocks[i+1])
		}
		text := b.script()
		for _, old := range slices.Backward(slices.Sorted(maps.Keys(r.replaced))) { // Of two with one start, the longer comes first.
			text = strings.ReplaceAll(text, old, r.replaced[old])
		}
		file, err := syntax.NewParser().Parse(strings.NewReader(text), p.name)
		testenv.Check(r, err)
		for _, statement := range file.Stmts {
			if err := shell.Run(r.Context(), statement); err != nil {
				r.Fatalf("%s\n%v\n%s", text[statement.Pos().Offset():statement.End().Offset()], err, &said)
			}
		}
	}
}

// open keeps a page's redirections within the reader's home.
func (r *reader) open(ctx context.Context, path string, flag int, mode os.FileMode) (io.ReadWriteCloser, error) {
	if path != os.DevNull && !filepath.IsLocal(strings.TrimPrefix(path, r.home+"/")) {
		return nil, fmt.Errorf("%s needs a stand-in in examples_test.go", path)
	}
	return interp.DefaultOpenHandler()(ctx, path, flag, mode)
}

// take removes and returns the entry whose key starts a line.
func take[V any](entries map[string]V, line string) (value V, found bool) {
	for start, value := range entries {
		if strings.HasPrefix(line+" ", start+" ") {
			delete(entries, start)
			return value, true
		}
	}
	return value, false
}

// harmless matches the addresses that are on loopback, or are only text.
var harmless = regexp.MustCompile(`://([^/@\s]*@)?(127\.0\.0\.1|localhost)[:/]|:///|return allow \S+`)

// exec runs toolwicket. The other programs on a page, such as apt or go, are left out.
func (r *reader) exec(ctx context.Context, words []string) error {
	shell := interp.HandlerCtx(ctx)
	if words[0] == "jq" {
		return pickField(shell, words[len(words)-1])
	}
	args, ours := toolwicketArgs(words)
	if !ours {
		return nil
	}
	line := strings.Join(args, " ")
	if step, found := take(r.steps, line); found {
		step()
	}
	for i, arg := range args {
		if value, found := r.filled[arg]; found {
			args[i] = value
		}
	}
	cmd := r.command(args...)
	cmd.Dir = shell.Dir
	shell.Env.Each(func(name string, v expand.Variable) bool {
		if v.Exported {
			cmd.Env = append(cmd.Env, name+"="+v.String())
		}
		return true
	})
	mayReach := slices.Concat(cmd.Args, cmd.Env)
	if !strings.HasPrefix(line, "serve") {
		mayReach = append(mayReach, r.url) // As doctor does.
	}
	_, excused := take(r.excused, line)
	switch {
	case excused:
		cmd.Args = append(cmd.Args, "--help") // Its flags' values must still parse.
	case strings.Contains(harmless.ReplaceAllString(strings.Join(mayReach, " "), ""), "://"):
		return fmt.Errorf("an address of %q needs a stand-in in examples_test.go", line)
	case args[0] == "serve":
		r.serve(cmd)
		return nil
	case line == "approval watch":
		testenv.Start(r, cmd).Await(r.filled["ID"])
		return nil
	}
	return r.run(cmd, shell)
}

// run answers yes where a command would ask on a terminal.
func (r *reader) run(cmd *exec.Cmd, shell interp.HandlerContext) error {
	var stdout, stderr strings.Builder
	cmd.Stdin, cmd.Stdout, cmd.Stderr = shell.Stdin, &stdout, &stderr
	err := cmd.Run()
	if strings.Contains(stderr.String(), "Error ("+string(cli.NeedsYes)+")") && !slices.Contains(cmd.Args, "--yes") {
		again := r.command(append(cmd.Args[1:], "--yes")...)
		again.Dir, again.Env = cmd.Dir, cmd.Env
		return r.run(again, shell)
	}
	if r.printed = stdout.String(); err != nil {
		return fmt.Errorf("%w\n%s%s", err, &stdout, &stderr)
	}
	_, _ = io.WriteString(shell.Stdout, r.printed) // A program that is left out reads nothing.
	return nil
}

// pickField is as much of jq as the manual uses.
func pickField(shell interp.HandlerContext, filter string) error {
	var object map[string]any
	if err := json.NewDecoder(shell.Stdin).Decode(&object); err != nil {
		return err
	}
	_, err := fmt.Fprintln(shell.Stdout, object[strings.TrimPrefix(filter, ".")])
	return err
}
