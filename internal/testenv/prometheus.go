package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Prometheus starts one on loopback with a configuration, and returns its URL.
func Prometheus(t testing.TB, config string) string {
	t.Helper()
	program, err := exec.LookPath("prometheus")
	if err != nil {
		Missing(t, "Prometheus", "install Debian's package prometheus")
	}
	dir := t.TempDir()
	file := filepath.Join(dir, "prometheus.yml")
	if err := os.WriteFile(file, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	p := Start(t, exec.Command(program, "--config.file", file, "--storage.tsdb.path", dir, "--web.listen-address", "127.0.0.1:0")) //nolint:gosec // Made above.
	p.Await("Server is ready")
	return "http://" + p.Await(`"Listening on" address=(\S+)\n`)
}
