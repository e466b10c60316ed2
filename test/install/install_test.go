//go:build linux && install

package install_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/testenv"
)

func TestTheArchive(t *testing.T) {
	u := newUser(t)
	folder := u.unpack()
	testenv.Contains(t, u.sh(`cd "$1" && cat LICENSE THIRD-PARTY-LICENSES docs/install.md completions/*`, folder),
		"Apache License", "==> Go <==", "==> modernc.org/sqlite: LICENSE <==", "complete -o default", "#compdef toolwicket", "complete -c toolwicket")
	u.servesAndWorks()
}

func TestGoInstallFromAGitURL(t *testing.T) {
	u := newUser(t)
	// The made-up version must stay out of the real module cache, which serves the other modules.
	u.program = onShelf(t, "bin", `
		export GOPROXY=file://$(go env GOMODCACHE)/cache/download
		export GOBIN=$1 GOMODCACHE=$1.modules GOPRIVATE=$3 GOSUMDB=off GOFLAGS='-modcacherw -trimpath' GIT_ALLOW_PROTOCOL=file
		export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=url.file://$2.insteadOf GIT_CONFIG_VALUE_0=https://$3
		cd / && CGO_ENABLED=0 go install "$3/cmd/toolwicket@latest"`, repository(t), module) + "/toolwicket"
	u.servesAndWorks()
}

func TestTheDebianPackage(t *testing.T) {
	onThrowawayMachine(t, func() {
		deb, u := release(t, runtime.GOARCH+".deb"), newUser(t)
		testenv.Contains(t, sh(t, `dpkg -i "$1"`, deb), "sudo toolwicket-admin person setup")
		sh(t, `dpkg --compare-versions "$(dpkg-query -Wf '${Version}' toolwicket)" lt "${1%-*}"`, version)
		testenv.Contains(t, sh(t, `systemctl is-enabled toolwicket; cat "/proc/$(systemctl show -P MainPID toolwicket)/status"`),
			"enabled", "Uid:\t"+sh(t, "id -u toolwicket")+"\t", "CapBnd:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2")
		if said := sh(t, "systemd-analyze verify toolwicket.service 2>&1"); said != "" {
			t.Errorf("systemd-analyze verify: %s", said)
		}

		// The administrator gets in by the link alone, and can read no secret.
		u.program = "/usr/bin/toolwicket"
		testenv.Contains(t, fails(t, u.command("agent", "list")), "toolwicket login URL")
		testenv.Contains(t, fails(t, u.runs(script("cat /etc/default/toolwicket"))), "Permission denied")
		testenv.Contains(t, fails(t, u.runs(script("cat /var/lib/toolwicket/data/key"))), "Permission denied")
		link := regexp.MustCompile(`http\S+`).FindString(sh(t, "toolwicket-admin person setup"))
		u.sh(`toolwicket join "$1" --email ada@example.com --password-file - <<<'a long enough password'`, link)
		stillWorks := u.works("/var/lib/toolwicket/data")
		testenv.Contains(t, u.toolwicket("doctor"), "Local servers run on bubblewrap")
		testenv.Contains(t, u.sh(`. /usr/share/bash-completion/completions/toolwicket; complete -p toolwicket`), "__start_toolwicket")
		testenv.Contains(t, fails(t, script(`toolwicket-admin version '--$HOME ${USER} %h'`)), "--$HOME ${USER} %h")

		testenv.Contains(t, u.toolwicket("doctor"), "Local servers run on bubblewrap")

		// An upgrade restarts it, and keeps its settings and data.
		sh(t, `echo TOOLWICKET_PUBLIC_URL=https://tools.example.com >>/etc/default/toolwicket; dpkg -i "$1"`, deb)
		testenv.Contains(t, sh(t, "toolwicket-admin person reset ada@example.com"), "https://tools.example.com/")
		stillWorks()

		// What needs the data folder or the key leaves them the service's own.
		sh(t, `toolwicket-admin backup - >/var/lib/nightly.backup; systemctl stop toolwicket`)
		testenv.Contains(t, fails(t, script("toolwicket-admin doctor")), "The key opens the store")
		sh(t, `cd /var/lib/toolwicket; mv data old
			toolwicket-admin restore - --key-file old/key </var/lib/nightly.backup
			toolwicket-admin key rotate; systemctl start toolwicket`)
		stillWorks()

		// Each directive that the unit says it must do without does stop local servers.
		for _, directive := range []string{
			"RestrictNamespaces=yes", "ProtectKernelTunables=yes", "ProtectKernelLogs=yes", "ProtectHostname=yes", "ProcSubset=pid",
			"RestrictSUIDSGID=yes", "MemoryDenyWriteExecute=yes", "CapabilityBoundingSet=CAP_NET_BIND_SERVICE\nAmbientCapabilities=CAP_NET_BIND_SERVICE",
		} {
			sh(t, `printf '[Service]\n%s\n' "$1" | install -D -m 644 /dev/stdin /run/systemd/system/toolwicket.service.d/stricter.conf
				systemctl daemon-reload; systemctl reset-failed toolwicket; systemctl restart toolwicket`, directive)
			said, err := u.command("connector", "test", "probe").CombinedOutput()
			if t.Logf("%s: %s", directive, said); err == nil {
				t.Errorf("local servers work with %s, so the unit should have it", directive)
			}
		}

		testenv.Contains(t, sh(t, `dpkg --purge toolwicket; ls /var/lib/toolwicket/data/key`), "data stays in /var/lib/toolwicket")
		testenv.Contains(t, fails(t, script("systemctl is-active toolwicket")), "inactive")
		if left := sh(t, `find /etc /usr/bin /usr/sbin /lib/systemd -name 'toolwicket*'`); left != "" {
			t.Errorf("a purge leaves %s", left)
		}
	})
}

