// Driver is Toolwicket as a client of the official conformance suite. It starts
// a whole node, and then plays its admin, their browser and an agent.
//
// It takes the server's address, and prints how the scenario ended: "ok", or
// the code of Toolwicket's failure.
package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"os"
	"slices"
	"strings"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/face/cli"
	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/node"
	"github.com/toolwicket/toolwicket/internal/state/datadir"
	"github.com/toolwicket/toolwicket/internal/work/connector"
)

const (
	// metadataURL is the client ID that the suite expects.
	metadataURL = "https://conformance-test.local/client-metadata.json"
	// maxSignIns is the admin's patience. Toolwicket never starts a sign-in by itself.
	maxSignIns = 3
	// callbackRefused stands for the code of a failure that only a browser is shown.
	callbackRefused fault.Code = "callback_refused"
)

// listOnly is the scenario that serves no calls.
const listOnly = "json-schema-ref-no-deref"

// asking are the scenarios that get an agent who can answer questions. Such an agent's
// first call waits for the session's stream, and sse-retry takes any later GET for the resumption.
var asking = []string{"elicitation-sep1034-client-defaults", "sep-2322-client-request-state", "sse-retry"}

// A scenario is what the suite tells its client.
type scenario struct {
	Name         string `json:"name"`
	ClientID     string `json:"client_id"`
	ClientSecret string `json:"client_secret"`
	Calls        []call `json:"toolCalls"`
}

type call struct {
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
}

func main() {
	if err := run(context.Background(), os.Args[len(os.Args)-1]); err != nil {
		fmt.Println(fault.From(err).Code)
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println("ok")
}

func run(ctx context.Context, address string) (err error) {
	d := &driver{scenario: scenario{Name: os.Getenv("MCP_CONFORMANCE_SCENARIO")}}
	if err := json.Unmarshal([]byte(cmp.Or(os.Getenv("MCP_CONFORMANCE_CONTEXT"), "{}")), &d.scenario); err != nil {
		return err
	}
	if d.dir, err = os.MkdirTemp("", "toolwicket"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(d.dir)) }()
	n, err := node.Start(ctx, node.Config{Dir: datadir.Dir(d.dir), Listen: "127.0.0.1:0", ClientMetadataURL: metadataURL, Log: slog.Default()})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, n.Close(ctx)) }()
	if err := cmp.Or(d.addAgent(ctx, n.LocalURL), d.addConnector(ctx, address)); err != nil {
		return err
	}
	err = d.useTools(ctx)
	for range maxSignIns {
		if !fault.Is(err, fault.NeedsSignIn) && !fault.Is(err, callbackRefused) {
			break
		}
		if err = d.signIn(ctx); err == nil {
			err = d.useTools(ctx)
		}
	}
	return err
}

type driver struct {
	scenario

	dir   string
	agent *mcptest.Client
}

// command runs the command line, and decodes its answer into v, if that is given.
// Standard input holds the client's secret.
func (d *driver) command(ctx context.Context, v any, args ...string) error {
	var out bytes.Buffer
	if cli.New(strings.NewReader(d.ClientSecret), &out, os.Stderr).Run(ctx, append(args, "--data", d.dir, "--json")) != 0 {
		failure := new(fault.Failure)
		return cmp.Or(json.Unmarshal(out.Bytes(), failure), error(failure))
	}
	if v == nil {
		return nil
	}
	return json.Unmarshal(out.Bytes(), v)
}

func (d *driver) addAgent(ctx context.Context, gateway string) error {
	var added struct{ Token string }
	if err := d.command(ctx, &added, "agent", "add", "agent", "--allow", "*", "--approve", "*"); err != nil {
		return err
	}
	d.agent = &mcptest.Client{URL: gateway + "/mcp", Token: added.Token, Revision: mcptest.Legacy}
	r, err := d.agent.Try(ctx, d.agent.Message("initialize", `{"protocolVersion":"`+mcptest.Legacy+`","capabilities":{},"clientInfo":{"name":"driver","version":"1"}}`))
	if err == nil {
		d.agent.Session = r.Header.Get("Mcp-Session-Id")
	}
	return err
}

func (d *driver) addConnector(ctx context.Context, address string) error {
	if err := d.command(ctx, nil, "host", "allow", "localhost"); err != nil {
		return err
	}
	args := []string{"connector", "add", address, "--name", "suite", "--keep-names", "--yes"}
	if d.ClientSecret != "" {
		args = append(args, "--client-id", d.ClientID, "--client-secret-file", "-")
	}
	if strings.HasPrefix(d.Name, "auth/client-credentials") {
		args = append(args, "--client-credentials")
	}
	return d.command(ctx, nil, args...)
}

// signIn follows the link to the authorization server and back, and accepts the tools.
func (d *driver) signIn(ctx context.Context) error {
	var link connector.SignInLink
	if err := d.command(ctx, &link, "connector", "signin", "suite"); err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, link.URL, nil)
	if err != nil {
		return err
	}
	jar, _ := cookiejar.New(nil) // It fails on no options.
	resp, err := (&http.Client{Jar: jar}).Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		page, _ := io.ReadAll(resp.Body)
		return fault.New(callbackRefused, "The sign-in ended in %s: %s", resp.Status, page)
	}
	return d.command(ctx, nil, "connector", "accept", "suite", "--yes")
}

// useTools has the agent make the scenario's calls.
func (d *driver) useTools(ctx context.Context) error {
	var c connector.Detail
	if err := d.command(ctx, &c, "connector", "show", "suite"); err != nil {
		return err
	}
	if c.Status == connector.WaitsForSignIn {
		return fault.New(fault.NeedsSignIn, "The connector waits for a sign-in.")
	}
	calls, err := d.plan(ctx)
	if err != nil {
		return err
	}
	if slices.Contains(asking, d.Name) {
		return d.callAndAnswer(ctx, calls)
	}
	for _, call := range calls {
		r, err := d.agent.Try(ctx, d.agent.CallMessage(call.Name, string(call.Arguments)))
		switch {
		case err != nil:
			return err
		case r.Code() != "":
			return fault.New(fault.Code(r.Code()), "%s", r.Text())
		case r.Error.Code != 0:
			return fmt.Errorf("calling %s: %s", call.Name, r.Body)
		}
	}
	return nil
}

// plan returns the calls that the scenario expects, from the tools that the agent is given.
func (d *driver) plan(ctx context.Context) (calls []call, err error) {
	if d.Calls != nil || d.Name == listOnly {
		return d.Calls, nil
	}
	list, err := d.agent.Try(ctx, d.agent.Message("tools/list", "{}"))
	if err != nil {
		return nil, err
	}
	for _, raw := range list.Result.Tools {
		var tool struct {
			Name        string
			InputSchema json.RawMessage
		}
		if err := json.Unmarshal(raw, &tool); err != nil {
			return nil, err
		}
		switch {
		case tool.Name == "json_schema_2020_12_tool":
			return []call{{"json_schema_echo", fmt.Appendf(nil, `{"schema":%s}`, tool.InputSchema)}}, nil
		case !strings.HasPrefix(tool.Name, "toolwicket_"):
			calls = append(calls, call{tool.Name, []byte(`{"a":2,"b":3}`)}) // What add_numbers takes; the rest take anything.
		}
	}
	return calls, nil
}
