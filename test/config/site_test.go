// Package config_test exports and applies files, on whole gateways in process.
package config_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/node/nodetest"
	"github.com/toolwicket/toolwicket/internal/state/change"
	"github.com/toolwicket/toolwicket/internal/work/configfile"
)

var (
	operator = change.Scope{Actor: change.LocalOperator, Workspace: "default"}
	admin    = change.Scope{Actor: change.Actor{Name: "admin", ServiceOf: "default", ServiceRole: change.Admin}, Workspace: "default"}
)

type site struct {
	*nodetest.Gateway
	t *testing.T
}

func start(t *testing.T, options ...nodetest.Option) site {
	return site{nodetest.Start(t, options...), t}
}

// empty starts an installation as a newcomer gets it, which reaches no server of a test's.
func empty(t *testing.T, options ...nodetest.Option) site {
	return site{nodetest.StartBare(t, options...), t}
}

// onEachDatabase gives a test the options for one more installation.
func onEachDatabase(t *testing.T, test func(t *testing.T, database func() []nodetest.Option)) {
	t.Helper()
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		test(t, func() []nodetest.Option { return nil })
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		test(t, func() []nodetest.Option { return []nodetest.Option{nodetest.OnPostgres(t)} })
	})
}

func (s site) export(flags ...string) string {
	s.t.Helper()
	return s.Must(append([]string{"export"}, flags...)...)
}

func (s site) apply(file string, flags ...string) (plan configfile.Plan) {
	s.t.Helper()
	s.JSON(&plan, append([]string{"apply", s.File(file), "--yes"}, flags...)...)
	return plan
}

func (s site) wantExport(want string, flags ...string) {
	s.t.Helper()
	if got := s.export(flags...); got != want {
		s.t.Fatalf("the export differs:\n%s", udiff.Unified("wanted", "got", want, got))
	}
}

func (s site) wantNoChanges(file string, flags ...string) {
	s.t.Helper()
	if plan := s.apply(file, flags...); len(plan.Changes) > 0 || plan.Applied {
		s.t.Fatalf("got the plan %+v, want an empty one", plan)
	}
}

// refuses applies a file that must fail on the line marked with "# here", and change nothing.
func (s site) refuses(scope change.Scope, file, code, words string) {
	s.t.Helper()
	before := s.export()
	_, err := s.Services.Configs.Apply(s.t.Context(), scope, configfile.Request{File: file})
	above, _, _ := strings.Cut(file, "# here")
	line := fmt.Sprintf("Line %d: ", 1+strings.Count(above, "\n"))
	if err == nil || string(fault.From(err).Code) != code || !strings.HasPrefix(err.Error(), line) || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "canary") {
		s.t.Errorf("got %v (%s), want %s, %q and %q, for:\n%.2000s", err, fault.From(err).Code, code, line, words, file)
	}
	s.wantExport(before)
}

func hidesCanaries(t *testing.T, text string) {
	t.Helper()
	if strings.Contains(strings.ToLower(text), "canary") {
		t.Errorf("a secret shows in:\n%s", text)
	}
}

// edit replaces pairs of texts, each of which must be there.
func edit(t *testing.T, file string, pairs ...string) string {
	t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		if !strings.Contains(file, pair[0]) {
			t.Fatalf("%q is not in:\n%s", pair[0], file)
		}
		file = strings.Replace(file, pair[0], pair[1], 1)
	}
	return file
}

// withPrompt makes a server offer one prompt.
func withPrompt(w http.ResponseWriter, r *mcptest.Request) bool {
	result := map[string]string{
		"server/discover": `{"resultType":"complete","supportedVersions":["` + mcptest.Modern + `"],"capabilities":{"tools":{},"prompts":{}}}`,
		"prompts/list":    `{"resultType":"complete","prompts":[{"name":"triage","x-weight":1.10,"arguments":[{"name":"id"}]}]}`,
	}[r.Method]
	if result != "" {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, r.Response(result))
	}
	return result != ""
}

func server(t *testing.T, tools ...string) *mcptest.Server {
	return mcptest.NewServer(t, mcptest.Options{Modern: true, Tools: tools})
}

var read, write = mcptest.Tool("read", true), mcptest.Tool("write", false)
