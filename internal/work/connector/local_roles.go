package connector

import (
	"maps"
	"slices"
	"strings"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/program"
	"github.com/toolwicket/toolwicket/internal/core/secret"
	"github.com/toolwicket/toolwicket/internal/core/settings"
	"github.com/toolwicket/toolwicket/internal/state/change"
	"github.com/toolwicket/toolwicket/internal/state/snapshot"
)

// MayEditLocal reports whether a connector is a local server whose sandbox the actor may change.
func (s *Service) MayEditLocal(scope change.Scope, name string) bool {
	w, c, err := s.read(scope, change.Admin, name)
	return err == nil && c.Secrets.Local != nil && mayRun(scope.Actor, w, c.Secrets.Local, len(c.Secrets.Local.Folders) > 0) == nil
}

// mayRun keeps to operators whatever reaches into the machine: its folders, its
// files as commands, and its container engine, whose downloads pass no guard.
func mayRun(actor change.Actor, w *snapshot.Workspace, p *program.Program, sharesFolders bool) error {
	container, _ := p.Container()
	refuse := func(what string) error {
		return fault.New(fault.Forbidden, "Only an operator may %s.", what).Then("Ask an operator to do it.")
	}
	switch {
	case actor.Operator:
		return nil
	case !w.Settings.LocalServers:
		return fault.New(fault.Forbidden, "In this workspace, only an operator may add or change a local server.").
			Then("Ask an operator to do it, or to run: toolwicket setting set local-servers on")
	case sharesFolders:
		return refuse("share folders, or change a local server that has some")
	case container != nil:
		return refuse("run an image")
	case strings.ContainsAny(p.Command, `/\`):
		return refuse("give a command by its path")
	}
	return nil
}

func maySet(actor change.Actor, overrides settings.Overrides) error {
	for name := range overrides {
		if settings.ForOperators(name) && !actor.Operator {
			return fault.New(fault.Forbidden, "Only an operator may set %.40s.", name).Then("Ask an operator to do it.")
		}
	}
	return nil
}

// given says which values came with an edit. The others are the stored ones.
type given struct {
	command   bool
	variables []string
}

// mayChange keeps anyone but an operator from turning a local server against what it was entrusted with.
func mayChange(actor change.Actor, held, wanted *program.Program, g given) error {
	if actor.Operator || !mayExpose(held, wanted) {
		return nil
	}
	// Other code would find its home, where programs keep tokens and npm logs its arguments.
	if held.ByOperator && (!slices.Equal(words(held), words(wanted)) || !slices.Equal(sortedKeys(held.Env), sortedKeys(wanted.Env))) {
		return fault.New(fault.Forbidden, "An operator added this local server, so only an operator may change its command, or which variables it has.").
			Then("Ask an operator to do it, or add a server of your own.")
	}
	var kept []string
	if !g.command && keyAmongWords(held) != "" {
		kept = append(kept, "command")
	}
	for _, name := range sortedKeys(wanted.Env) {
		if value := held.Env[name].Reveal(); value != "" && !secret.IsMissing(value) && !slices.Contains(held.Plain, name) && !slices.Contains(g.variables, name) {
			kept = append(kept, "variable "+name)
		}
	}
	if kept == nil {
		return nil
	}
	return fault.New(fault.Forbidden, "This change could make the server give away its stored %s.", strings.Join(kept, ", ")).
		Then("Give each again with the change, or ask an operator to make it.")
}

// mayExpose reports whether a secret could get anywhere new. Any variable can
// steer it, as NODE_OPTIONS or an API's address does, and a plain one is not masked.
func mayExpose(held, wanted *program.Program) bool {
	gains := func(before, after []string) bool {
		return slices.ContainsFunc(after, func(entry string) bool { return !slices.Contains(before, entry) })
	}
	return !slices.Equal(words(held), words(wanted)) || !maps.Equal(held.RevealEnv(), wanted.RevealEnv()) ||
		gains(held.Hosts, wanted.Hosts) || gains(held.Plain, wanted.Plain)
}
