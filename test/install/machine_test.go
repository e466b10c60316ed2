//go:build linux && install

package install_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/testenv"
)

// machineShelf is where testdata/boot puts the shelf.
const machineShelf = "/srv/shelf"

var inMachine = shelf == machineShelf

// onThrowawayMachine runs the calling test again, on a copy of this system that
// systemd has booted without any of its services. It calls test only there.
func onThrowawayMachine(t *testing.T, test func()) {
	t.Helper()
	if inMachine {
		t.Cleanup(func() {
			if t.Failed() {
				t.Log(sh(t, "journalctl --no-pager -n 60"))
			}
		})
		test()
		return
	}
	if os.Geteuid() != 0 {
		testenv.Missing(t, "root", "run it with sudo")
	}
	testenv.Program(t, "systemd-nspawn")
	testenv.Program(t, "nsenter")
	testenv.Program(t, "unshare")
	_, _ = archive(t), probe(t)
	self, err := os.Executable()
	testenv.Check(t, err)
	sh(t, `cp "$1" "$2/test"`, self, shelf)

	boot := exec.Command("unshare", "--mount", "testdata/boot", t.TempDir(), shelf)
	machine := testenv.Start(t, boot)
	t.Cleanup(func() {
		machine.Signal(os.Interrupt) // It shuts down, and takes its control groups along.
		machine.Wait()
	})
	machine.Await(`Reached target .*Basic System`)
	pid := strconv.Itoa(boot.Process.Pid)
	children, err := os.ReadFile(filepath.Join("/proc", pid, "task", pid, "children"))
	testenv.Check(t, err)

	again := exec.Command("nsenter", "--all", "--target", strings.TrimSpace(string(children)), machineShelf+"/test", "-test.v", "-test.run=^"+t.Name()+"$")
	again.Env = []string{"PATH=/usr/sbin:/sbin:" + systemPath, shelfVariable + "=" + machineShelf, "TOOLWICKET_TEST_ALL=1"}
	said := output(t, again)
	testenv.Contains(t, said, "--- PASS: "+t.Name())
	t.Log("There:\n" + said)
}
