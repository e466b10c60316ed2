package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/toolwicket/toolwicket/internal/core/fault"
)

const firstSteps = `To look around, run: toolwicket serve --demo

To connect a server, run toolwicket serve, and in another terminal:
  toolwicket agent add claude
  toolwicket connector add URL --agent claude
  toolwicket agent config claude --client claude-code`

// sections order the first page of help. A command that is in none comes last.
var sections = []struct {
	title    string
	commands []string
}{
	{"Servers and agents:", []string{"connector", "tool", "agent", "call", "stdio"}},
	{"Oversight:", []string{"approval", "audit", "followup", "notice"}},
	{"People and access:", []string{"login", "logout", "whoami", "join", "member", "person", "token", "grant", "sso", "workspace", "service-token", "return"}},
	{"Running it:", []string{"serve", "service", "setting", "host", "key", "export", "apply", "backup", "restore", "doctor"}},
}

// arrangeHelp must follow the adding of commands.
func (a *App) arrangeHelp() {
	a.root.Long = a.root.Short + ".\n\n" + firstSteps
	for _, section := range sections {
		a.root.AddGroup(&cobra.Group{ID: section.title, Title: section.title})
		for _, cmd := range a.root.Commands() {
			if slices.Contains(section.commands, cmd.Name()) {
				cmd.GroupID = section.title
			}
		}
	}
}

func misuse(cmd *cobra.Command, format string, args ...any) error {
	f := fault.New(fault.Invalid, format, args...)
	f.Message = strings.ToUpper(f.Message[:1]) + f.Message[1:]
	return f.Then("See: %s --help", cmd.CommandPath())
}

func noSuchCommand(cmd *cobra.Command, typed string) error {
	similar := cmd.SuggestionsFor(typed)
	if begun := slices.DeleteFunc(slices.Clone(similar), func(name string) bool { return !strings.HasPrefix(name, typed) }); len(begun) > 0 {
		similar = begun
	}
	return misuse(cmd, "There is no such command.%s", didYouMean(similar))
}

func badFlag(cmd *cobra.Command, err error) error {
	var similar []string
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && len(unknown.GetSpecifiedName()) > 2 {
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if typed := unknown.GetSpecifiedName(); strings.HasPrefix(f.Name, typed) || strings.HasPrefix(typed, f.Name) {
				similar = append(similar, "--"+f.Name)
			}
		})
	}
	return misuse(cmd, "%s.%s", err, didYouMean(similar))
}

// wrongCount never repeats the arguments, of which one may be a secret.
func wrongCount(cmd *cobra.Command, tooMany bool) error {
	if tooMany && strings.HasSuffix(cmd.Use, " SOURCE") {
		return misuse(cmd, "SOURCE is one argument, so put a command in quotes, as in: %s 'npx -y PACKAGE'", cmd.CommandPath())
	}
	return misuse(cmd, "Usage: %s", cmd.UseLine())
}

// didYouMean offers the shortest few, which are the nearest to what was typed.
func didYouMean(names []string) string {
	if len(names) == 0 {
		return ""
	}
	slices.SortStableFunc(names, func(a, b string) int { return len(a) - len(b) })
	return " Did you mean " + strings.Join(names[:min(len(names), 3)], " or ") + "?"
}
