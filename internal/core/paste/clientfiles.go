package paste

import (
	"cmp"
	"slices"
	"strings"
)

// A ClientFile is a place where a client may list its servers.
type ClientFile struct {
	Client string `json:"client"`
	Path   string `json:"path"`
}

// ClientFiles returns the usual config files of Claude Code, Claude Desktop,
// Cursor, VS Code and Codex, each path once, for a person who works in cwd on
// the system that goos names. It does not look whether they exist. An empty
// home or cwd leaves out the files under it.
func ClientFiles(goos, home, cwd string, getenv func(string) string) []ClientFile {
	separator := "/"
	if goos == "windows" {
		separator = `\`
	}
	under := func(dir, path string) string {
		if dir == "" {
			return ""
		}
		return strings.TrimRight(dir, "/"+separator) + separator + strings.ReplaceAll(path, "/", separator)
	}

	var appData, packagedClaude string
	switch goos {
	case "windows":
		appData = cmp.Or(getenv("APPDATA"), under(home, "AppData/Roaming"))
		// Windows gives the packaged (MSIX) app a private copy of that folder.
		packagedClaude = under(cmp.Or(getenv("LOCALAPPDATA"), under(home, "AppData/Local")),
			"Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming")
	case "darwin":
		appData = under(home, "Library/Application Support")
	default:
		appData = cmp.Or(getenv("XDG_CONFIG_HOME"), under(home, ".config"))
	}

	var files []ClientFile
	add := func(client string, paths ...string) {
		for _, path := range paths {
			if path != "" && !slices.ContainsFunc(files, func(f ClientFile) bool { return f.Path == path }) {
				files = append(files, ClientFile{Client: client, Path: path})
			}
		}
	}
	add("Claude Code",
		under(cmp.Or(getenv("CLAUDE_CONFIG_DIR"), home), ".claude.json"),
		under(cwd, ".mcp.json"))
	add("Claude Desktop",
		under(packagedClaude, "Claude/claude_desktop_config.json"),
		under(appData, "Claude/claude_desktop_config.json"))
	add("Cursor",
		under(home, ".cursor/mcp.json"),
		under(cwd, ".cursor/mcp.json"))
	add("VS Code",
		under(cmp.Or(getenv("COPILOT_HOME"), under(home, ".copilot")), "mcp-config.json"),
		under(appData, "Code/User/mcp.json"),
		under(appData, "Code/User/settings.json"),
		under(appData, "Code - Insiders/User/mcp.json"),
		under(appData, "Code - Insiders/User/settings.json"),
		under(cwd, ".vscode/mcp.json"),
		under(cwd, ".vscode/settings.json"))
	add("Codex",
		under(cmp.Or(getenv("CODEX_HOME"), under(home, ".codex")), "config.toml"),
		under(cwd, ".codex/config.toml"))
	return files
}
