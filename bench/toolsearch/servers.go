package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolwicket/toolwicket/internal/core/tooldef"
)

type server struct {
	provider, pkg, program string
	args                   []string
}

var servers = []server{
	{"filesystem", "@modelcontextprotocol/server-filesystem@2026.8.31", "mcp-server-filesystem", []string{"."}},
	{"memory", "@modelcontextprotocol/server-memory@2026.8.31", "mcp-server-memory", nil},
	{"everything", "@modelcontextprotocol/server-everything@2026.8.31", "mcp-server-everything", nil},
	{"github", "@modelcontextprotocol/server-github@2025.4.8", "mcp-server-github", nil},
	{"playwright", "@playwright/mcp@0.0.88", "playwright-mcp", nil},
	{"notion", "@notionhq/notion-mcp-server@2.5.2", "notion-mcp-server", nil},
	{"chrome", "chrome-devtools-mcp@1.17.0", "chrome-devtools-mcp", []string{"--no-usage-statistics"}},
	{"kubernetes", "mcp-server-kubernetes@4.1.7", "mcp-server-kubernetes", nil},
}

func install(ctx context.Context, dir string) error {
	if err := os.MkdirAll(filepath.Join(dir, "home"), 0o700); err != nil {
		return err
	}
	args := []string{"install", "--prefix", dir, "--ignore-scripts", "--save-exact", "--prefer-offline", "--no-audit", "--no-fund"}
	for _, s := range servers {
		args = append(args, s.pkg)
	}
	if output, err := exec.CommandContext(ctx, "npm", args...).CombinedOutput(); err != nil { //nolint:gosec // The pinned packages.
		return fmt.Errorf("npm install: %w\n%s", err, output)
	}
	return nil
}

// listTools runs the server with no network and none of our environment. Its
// own process namespace ensures that no descendant outlives it.
func (s server) listTools(ctx context.Context, dir string) ([]*tooldef.Definition, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()

	args := []string{"--map-root-user", "--net", "--pid", "--kill-child", filepath.Join(dir, "node_modules", ".bin", s.program)}
	cmd := exec.CommandContext(ctx, "unshare", append(args, s.args...)...) //nolint:gosec // The pinned programs.
	cmd.Dir = filepath.Join(dir, "home")
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + cmd.Dir}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	var stderr strings.Builder
	cmd.Stderr = &stderr
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	tools, err := askForTools(stdin, jsontext.NewDecoder(stdout))
	cancel()
	_ = cmd.Wait() // It reports the kill that we just asked for.
	if err != nil {
		return nil, fmt.Errorf("%w\n%s", err, &stderr)
	}
	return tools, nil
}

const (
	initialize = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18",` +
		`"capabilities":{},"clientInfo":{"name":"toolsearch","version":"1"}}}` + "\n"
	list = `{"jsonrpc":"2.0","method":"notifications/initialized"}` + "\n" +
		`{"jsonrpc":"2.0","id":2,"method":"tools/list"}` + "\n"
)

// askForTools reads one page, which is all that the pinned servers have.
func askForTools(stdin io.Writer, stdout *jsontext.Decoder) ([]*tooldef.Definition, error) {
	if _, err := exchange(stdin, stdout, initialize); err != nil {
		return nil, err
	}
	raws, err := exchange(stdin, stdout, list)
	if err != nil {
		return nil, err
	}
	tools := make([]*tooldef.Definition, len(raws))
	for i, raw := range raws {
		if tools[i], err = tooldef.Parse(raw); err != nil {
			return nil, err
		}
	}
	return tools, nil
}

// exchange sends a request and returns the tools, if any, in the next response.
func exchange(stdin io.Writer, stdout *jsontext.Decoder, request string) ([]jsontext.Value, error) {
	if _, err := io.WriteString(stdin, request); err != nil {
		return nil, err
	}
	for {
		var message struct {
			Method string         `json:"method"`
			Error  jsontext.Value `json:"error"`
			Result struct {
				Tools []jsontext.Value `json:"tools"`
			} `json:"result"`
		}
		switch err := json.UnmarshalDecode(stdout, &message); {
		case err != nil:
			return nil, err
		case message.Error != nil:
			return nil, errors.New(message.Error.String())
		case message.Method == "":
			return message.Result.Tools, nil
		}
	}
}
