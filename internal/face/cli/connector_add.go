package cli

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/toolwicket/toolwicket/internal/core/catalog"
	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/paste"
	"github.com/toolwicket/toolwicket/internal/face/api"
	"github.com/toolwicket/toolwicket/internal/work/agent"
	"github.com/toolwicket/toolwicket/internal/work/connector"
)

func (a *App) checkCommand() *cobra.Command {
	var flags draftFlags
	cmd := a.Command("check SOURCE", "Connect to a server and show its tools, saving nothing", 1, 1, func(ctx context.Context, args []string) error {
		servers, err := a.readServers(ctx, args[0])
		if err == nil {
			servers, err = flags.pick(ctx, a, servers)
		}
		if err != nil {
			return err
		}
		if len(servers) > 1 {
			return fault.New(fault.Invalid, "One server is checked at a time.").Then("Choose it with --server NAME.")
		}
		draft, err := flags.draft(ctx, a, servers[0])
		if err != nil {
			return err
		}
		return showStarting(ctx, a, post(draft, "connectors", "check"), renderReview)
	})
	flags.register(cmd.Flags())
	return cmd
}

// addFlags are the choices of a review, made beforehand.
type addFlags struct {
	draftFlags
	category string

	agents, modes []string
	version       string
}

func (f *addFlags) registerReview(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.agents, "agent", nil, "give the tools to the agent of this `name`")
	flags.BoolVarP(&f.yes, "yes", "y", false, "accept the tools and their proposed modes without a review")
}

func (a *App) addCommand() *cobra.Command {
	var flags addFlags
	cmd := a.Command("add SOURCE", "Add a server from its address or config (a URL, a file, or -)", 1, 1, func(ctx context.Context, args []string) error {
		servers, err := a.readServers(ctx, args[0])
		if err == nil {
			servers, err = flags.pick(ctx, a, servers)
		}
		if err != nil {
			return err
		}
		if len(servers) > 1 || flags.all {
			return a.addEach(ctx, &flags, servers)
		}
		added, err := a.add(ctx, &flags, servers[0])
		if err != nil {
			return err
		}
		if added.value.Status == connector.WaitsForSignIn && a.interactive() && !flags.yes {
			return a.signInNow(ctx, added.value.ID)
		}
		return added.print(a, renderAdded)
	})
	f := cmd.Flags()
	flags.register(f)
	categoryFlag(f, &flags.category)
	f.BoolVar(&flags.all, "all", false, "add every server in the source")
	flags.registerReview(f)
	f.StringArrayVar(&flags.modes, "mode", nil, "a mode in place of the proposed one, as `TOOL=run|ask|off`")
	f.StringVar(&flags.version, "version", "", "add nothing unless the tools are of this `version`, from connector check")
	return cmd
}

// addEach adds several servers. One that fails does not stop the others.
func (a *App) addEach(ctx context.Context, flags *addFlags, servers []paste.Server) (err error) {
	var results [][]byte
	for i, s := range servers {
		got, failure := a.add(ctx, flags, s)
		switch {
		case ctx.Err() != nil:
			return context.Canceled
		case failure != nil:
			err = errShown
			f := fault.From(failure)
			got.raw, _ = json.Marshal(struct { // Strings always can be.
				Name string `json:"name"`
				*fault.Failure
			}{serverName(s, i), f}, api.Verbatim)
			if !a.json {
				a.note("%s was not added (%s): %s", serverName(s, i), f.Code, f)
			}
		case !a.json:
			if err := got.render(a.stdout, renderAdded); err != nil {
				return err
			}
		}
		results = append(results, bytes.TrimSpace(got.raw))
	}
	if a.json {
		if err := a.printJSON(slices.Concat([]byte("["), bytes.Join(results, []byte(",")), []byte("]"))); err != nil {
			return err
		}
	}
	return err
}

func (a *App) add(ctx context.Context, flags *addFlags, s paste.Server) (added answer[connector.Added], err error) {
	n := connector.NewConnector{Category: flags.category, Version: flags.version, Agents: flags.agents}
	if n.Draft, err = flags.draft(ctx, a, s); err != nil {
		return added, err
	}
	if n.Modes, err = readModes(flags.modes); err != nil {
		return added, err
	}
	if !flags.yes {
		for _, name := range n.Agents { // A mistyped one must not cost the person their review.
			if _, err := fetch[agent.Detail](ctx, a, get("agents", name)); err != nil {
				return added, err
			}
		}
		if n.Local != nil && a.interactive() {
			if err := a.confirm(ctx, false, "Run it in a throwaway sandbox, to see its tools?"); err != nil {
				return added, err
			}
		}
		if err := a.review(ctx, &n); err != nil {
			return added, err
		}
	}
	return fetchStarting[connector.Added](ctx, a, post(n, "connectors"))
}

func readModes(given []string) (map[string]catalog.Mode, error) {
	texts, err := pairs("mode", given)
	modes := map[string]catalog.Mode{}
	for tool, mode := range texts {
		modes[tool] = catalog.Mode(mode)
	}
	return modes, err
}

// review walks a person through the check and the tools, and leaves their choices in n.
func (a *App) review(ctx context.Context, n *connector.NewConnector) error {
	got, err := a.checkAsking(ctx, &n.Draft)
	if fault.Is(err, fault.NeedsSignIn) || err == nil && n.SignIn != nil && !n.SignIn.Machine {
		return a.reviewUnseen(ctx, n)
	} else if err != nil {
		return err
	}
	if !a.json {
		if err := got.render(a.stderr, renderReview); err != nil {
			return err
		}
	}
	if n.Version == "" {
		n.Version = got.value.Version
	}
	if a.interactive() {
		if err := a.askModes(ctx, got.value.Tools, n.Modes); err != nil {
			return err
		}
		if err := a.askAgents(ctx, n); err != nil {
			return err
		}
	}
	return a.confirm(ctx, false, "Add "+got.value.Name+" with these tools?")
}