func TestServiceInstall(t *testing.T) {
	onThrowawayMachine(t, func() {
		// systemd-nspawn covers parts of /proc, which a real machine does not. The package's unit mounts its own.
		sh(t, `while covered=$(findmnt -rn -o TARGET | grep ^/proc/); do umount --lazy $covered || true; done`)
		u := newUser(t)
		u.id = 4242
		id := strconv.Itoa(u.id)
		sh(t, `groupadd -g "$1" ada; useradd -u "$1" -g "$1" -d "$2" ada; chown ada: "$2"; systemctl start systemd-user-sessions systemd-logind "user@$1"`, id, u.home)

		odd := filepath.Join(u.home, `a b %h $HOME ${X} "q" 'q' \n <&> é`)
		testenv.Check(t, os.Rename(u.unpack(), odd))
		u.program, u.env = odd+"/toolwicket", append(u.env, "TOOLWICKET_DATA="+odd+"/data")
		testenv.Contains(t, fails(t, u.command("service", "install")), "without su or sudo")
		u.env = append(u.env, "XDG_RUNTIME_DIR=/run/user/"+id)
		nothingInstalled := func() {
			t.Helper()
			testenv.Contains(t, fails(t, u.runs(exec.Command("systemctl", "--user", "is-active", "toolwicket"))), "inactive")
			if left := u.sh(`find .config/systemd -name 'toolwicket*'`); left != "" {
				t.Fatalf("%s is left", left)
			}
		}
		testenv.Contains(t, fails(t, u.command("service", "install", "--max-buffered", "1")), "nothing was changed", "journalctl --user")
		nothingInstalled()

		u.sh("cp /etc/ssl/certs/ca-certificates.crt roots.pem; mkdir elsewhere")
		u.sh(`cd elsewhere && "$1" service install --listen 127.0.0.1:7900 --ca-file ../roots.pem`, u.program)
		stillWorks := u.works(odd + "/data")
		testenv.Contains(t, u.sh("systemctl --user is-enabled toolwicket; stat -c %a .config/systemd/user/toolwicket.service"), "enabled\n600")
		fails(t, u.command("service", "install", "--max-buffered", "1"))
		stillWorks()
		sh(t, `systemctl restart "user@$1"`, id) // As at the next login.
		u.sh("systemctl --user is-system-running --wait")
		stillWorks()

		testenv.Contains(t, u.toolwicket("service", "uninstall"), "The data folder stays")
		nothingInstalled()
		if said := u.toolwicket("service", "uninstall"); !strings.HasPrefix(said, "No service") {
			t.Errorf("a second uninstall: %s", said)
		}
	})
}
