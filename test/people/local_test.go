package people_test

import (
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

// shellServer has no tools, and answers every request with what both a handshake and a list need.
const shellServer = `while read -r line; do id=${line#*'"id":'}; [ "$id" = "$line" ] ||
	echo '{"jsonrpc":"2.0","id":'"${id%%,*}"',"result":{"protocolVersion":"2025-06-18","tools":[]}}'; done`

func TestWhoMayRunALocalServer(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "bwrap")
	w := newWorld(t)
	w.setUp()
	operator, owner, member := w.operator.token, w.add("default", "owner").token, w.add("default", "member").token
	folders := []object{{"path": t.TempDir()}}
	draft := func(name, command string, folders []object) object {
		local := object{"command": command, "args": []string{"-c", shellServer, bearerCanary}}
		if folders != nil {
			local["folders"] = folders
		}
		return object{"name": name, "local": local}
	}
	allowHost := object{"local": object{"allow_hosts": []string{"api.example.test"}}}
	const add, check, on = "POST " + home + "/connectors", "POST " + home + "/connectors/check", "PUT " + home + "/settings/local-servers"

	w.must(operator, add, draft("plain", "sh", nil))
	w.must(operator, add, draft("sharing", "sh", folders))
	w.expect(fault.Forbidden, owner, add, draft("own", "sh", nil))
	w.expect(fault.Forbidden, owner, check, draft("own", "sh", nil))
	w.expect(fault.Forbidden, owner, "PATCH "+home+"/connectors/plain", allowHost)
	w.expect(fault.Forbidden, owner, on, object{"value": "on"})
	w.must(owner, "POST "+home+"/connectors/plain/test", nil)

	w.must(operator, on, object{"value": "on"})
	w.must(owner, add, draft("own", "sh", nil))
	w.expect(fault.Forbidden, owner, "PATCH "+home+"/connectors/plain", allowHost) // It has a key among its arguments.
	w.must(owner, "PATCH "+home+"/connectors/plain", object{"local": object{"command": "sh", "args": []string{"-c", shellServer, bearerCanary}, "allow_hosts": []string{"api.example.test"}}})
	w.expect(fault.Forbidden, member, check, draft("other", "sh", nil))
	w.expect(fault.Forbidden, owner, check, draft("other", "sh", folders))
	w.expect(fault.Forbidden, owner, check, draft("other", "/bin/sh", nil))
	w.expect(fault.Forbidden, owner, add+"/propose", object{"command": "podman", "args": []string{"run", "localhost/image"}})
	w.expect(fault.Forbidden, owner, "PATCH "+home+"/connectors/own", object{"local": object{"share": folders}})
	w.expect(fault.Forbidden, owner, "PATCH "+home+"/connectors/sharing", allowHost)
	w.expect(fault.Forbidden, owner, "PATCH "+home+"/connectors/own", object{"settings": object{"local-memory": "64GiB"}})
	w.expect(fault.Forbidden, owner, "PUT "+home+"/settings/local-disk", object{"value": "64GiB"})

	if body := w.must(member, "GET "+home+"/connectors", nil).body; strings.Contains(body, "canary") || strings.Contains(body, `"local"`) {
		t.Errorf("a member sees %s", body)
	}
}
