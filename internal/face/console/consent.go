package console

import "net/http"

func (q *request) consentPage() error {
	question, err := q.Consents.Ask(q.ctx, q.scope.Actor, q.r.URL.Query())
	switch {
	case err != nil:
		return err
	case question.Flaw != nil:
		return q.render(http.StatusBadRequest, plainPage("This client cannot sign in", flawedRequest(question)))
	}
	return q.render(http.StatusOK, plainPage("Let this client in?", consentForm(question, q.scope.Actor.Name)))
}

func (q *request) answerClient() (err error) {
	var back string
	if q.form("do") == "allow" {
		back, err = q.Consents.Allow(q.scope.Actor, q.form("ticket"), q.form("agent"))
	} else {
		back, err = q.Consents.Deny(q.scope.Actor, q.form("ticket"))
	}
	if err == nil && !q.fromHTMX() { // A form may not lead to another site, and a link may.
		return q.part(backToClient(back))
	}
	return q.then(err, back, "")
}

func (q *request) revokeGrant() error {
	return q.then(q.Consents.Revoke(q.ctx, q.scope.Actor, q.id()), "/account", "The client is signed out.")
}
