package connector

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/paste"
	"github.com/toolwicket/toolwicket/internal/core/program"
	"github.com/toolwicket/toolwicket/internal/core/secret"
	"github.com/toolwicket/toolwicket/internal/core/settings"
	"github.com/toolwicket/toolwicket/internal/outbound/sandbox"
	"github.com/toolwicket/toolwicket/internal/outbound/upstream"
	"github.com/toolwicket/toolwicket/internal/state/change"
	"github.com/toolwicket/toolwicket/internal/state/snapshot"
)

// A Local is a command, and what its sandbox is given.
type Local struct {
	Command string            `json:"command" maxLength:"4096"`
	Args    []string          `json:"args,omitempty" maxItems:"500"`
	Env     map[string]string `json:"env,omitempty" doc:"No answer ever holds the values."`
	Plain   []string          `json:"plain,omitempty" doc:"Variables whose values are no secrets, and so are not masked in results."`
	Hosts   []string          `json:"hosts,omitzero" doc:"All that it may reach, as NAME (ports 443 and 80) or NAME:PORT. By default the proposed ones."`
	Folders []Folder          `json:"folders,omitempty" maxItems:"100" doc:"Only operators share folders."`
}

func (l Local) program() (*program.Program, error) {
	p, err := program.New(clean(l.Command), l.Args)
	if err == nil {
		p.Plain = l.Plain
		p.SetEnv(l.Env)
	}
	return p, err
}

// A Folder of the machine that Toolwicket runs on is shown to a local server at the same path.
type Folder struct {
	Path     string `json:"path"`
	Writable bool   `json:"writable,omitzero"`
}

// A Proposal is what a person is shown before a command first runs.
type Proposal struct {
	Command string   `json:"command" doc:"The whole command, with any key in it masked."`
	Sandbox string   `json:"sandbox" enum:"bubblewrap,podman,docker"`
	Hosts   []string `json:"hosts" doc:"The package registry that its launcher is configured for."`
	Folders []string `json:"folders" doc:"Those among its arguments. None is shared unless chosen."`
}

// Propose says how a command would run. It runs nothing.
func (s *Service) Propose(scope change.Scope, l Local) (*Proposal, error) {
	w, err := s.Changes.Read(scope, change.Admin)
	if err != nil {
		return nil, err
	}
	p, err := l.program()
	if err == nil {
		err = mayRun(scope.Actor, w, p, false)
	}
	if err != nil {
		return nil, err
	}
	proposal := &Proposal{Command: p.String(), Hosts: sandbox.ProposeHosts(p)}
	if scope.Actor.Operator { // To anyone else, it would say which folders exist.
		proposal.Folders = s.Servers.Sandboxes.ProposeFolders(p)
	}
	proposal.Sandbox, err = s.Servers.Sandboxes.KindFor(p)
	return proposal, err
}

// program checks a command as a person gave it. kept are folders that were chosen earlier.
func (s *Service) program(scope change.Scope, w *snapshot.Workspace, l Local, kept []program.Folder) (p *program.Program, err error) {
	if p, err = l.program(); err != nil {
		return nil, err
	}
	p.Folders, p.ByOperator = kept, scope.Actor.Operator
	if err := mayRun(scope.Actor, w, p, len(l.Folders)+len(kept) > 0); err != nil {
		return nil, err
	}
	if err := checkCommand(p.Command, p.Args, l.Env); err != nil {
		return nil, err
	}
	if l.Hosts == nil {
		l.Hosts = sandbox.ProposeHosts(p)
	}
	if p.Hosts, err = sandbox.ParseHosts(l.Hosts); err != nil {
		return nil, err
	}
	for _, chosen := range l.Folders {
		f, err := s.Servers.Sandboxes.Share(chosen.Path, chosen.Writable)
		if err != nil {
			return nil, err
		}
		p.Folders = append(slices.DeleteFunc(p.Folders, func(old program.Folder) bool { return old.Path == f.Path }), f)
	}
	return p, nil
}

