package cli

import (
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// WithEnvironment lets each of a command's own flags be given as a variable:
// --public-url as TOOLWICKET_PUBLIC_URL. The flag wins, and an empty variable is as none.
func WithEnvironment(cmd *cobra.Command) *cobra.Command {
	cmd.Long = cmd.Short + ".\n\nEach of its flags can be a variable instead: --some-flag is " + variableOf("some-flag") + "."
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) (err error) {
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			name := variableOf(f.Name)
			value := strings.TrimSpace(os.Getenv(name))
			// The value stays out of the error, since a variable may hold a secret.
			if err == nil && !f.Changed && value != "" && f.Value.Set(value) != nil {
				err = misuse(cmd, "%s does not hold a value for --%s, such as %s.", name, f.Name, f.DefValue)
			}
		})
		return err
	}
	return cmd
}

func variableOf(flag string) string {
	return "TOOLWICKET_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}
