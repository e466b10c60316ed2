package console

import (
	"errors"

	"github.com/a-h/templ"

	"github.com/toolwicket/toolwicket/internal/work/connector"
	"github.com/toolwicket/toolwicket/internal/work/identity"
)

func (q *request) servicesPage() error {
	tokens, tokensErr := q.People.ServiceTokens(q.ctx, q.scope)
	addresses, err := q.Connectors.ReturnAddresses(q.ctx, q.scope)
	return q.settingsPage("Services", errors.Join(tokensErr, err), func(f *frame) templ.Component { return servicesTab(f, tokens, addresses) })
}

func (q *request) editServiceToken() error {
	if q.r.Form.Has("remove") {
		return q.then(q.People.RemoveServiceToken(q.ctx, q.scope, q.form("remove")), q.at("settings", "services"), "The token is ended.")
	}
	made, err := q.People.AddServiceToken(q.ctx, q.scope, identity.NewServiceToken{Name: q.form("name"), Role: q.form("role"), ExpiresIn: q.form("expires")})
	if err != nil {
		return err
	}
	return q.partAndRefresh(once("This token manages the workspace, and is shown only now. Give it to no agent.", made.Token))
}

func (q *request) editReturnAddress() error {
	removing := q.r.Form.Has("remove")
	_, err := q.Connectors.SetReturnAddress(q.ctx, q.scope, connector.ReturnAddress{URL: q.form(either(removing, "remove", "url"))}, !removing)
	return q.then(err, q.at("settings", "services"), "Saved.")
}
