package binary_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"mvdan.cc/sh/v3/shell"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/testenv"
	"github.com/toolwicket/toolwicket/internal/work/agent"
)

// A configReader reads a config as one client does, and returns its address and Authorization header.
type configReader func(t *testing.T, config string) (url, authorization string)

func fromJSON(section, urlKey, wantType string) configReader {
	return func(t *testing.T, config string) (string, string) {
		t.Helper()
		var file map[string]map[string]map[string]any
		testenv.Check(t, json.Unmarshal([]byte(config), &file))
		entry := file[section]["toolwicket"]
		url, _ := entry[urlKey].(string)
		headers, _ := entry["headers"].(map[string]any)
		authorization, _ := headers["Authorization"].(string)
		if kind, _ := entry["type"].(string); kind != wantType {
			t.Errorf("its type is %q, want %q", kind, wantType)
		}
		return url, authorization
	}
}

func fromTOML(t *testing.T, config string) (string, string) {
	t.Helper()
	var file struct {
		Servers map[string]struct {
			URL     string            `toml:"url"`
			Headers map[string]string `toml:"http_headers"`
		} `toml:"mcp_servers"`
	}
	testenv.Check(t, toml.NewDecoder(strings.NewReader(config)).DisallowUnknownFields().Decode(&file))
	return file.Servers["toolwicket"].URL, file.Servers["toolwicket"].Headers["Authorization"]
}

func fromCommand(t *testing.T, config string) (string, string) {
	t.Helper()
	words, err := shell.Fields(config, nil)
	testenv.Check(t, err)
	if len(words) != 9 || !slices.Equal(words[:6], strings.Fields("claude mcp add --transport http toolwicket")) || words[7] != "--header" {
		t.Fatalf("its words are %q", words)
	}
	return words[6], strings.TrimPrefix(words[8], "Authorization: ")
}

func fromBridge(t *testing.T, config string) (string, string) {
	t.Helper()
	var file map[string]map[string]struct {
		Command string
		Args    []string
		Env     map[string]string
	}
	testenv.Check(t, json.Unmarshal([]byte(config), &file))
	entry := file["mcpServers"]["toolwicket"]
	if entry.Command != "toolwicket" || len(entry.Args) != 2 || entry.Args[0] != "stdio" {
		t.Fatalf("it starts %+v", entry)
	}
	return entry.Args[1], "Bearer " + entry.Env["TOOLWICKET_AGENT_TOKEN"]
}

func TestEachClientsConfigIsInItsFormatAndWorks(t *testing.T) {
	t.Parallel()
	readers := map[string]configReader{
		"claude-code":    fromCommand,
		"claude-desktop": fromBridge,
		"codex":          fromTOML,
		"cursor":         fromJSON("mcpServers", "url", ""),
		"vscode":         fromJSON("servers", "url", "http"),
		"gemini":         fromJSON("mcpServers", "httpUrl", ""),
		"windsurf":       fromJSON("mcpServers", "serverUrl", ""),
		"json":           fromJSON("mcpServers", "url", "http"),
	}
	g := serve(t)
	g.connect(mcptest.NewServer(t, mcptest.Options{}).URL)
	for _, name := range agent.ClientNames() {
		t.Run(name, func(t *testing.T) {
			if readers[name] == nil {
				t.Fatal("this test does not know the client's format")
			}
			// Standard output alone, as in: toolwicket agent config bot > mcp.json
			config, err := testenv.Toolwicket(t, "--data", g.Dir, "agent", "config", "bot", "--client", name).Output()
			testenv.Check(t, err)
			url, authorization := readers[name](t, string(config))
			token, isBearer := strings.CutPrefix(authorization, "Bearer ")
			if r := mcptest.NewClient(t, url, token, mcptest.Legacy).Call("fake_echo", "{}"); !isBearer || r.Text() != "{}" {
				t.Errorf("a call with this config gave %s:\n%s", r.Body, config)
			}
		})
	}
}
