package paste

import (
	"cmp"
	"slices"
	"strings"
)

var (
	addressKeys = []string{"url", "serverUrl", "endpoint", "httpUrl", "uri"}
	commandKeys = []string{"command", "cmd"}
)

func isEntry(n *node) bool {
	_, ok := readEntry(n)
	return ok
}

// readEntry reads one server in any client's spelling. It reports false if
// there is neither an address nor a command.
func readEntry(entry *node) (draft, bool) {
	if !entry.is(object) {
		return draft{}, false
	}
	d := draft{at: entry.at, name: cmp.Or(entry.key, entry.get("name").text())}
	d.readFields(entry)
	if nested := entry.get("transport"); nested.is(object) {
		d.readFields(nested)
	}
	return d, d.address != "" || len(d.command) > 0
}

func (d *draft) readFields(entry *node) {
	d.transport = cmp.Or(d.transport, transportNamed(entry.get("type").text()), transportNamed(entry.get("transport").text()))
	if address := entry.get(addressKeys...); address.is(scalar) {
		d.address = strings.TrimFunc(address.value, isBlank)
		if address.key == "httpUrl" {
			d.transport = cmp.Or(d.transport, HTTP)
		}
	}

	command := entry.get(commandKeys...)
	words := command.words()
	if path := command.get("path"); path.is(scalar) { // Zed's {path, args, env}.
		words = slices.Concat(path.words(), command.get("args").words())
		d.env.read(command.get("env"), "=")
	}
	if len(words) > 0 && strings.TrimSpace(words[0]) != "" {
		d.command = slices.Concat(words, entry.get("args").words())
	}

	for _, key := range []string{"env", "envs", "environment"} {
		d.env.read(entry.get(key), "=")
	}
	for _, name := range entry.get("env_keys").words() {
		d.env.setDefault(name, variable(name))
	}

	d.headers.read(entry.get("headers"), ":")
	d.headers.read(entry.get("http_headers"), ":")
	d.headers.read(entry.get("requestOptions").get("headers"), ":")
	for _, header := range entry.get("env_http_headers").items() {
		if header.value != "" {
			d.headers.setDefault(header.key, variable(header.value))
		}
	}
	if name := entry.get("bearer_token_env_var").text(); name != "" {
		d.bearer = variable(name)
	}
}

// transportNamed returns the transport that a client's word stands for, or "".
func transportNamed(word string) string {
	switch strings.ToLower(strings.TrimSpace(word)) {
	case "http", "streamable-http", "streamable_http", "streamablehttp":
		return HTTP
	case "sse":
		return SSE
	case "stdio":
		return Stdio
	}
	return ""
}
