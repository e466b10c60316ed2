package approvals

import (
	"sync/atomic"
	"testing"

	"github.com/toolwicket/toolwicket/internal/node/nodetest"
	"github.com/toolwicket/toolwicket/internal/state/datadir"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

// A process is a node that runs as the built program, so that it can be killed.
type process struct {
	nodetest.Operator

	env     []string
	running *testenv.Process
	url     atomic.Pointer[string] // nil while it is down
}

func startProcess(t *testing.T, env []string) *process {
	p := &process{Operator: nodetest.Operator{T: t, Dir: datadir.Dir(t.TempDir())}, env: env}
	p.start()
	return p
}

func (p *process) start() {
	cmd := testenv.Toolwicket(p.T, "serve", "--data", string(p.Dir), "--listen", "127.0.0.1:0")
	cmd.Env = append(cmd.Env, p.env...)
	p.running = testenv.Start(p.T, cmd)
	p.url.Store(new(p.running.Await(`(http://127\.0\.0\.1:\d+)\D`) + "/mcp"))
}

func (p *process) kill() {
	p.url.Store(nil)
	p.running.Kill()
}
