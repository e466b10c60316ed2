package paste_test

import (
	"slices"
	"testing"

	"github.com/toolwicket/toolwicket/internal/core/paste"
)

func TestClientFiles(t *testing.T) {
	tests := []struct {
		name, goos, home, cwd string
		env                   map[string]string
		want                  []paste.ClientFile // Among others.
	}{
		{"Linux", "linux", "/home/ana", "/src/", nil, []paste.ClientFile{
			{Client: "Claude Code", Path: "/home/ana/.claude.json"},
			{Client: "Claude Code", Path: "/src/.mcp.json"},
			{Client: "Cursor", Path: "/home/ana/.cursor/mcp.json"},
			{Client: "VS Code", Path: "/home/ana/.config/Code/User/mcp.json"},
			{Client: "Codex", Path: "/home/ana/.codex/config.toml"},
		}},
		{"moved folders", "linux", "/home/ana", "/src", map[string]string{"XDG_CONFIG_HOME": "/x", "CODEX_HOME": "/y", "CLAUDE_CONFIG_DIR": "/z"}, []paste.ClientFile{
			{Client: "Claude Desktop", Path: "/x/Claude/claude_desktop_config.json"},
			{Client: "Codex", Path: "/y/config.toml"},
			{Client: "Claude Code", Path: "/z/.claude.json"},
		}},
		{"macOS, working at home", "darwin", "/Users/ana", "/Users/ana", nil, []paste.ClientFile{
			{Client: "Claude Desktop", Path: "/Users/ana/Library/Application Support/Claude/claude_desktop_config.json"},
			{Client: "Cursor", Path: "/Users/ana/.cursor/mcp.json"},
		}},
		{"Windows", "windows", `C:\Users\ana`, `D:\`, map[string]string{"APPDATA": `R:\Roaming`}, []paste.ClientFile{
			{Client: "Claude Desktop", Path: `C:\Users\ana\AppData\Local\Packages\Claude_pzs8sxrjxfjjc\LocalCache\Roaming\Claude\claude_desktop_config.json`},
			{Client: "VS Code", Path: `R:\Roaming\Code\User\settings.json`},
			{Client: "VS Code", Path: `D:\.vscode\mcp.json`},
		}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			got := paste.ClientFiles(tt.goos, tt.home, tt.cwd, func(name string) string { return tt.env[name] })
			for _, file := range tt.want {
				if i := slices.Index(got, file); i < 0 || slices.Contains(got[i+1:], file) {
					t.Errorf("want %v once in %v", file, got)
				}
			}
		})
	}
}

func TestClientFilesWithoutFolders(t *testing.T) {
	if got := paste.ClientFiles("linux", "", "", func(string) string { return "" }); len(got) > 0 {
		t.Errorf("got %v, want none", got)
	}
}