// reviewUnseen is review for a server whose tools show only after a sign-in.
func (a *App) reviewUnseen(ctx context.Context, n *connector.NewConnector) error {
	if a.interactive() {
		a.note("This server has you sign in. You review its tools after that.")
		if err := a.askFreeName(ctx, &n.Draft); err != nil {
			return err
		}
		if err := a.askAgents(ctx, n); err != nil {
			return err
		}
	}
	return a.confirm(ctx, false, "Add it, to wait for a sign-in?")
}

// askFreeName names a draft whose server has not said what it is called.
func (a *App) askFreeName(ctx context.Context, d *connector.Draft) error {
	existing, err := fetch[[]connector.Summary](ctx, a, get("connectors"))
	if err == nil && d.Name == "" {
		d.Name, err = a.ask(ctx, "Name", connector.HostName(d.URL))
	}
	for err == nil && slices.ContainsFunc(existing.value, func(c connector.Summary) bool { return c.ID == catalog.Slug(d.Name) }) {
		d.Name, err = a.ask(ctx, "There already is a connector named "+catalog.Slug(d.Name)+". Another name", "")
	}
	return err
}

// checkAsking checks a draft, asking for what the check finds missing.
func (a *App) checkAsking(ctx context.Context, d *connector.Draft) (got answer[connector.Review], err error) {
	pasted := d.Credential
	for named, joined := d.Name != "", false; ; {
		got, err = fetchStarting[connector.Review](ctx, a, post(d, "connectors", "check"))
		review, answer := got.value, ""
		switch {
		case !a.interactive():
			return got, err
		case fault.Is(err, fault.NeedsToken), fault.Is(err, fault.CredentialsRejected):
			a.note("%s", fault.From(err).Message)
			if given, askErr := a.askCredential(ctx, d, pasted); askErr != nil || !given {
				return got, cmp.Or(askErr, err)
			}
			continue
		case err != nil:
			return got, err
		case review.Taken:
			d.Name, err = a.ask(ctx, "There already is a connector named "+review.ID+". Another name", "")
			named = true
		case !named:
			d.Name, err = a.ask(ctx, "Name", review.Name)
			named = true
		case review.CouldJoin != "" && !joined:
			answer, err = a.ask(ctx, "The server calls itself "+review.CouldJoin+", a provider in use at another origin. Is it a further account of that? (y/n)", "n")
			if joined = true; strings.HasPrefix(strings.ToLower(answer), "y") {
				d.Provider = review.CouldJoin
			}
		default:
			return got, nil
		}
		if err != nil {
			return got, err
		}
	}
}

// askCredential adds a key to the pasted credential, in place of any earlier try.
// The key comes first, since people paste it at whatever is asked.
func (a *App) askCredential(ctx context.Context, d *connector.Draft, pasted connector.Credential) (given bool, err error) {
	key, err := a.askSecret(ctx, "Its token or API key")
	if key == "" || err != nil {
		return false, err
	}
	header, err := a.ask(ctx, "The header that carries it", "Authorization: Bearer")
	d.Bearer, d.Headers = pasted.Bearer, maps.Clone(pasted.Headers)
	name, scheme, _ := strings.Cut(header, ":")
	name, scheme = strings.TrimSpace(name), strings.TrimSpace(scheme)
	maps.DeleteFunc(d.Headers, func(other, _ string) bool { return strings.EqualFold(other, name) })
	if strings.EqualFold(name, "Authorization") {
		if d.Bearer = ""; strings.EqualFold(scheme, "Bearer") {
			d.Bearer = key
			return true, err
		}
	}
	d.Headers[name] = strings.TrimSpace(scheme + " " + key)
	return true, err
}

func (a *App) askModes(ctx context.Context, tools []connector.Tool, modes map[string]catalog.Mode) error {
	for len(tools) > 0 {
		answer, err := a.ask(ctx, "Change a mode with TOOL=run, TOOL=ask or TOOL=off, or press Enter", "")
		if answer == "" || err != nil {
			return err
		}
		name, word, _ := strings.Cut(answer, "=")
		name, mode := strings.TrimSpace(name), catalog.Mode(strings.ToLower(strings.TrimSpace(word)))
		i := slices.IndexFunc(tools, func(t connector.Tool) bool { return t.Name == name })
		if i < 0 {
			i = slices.IndexFunc(tools, func(t connector.Tool) bool { return t.AgentName == name })
		}
		if i < 0 || modeWords[mode] == "" {
			a.note("Give one tool from above and its mode, as in %s=off.", tools[0].Name)
			continue
		}
		modes[tools[i].Name] = mode
		a.note("%s: %s", tools[i].AgentName, modeWords[mode])
	}
	return nil
}

func (a *App) askAgents(ctx context.Context, n *connector.NewConnector) error {
	agents, err := fetch[[]agent.Summary](ctx, a, get("agents"))
	if err != nil || n.Agents != nil || len(agents.value) == 0 {
		return err
	}
	names := make([]string, len(agents.value))
	for i, agent := range agents.value {
		names[i] = agent.Name
	}
	n.Agents, err = a.askWhich(ctx, "Which agents get its tools", names)
	return err
}