// editedProgram is [Service.program] for one that is to take the place of held.
func (s *Service) editedProgram(scope change.Scope, w *snapshot.Workspace, held *program.Program, l Local, kept []program.Folder, g given) (*program.Program, error) {
	if err := mayRun(scope.Actor, w, held, len(held.Folders) > 0); err != nil {
		return nil, err
	}
	p, err := s.program(scope, w, l, kept)
	if err != nil {
		return nil, err
	}
	p.ByOperator = held.ByOperator
	return p, mayChange(scope.Actor, held, p, g)
}

func checkCommand(command string, args []string, env map[string]string) error {
	values := slices.AppendSeq(append([]string{command}, args...), maps.Values(env))
	for name := range env {
		if name == "" || strings.ContainsAny(name, "=\x00") { // It is not repeated, as it may be a misplaced value.
			return fault.New(fault.Invalid, "A variable's name is empty, or holds an = or a NUL.").Then("Give variables as NAME=VALUE.")
		}
	}
	switch names := unfilled("", values); {
	case slices.ContainsFunc(values, func(v string) bool { return len(v) > maxSecret || strings.ContainsRune(v, 0) }):
		return fault.New(fault.Invalid, "An argument or a variable holds a NUL, or more than %d bytes.", maxSecret).Then("Check that you gave the right file.")
	case len(names) > 0:
		return Unfilled(names)
	}
	return nil
}

func localSecrets(p *program.Program) *snapshot.Secrets {
	return &snapshot.Secrets{Address: secret.New(fmt.Sprintf("%q %q", p.Command, p.Args)), Local: p}
}

// granted ends an audit entry with what a local server is and may reach.
func (p *probed) granted() string {
	prog := p.secrets.Local
	if prog == nil {
		return ""
	}
	said := fmt.Sprintf("; runs %s with the hosts %v", prog, prog.Hosts)
	for _, f := range prog.Folders {
		if said += fmt.Sprintf(", shares %q", f.Path); f.Writable {
			said += " for writing"
		}
	}
	return said
}

var relativePath = regexp.MustCompile(`^(?:(?:\.\.?|~)(?:/|$)|\w[\w./-]*\.(?:[cm]?js|ts|py)$)`)

// checkLocal probes p's program in a scratch home, and notes what it was refused.
func (s *Service) checkLocal(ctx context.Context, scope change.Scope, p *probed, home *sandbox.Home, limits *settings.Settings) (err error) {
	if err := s.checks.begin(scope.Workspace, limits); err != nil {
		return err
	}
	defer s.checks.end(scope.Workspace)
	if home == nil {
		home = s.Servers.Sandboxes.Scratch()
		defer s.Servers.Discard(home)
	}
	prog, record := p.secrets.Local, new(sandbox.Record)
	defer s.starts.follow(scope, prog, record)()
	p.offer, err = s.Servers.CheckLocal(ctx, scope.Workspace, prog, home, record, limits)
	p.local = s.localView(prog, record)
	if fault.Is(err, upstream.Crashed) && len(p.local.Refused) == 0 && slices.ContainsFunc(prog.Args, relativePath.MatchString) {
		return fault.From(err).Then("It starts in a home of its own, so give the paths among its arguments in full, and share their folders.")
	}
	if err != nil && scope.Actor.Operator && len(prog.Folders) == 0 && fault.Is(err, upstream.Crashed) {
		if proposed := s.Servers.Sandboxes.ProposeFolders(prog); len(proposed) > 0 {
			return fault.From(err).Then("It sees no folder that is not shared. If it needs %q, share that: --share PATH", proposed[0])
		}
	}
	return err
}

var errBothKinds = fault.New(fault.Invalid, "A connector has an address with its credential, or a command with its environment, and keeps its kind.").
	Then("Leave out what belongs to the other kind.")

