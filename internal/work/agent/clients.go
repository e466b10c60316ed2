package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/state/change"
)

// A Client is a program that agents run in.
type Client struct {
	Name, Title string
	// Where says what to do with the config.
	Where string
	// format takes the key, the address and the token.
	format string
}

func jsonConfig(root, entry string) string {
	return "{\n  \"" + root + "\": {\n    %[1]q: {\n      " + entry + ",\n      \"headers\": { \"Authorization\": \"Bearer %[3]s\" }\n    }\n  }\n}"
}

// Clients lists those that a config can be made for.
var Clients = []Client{
	{"claude-code", "Claude Code", "Run this command.", `claude mcp add --transport http %[1]s '%[2]s' --header 'Authorization: Bearer %[3]s'`},
	{"claude-desktop", "Claude Desktop", "Add this to claude_desktop_config.json, with the whole path of toolwicket if it is not found.",
		"{\n  \"mcpServers\": {\n    %[1]q: {\n      \"command\": \"toolwicket\",\n      \"args\": [\"stdio\", %[2]q],\n" +
			"      \"env\": { \"TOOLWICKET_AGENT_TOKEN\": %[3]q }\n    }\n  }\n}"},
	{"cursor", "Cursor", "Add this to ~/.cursor/mcp.json.", jsonConfig("mcpServers", `"url": %[2]q`)},
	{"vscode", "VS Code", `Add this to the mcp.json that "MCP: Open User Configuration" opens.`, jsonConfig("servers", "\"type\": \"http\",\n      \"url\": %[2]q")},
	{"codex", "Codex", "Add this to ~/.codex/config.toml.", "[mcp_servers.%[1]s]\nurl = %[2]q\nhttp_headers = { Authorization = \"Bearer %[3]s\" }"},
	{"gemini", "Gemini CLI", "Add this to ~/.gemini/settings.json.", jsonConfig("mcpServers", `"httpUrl": %[2]q`)},
	{"windsurf", "Windsurf", "Add this to ~/.codeium/windsurf/mcp_config.json.", jsonConfig("mcpServers", `"serverUrl": %[2]q`)},
	{"json", "Another client", "Add this to your client's MCP servers.", jsonConfig("mcpServers", "\"type\": \"http\",\n      \"url\": %[2]q")},
}

// ClientNames returns the names of [Clients].
func ClientNames() []string {
	names := make([]string, len(Clients))
	for i, c := range Clients {
		names[i] = c.Name
	}
	return names
}

// A ConfigRequest asks for a client's config, with a token of its own.
type ConfigRequest struct {
	Client string `json:"client" doc:"claude-code, claude-desktop, cursor, vscode, codex, gemini, windsurf or json."`
	NewToken
}

// A Config connects one client.
type Config struct {
	Client string `json:"client"`
	Key    string `json:"key" doc:"The client's name for Toolwicket, short enough for the longest tool name to fit."`
	Where  string `json:"where"`
	Config string `json:"config"`
	Minted
}

// Config makes a token for a client, and returns what to paste into it.
func (s *Service) Config(ctx context.Context, scope change.Scope, name string, r ConfigRequest) (*Config, error) {
	caller, err := s.read(scope, name)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(Clients, func(c Client) bool { return c.Name == strings.ToLower(r.Client) })
	if i < 0 {
		return nil, fault.New(fault.Invalid, "Toolwicket has no config for a client named %.40q.", r.Client).Then("Choose one of: %s.", strings.Join(ClientNames(), ", "))
	}
	client := Clients[i]
	r.Label = cmp.Or(r.Label, client.Name)
	minted, err := s.Mint(ctx, scope, name, r.NewToken)
	if err != nil {
		return nil, err
	}
	// Tools that are added later may have names as long as the setting allows.
	key := serverKey(max(s.Dispatcher.View(caller).LongestName, caller.Workspace.Settings.MaxName))
	return &Config{client.Name, key, client.Where, fmt.Sprintf(client.format, key, minted.URL, minted.Token), *minted}, nil
}

// serverKey picks the longest key that leaves room for a tool's name. Models
// take 64 characters, of which clients spend some on mcp__KEY__; Cursor wants
// key and name to stay below 60, which that implies.
func serverKey(longestName int) string {
	for _, key := range []string{"toolwicket", "wicket", "tw"} {
		if len("mcp__"+key+"__")+longestName <= 64 {
			return key
		}
	}
	return "t"
}
