package cli

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/secret"
	"github.com/toolwicket/toolwicket/internal/face/stdio"
	"github.com/toolwicket/toolwicket/internal/outbound/upstream"
)

func (a *App) stdioCommand() *cobra.Command {
	var tokenFile string
	cmd := a.Command("stdio [URL]", "Serve an agent's tools on standard input and output, for a client that can only start a command", 0, 1,
		func(ctx context.Context, args []string) (err error) {
			token := strings.TrimSpace(os.Getenv("TOOLWICKET_AGENT_TOKEN"))
			if tokenFile != "" && tokenFile != "-" {
				if token, err = a.readSecret("The token file", tokenFile); err != nil {
					return err
				}
			}
			if token == "" {
				return fault.New(fault.Unauthenticated, "The bridge needs an agent's token.").Then("Set TOOLWICKET_AGENT_TOKEN, or give --token-file FILE.")
			}
			u, err := upstream.ParseAddress(cmp.Or(arg(args, 0), os.Getenv("TOOLWICKET_URL"), "http://127.0.0.1:7878"))
			if err != nil {
				return err
			}
			return stdio.Serve(ctx, upstream.Origin(u)+"/mcp", secret.New(token), a.stdin, a.stdout)
		})
	cmd.Flags().StringVar(&tokenFile, "token-file", "", "a `file` that holds the agent's token (or TOOLWICKET_AGENT_TOKEN)")
	return cmd
}
