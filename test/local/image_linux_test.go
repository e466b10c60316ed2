package local

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/testenv"
)

const testImage = "localhost/toolwicket-test:1"

func storage() string { return "CONTAINERS_STORAGE_CONF=" + filepath.Join(shelf, "storage.conf") }

func podmanCommand(args ...string) *exec.Cmd {
	cmd := exec.Command("podman", args...)
	cmd.Env = append(os.Environ(), storage())
	return cmd
}

// withImage returns the variable that gives Podman a storage of the tests' own.
// Its one image is made of this machine's programs, so nothing is pulled.
func withImage(t *testing.T) string {
	t.Helper()
	testenv.Program(t, "podman")
	programs := map[string]string{"inmate": inmate(t)}
	for _, name := range []string{"node", "npx", "curl", "sh", "env"} {
		programs[name], _ = filepath.EvalSymlinks(testenv.Program(t, name))
	}
	onShelf(t, "image", func(root string) error {
		conf := fmt.Sprintf("[storage]\ndriver = \"overlay\"\nrunroot = %q\ngraphroot = %q\n", shelf+"/run", shelf+"/graph")
		if err := os.WriteFile(filepath.Join(shelf, "storage.conf"), []byte(conf), 0o600); err != nil {
			return err
		}
		if err := fillImage(root, programs); err != nil {
			return err
		}
		if err := run(exec.Command("tar", "-C", root, "-cf", root+".tar", ".")); err != nil {
			return err
		}
		return run(podmanCommand("import", "--change", `ENTRYPOINT ["/bin/inmate"]`, "--change", "ENV PATH=/bin", "--change", "ENV FROM_IMAGE=yes", root+".tar", testImage))
	})
	return storage()
}

func fillImage(root string, programs map[string]string) error {
	if err := os.MkdirAll(root+"/bin", 0o755); err != nil {
		return err
	}
	files := []string{filepath.Dir(filepath.Dir(programs["npx"]))} // npm's package
	self, _ := os.Executable()                                     // With the race detector, a warden needs libraries too.
	for _, program := range []string{self, programs["node"], programs["curl"], programs["sh"], programs["env"]} {
		needed, _ := exec.Command("ldd", program).Output() // It fails for a static program.
		files = append(files, regexp.MustCompile(`(?m)/\S+`).FindAllString(string(needed), -1)...)
	}
	files = append(files, programs["node"], programs["npx"], programs["curl"], programs["sh"], programs["env"])
	if err := run(exec.Command("cp", append([]string{"-RLn", "--parents", "-t", root}, files...)...)); err != nil {
		return err
	}
	// The sandbox covers /tmp, where a checkout and its Node.js may lie.
	if err := os.Rename(root+"/tmp", root+"/moved"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for name, file := range programs {
		if rest, covered := strings.CutPrefix(file, "/tmp/"); covered {
			file = "/moved/" + rest
		}
		if name != "inmate" {
			_ = os.Symlink(file, root+"/bin/"+name) // The program itself may be there.
		}
	}
	return run(exec.Command("cp", programs["inmate"], root+"/bin"))
}

func removeImage() {
	if _, made := built.Load("image"); made {
		_ = podmanCommand("rmi", "--force", testImage).Run()
		_ = exec.Command("umount", filepath.Join(shelf, "graph", "overlay")).Run() // Podman may have left it mounted.
	}
}
