package cli

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/toolwicket/toolwicket/internal/work/agent"
	"github.com/toolwicket/toolwicket/internal/work/connector"
	"github.com/toolwicket/toolwicket/internal/work/identity"
	"github.com/toolwicket/toolwicket/internal/work/workspace"
)

// addCompletions has the shell offer what each command's usage asks for.
func (a *App) addCompletions() {
	connectors := namesAt(a, get("connectors"), func(c connector.Summary) string { return c.ID })
	agents := namesAt(a, get("agents"), func(s agent.Summary) string { return s.Name })
	workspaces := namesAt(a, get("workspaces").outside(), func(m identity.Membership) string { return m.ID })
	// The keys are flags, and the commands whose NAME means one.
	names := map[string]cobra.CompletionFunc{
		"connector": connectors, "account": connectors, "resources": connectors, "prompts": connectors,
		"agent": agents, "approve-for": agents, "workspace": workspaces,
		"setting": namesAt(a, get("settings"), func(s workspace.Setting) string { return s.Name }),
	}
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			complete := names[f.Name]
			switch takes, _ := pflag.UnquoteUsage(f); {
			case strings.Contains(takes, "="):
				return
			case strings.Contains(takes, "|"):
				complete = cobra.FixedCompletions(strings.Split(takes, "|"), cobra.ShellCompDirectiveNoFileComp)
			}
			if complete != nil {
				_ = cmd.RegisterFlagCompletionFunc(f.Name, complete) // A flag that commands share has one already.
			}
		})
		var first cobra.CompletionFunc
		switch words := strings.Fields(cmd.Use); {
		case len(words) < 2:
		case strings.Trim(words[1], "[]") == "CONNECTOR":
			first = connectors
		case words[1] == "NAME" && words[0] != "add":
			first = names[cmd.Parent().Name()]
		}
		if first != nil {
			cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
				if len(args) > 0 {
					return nil, cobra.ShellCompDirectiveNoFileComp
				}
				return first(cmd, args, typed)
			}
		}
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	visit(a.root)
}

// namesAt completes with the names in a list. Without a server it offers none, and says nothing.
func namesAt[T any](a *App, r route, nameOf func(T) string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), 5*time.Second)
		defer cancel()
		got, _ := fetch[[]T](ctx, a, r)
		for _, item := range got.value {
			names = append(names, nameOf(item))
		}
		// A shell's script may expand what it is offered.
		return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, typed) || !plainWord.MatchString(name) }), cobra.ShellCompDirectiveNoFileComp
	}
}

var plainWord = regexp.MustCompile(`^[\w.-]+$`)