// A LocalEdit changes a local server. What it leaves out stays as it is.
type LocalEdit struct {
	Command     string            `json:"command,omitempty" maxLength:"4096" doc:"Comes with its args. Another program or package drops the environment."`
	Args        []string          `json:"args,omitempty" maxItems:"500"`
	Env         map[string]string `json:"env,omitempty" doc:"Variables to set. An empty value removes one."`
	Plain       []string          `json:"plain,omitzero" doc:"Replaces the variables that are no secrets."`
	AllowHosts  []string          `json:"allow_hosts,omitempty"`
	RemoveHosts []string          `json:"remove_hosts,omitempty"`
	Share       []Folder          `json:"share,omitempty" maxItems:"100"`
	Unshare     []string          `json:"unshare,omitempty"`
}

// Paste takes the command and the variables from a paste.
func (e *LocalEdit) Paste(servers []paste.Server) error {
	if len(servers) != 1 || servers[0].Command == "" {
		return fault.New(fault.Invalid, "That is not one local server.").Then("Give its command line, or its entry alone.")
	}
	if names := servers[0].Placeholders; len(names) > 0 {
		return Unfilled(names).Then("Put the real value there, or leave out a variable that is set already.")
	}
	e.Command, e.Args = servers[0].Command, servers[0].Args
	maps.Copy(e.Env, servers[0].Env)
	return nil
}

// replaceLocal returns old's program with an edit. Only another command or
// environment is probed first: a server that lacks two hosts gets them one by one.
func (s *Service) replaceLocal(ctx context.Context, scope change.Scope, w *snapshot.Workspace, old *program.Program, e LocalEdit, limits *settings.Settings) (*probed, error) {
	l := Local{Command: old.Command, Args: old.Args, Env: old.RevealEnv(), Plain: old.Plain, Folders: e.Share}
	if e.Command != "" {
		l.Command, l.Args = e.Command, e.Args
		if next, err := l.program(); err != nil || next.Origin() != old.Origin() {
			l.Env, l.Plain = map[string]string{}, nil
		}
	}
	for name, value := range e.Env {
		if l.Env[name] = value; value == "" {
			delete(l.Env, name)
		}
	}
	if e.Plain != nil {
		l.Plain = e.Plain
	}
	l.Plain = slices.DeleteFunc(slices.Clone(l.Plain), func(name string) bool { return l.Env[name] == "" })
	removed, err := sandbox.ParseHosts(e.RemoveHosts)
	if err != nil {
		return nil, err
	}
	hosts, err := without(old.Hosts, removed, "listed", func(host string) string { return host })
	kept, folderErr := without(old.Folders, e.Unshare, "shared", func(f program.Folder) string { return f.Path })
	if err := cmp.Or(err, folderErr); err != nil {
		return nil, err
	}
	l.Hosts = append([]string{}, slices.Concat(hosts, e.AllowHosts)...) // Nil would ask for the proposed ones.
	prog, err := s.editedProgram(scope, w, old, l, kept, given{e.Command != "", sortedKeys(e.Env)})
	if err != nil {
		return nil, err
	}
	p := &probed{secrets: localSecrets(prog), origin: prog.Origin()}
	if (e.Command != "" || len(e.Env) > 0) && p.secrets.Missing() == nil {
		err = s.checkLocal(ctx, scope, p, nil, limits)
	}
	return p, err
}

// without returns a copy of list, less the named elements. A
// mistyped name must not leave a person believing that something is closed.
func without[T any](list []T, names []string, state string, nameOf func(T) string) ([]T, error) {
	left := slices.Clone(list)
	for _, name := range names {
		i := slices.IndexFunc(left, func(element T) bool { return nameOf(element) == name })
		if i < 0 {
			return nil, fault.New(fault.NotFound, "%.200q is not %s for this server.", name, state).Then("See what is: toolwicket connector show NAME")
		}
		left = slices.Delete(left, i, i+1)
	}
	return left, nil
}
