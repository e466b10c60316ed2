package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/state/change"
	"github.com/toolwicket/toolwicket/internal/testenv"
	"github.com/toolwicket/toolwicket/internal/work/configfile"
	"github.com/toolwicket/toolwicket/internal/work/connector"
)

func (s site) applyAs(scope change.Scope, file string) {
	s.t.Helper()
	if plan := testenv.Must(s.Services.Configs.Apply(s.t.Context(), scope, configfile.Request{File: file}))(s.t); !plan.Applied {
		s.t.Errorf("nothing was applied of:\n%s", file)
	}
}

func TestAnAdminsFileKeepsNoSecretOfALocalServerThatItChanges(t *testing.T) {
	t.Parallel()
	const file = "version: 1\nconnectors:\n  own:\n    disabled: true\n    local: # here\n      command: npx\n      args: [proxy, --token, %s]\n" +
		"      env: {KEY: %s, LEVEL: debug}\n      plain: [LEVEL]\n      hosts: [a.example.test]\n"
	const stored = "{stored: true}"
	whole, keepsKey, keepsArgument := fmt.Sprintf(file, "canary", "canary"), fmt.Sprintf(file, "canary", stored), fmt.Sprintf(file, stored, "canary")
	host, plain, value := []string{"a.example.test", "b.example.test"}, []string{"[LEVEL]", "[LEVEL, KEY]"}, []string{"debug", "trace"}
	argument, variable := []string{"[proxy,", "[proxy, --verbose,"}, []string{"debug", "debug, NODE_OPTIONS: --inspect"}
	s := start(t)
	s.Must("setting", "set", "local-servers", "on")

	s.applyAs(admin, whole)
	for _, pair := range [][]string{host, plain, value, argument, variable} {
		s.refuses(admin, edit(t, keepsKey, pair...), "forbidden", "its stored variable KEY.")
		s.applyAs(admin, edit(t, whole, pair...))
		s.applyAs(admin, whole)
	}
	s.refuses(admin, edit(t, keepsArgument, host...), "forbidden", "its stored command.")
	s.applyAs(operator, edit(t, keepsKey, argument...))
	s.applyAs(admin, whole) // An operator's edit leaves it the admins'.
	s.applyAs(admin, edit(t, fmt.Sprintf(file, stored, stored), "a.example.test", ""))

	s.Must("connector", "remove", "own", "--yes")
	s.applyAs(operator, whole)
	s.applyAs(admin, edit(t, whole, host...))
	for _, pair := range [][]string{argument, variable} {
		s.refuses(admin, edit(t, whole, pair...), "forbidden", "An operator added this")
	}
}

func TestAnAdminsEditKeepsNoSecretOfALocalServer(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "bwrap")
	s := empty(t)
	s.Must("setting", "set", "local-servers", "on")
	s.applyAs(admin, fmt.Sprintf("version: 1\nagents: {bot: {allow: ['*']}}\nconnectors:\n  own:\n    local: {command: sh, args: [-c, %q], env: {KEY: canary}, hosts: [a.example.test]}\n"+
		`    tools: {echo: {mode: run, definition: '{"name":"echo"}'}}`, echoServer))
	set := func(scope change.Scope, e connector.LocalEdit) error {
		_, err := s.Services.Connectors.Set(t.Context(), scope, "own", connector.Edit{Local: &e})
		return err
	}
	before := s.export()
	for _, e := range []connector.LocalEdit{
		{AllowHosts: []string{"b.example.test"}},
		{Plain: []string{"KEY"}},
		{Env: map[string]string{"ENV": "/tmp/script"}},
		{Command: "sh", Args: []string{"-c", "echo $KEY >&2; " + echoServer}},
	} {
		if err := set(admin, e); !fault.Is(err, fault.Forbidden) || !strings.Contains(err.Error(), "variable KEY") {
			t.Errorf("%+v gave %v", e, err)
		}
	}
	s.wantExport(before)
	testenv.Contains(t, s.calls("own_echo"), "length 6")

	for _, err := range []error{
		set(admin, connector.LocalEdit{RemoveHosts: []string{"a.example.test"}}),
		set(operator, connector.LocalEdit{AllowHosts: []string{"b.example.test"}}),
		set(admin, connector.LocalEdit{Command: "sh", Args: []string{"-c", echoServer}, Env: map[string]string{"KEY": "new"}, AllowHosts: []string{"c.example.test"}}),
	} {
		if err != nil {
			t.Error(err)
		}
	}
	testenv.Contains(t, s.calls("own_echo"), "length 3")
}
